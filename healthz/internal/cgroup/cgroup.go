// Package cgroup reads the hierarchy that limits PIDs, on v1, v2 and hybrids.
package cgroup

import (
	"bytes"
	"path"
	"slices"
	"strconv"
	"strings"

	"initbox/internal/procfs"
)

// Cgroup is a place in the hierarchy.
type Cgroup struct {
	fs *procfs.FS
	// name is as /proc/PID/cgroup gives it, or "" if it is unknown.
	name string
	// dirs are the directories of this cgroup and of its visible ancestors, innermost first.
	dirs []string
	// own is how many of dirs hold this container alone.
	own int
}

// Level is the state of the cgroup or of one of its ancestors.
type Level struct {
	// Tasks counts threads and zombies, in the cgroups below this one too.
	Tasks int
	// Limit is Unlimited where pids.max says "max".
	Limit int
	// Own is false for an ancestor, which may hold other containers as well.
	Own bool
}

// Unlimited is the Limit of a Level that sets none.
const Unlimited = -1

// Find locates the caller's container. What cannot be seen is simply missing from the result.
func Find(fs *procfs.FS) Cgroup {
	own, v1, _ := NameOf(fs, procfs.Self)
	found := Cgroup{fs: fs, name: own, own: 1}
	if path.Base(found.name) == "exec" { // Where CRI-O puts a probe.
		found.name = path.Dir(found.name)
	}
	mounts, _ := fs.CgroupMounts()
	for _, mount := range mounts {
		// Without a cgroup namespace the name is the host's, while a runtime mounts only the
		// container's own directory. The last mount wins, as it may cover the others.
		dirs := dirsIn(mount, found.name)
		if dirs != nil && holdsPIDs(mount, v1) {
			found.dirs = dirs
		}
	}
	return found
}

// holdsPIDs reports whether mount shows the hierarchy that has the pids controller.
func holdsPIDs(mount procfs.Mount, v1 bool) bool {
	if v1 {
		return mount.Type == "cgroup" && namesPIDs(mount.Options)
	}
	return mount.Type == "cgroup2"
}

// dirsIn returns the directories of a cgroup and of its ancestors, as far as mount shows them.
func dirsIn(mount procfs.Mount, name string) (dirs []string) {
	if !within(mount.Root, name) {
		return nil
	}
	for rest := path.Clean("/" + strings.TrimPrefix(name, mount.Root)); ; rest = path.Dir(rest) {
		dirs = append(dirs, path.Join(mount.Point, rest))
		if rest == "/" {
			return dirs
		}
	}
}

// Levels returns the state of the cgroup and of each visible ancestor that counts tasks, innermost first.
func (c Cgroup) Levels() (levels []Level) {
	for i, dir := range c.dirs {
		tasks, counts := c.fs.ReadNumber(dir + "/pids.current")
		limit, limited := c.fs.ReadNumber(dir + "/pids.max")
		if !limited {
			limit = Unlimited
		}
		if counts || limited { // The root counts none, nor does a cgroup without the controller.
			levels = append(levels, Level{Tasks: tasks, Limit: limit, Own: i < c.own})
		}
	}
	return levels
}

// Refused returns how many forks a limit has refused, and whether the kernel counts them here. It
// looks no higher than the pod, since a count above the pod is mostly of other pods' forks.
//
// Cgroup v1, and v2 before Linux 6.11, count a refusal where the fork was tried. Since then v2 counts
// it where the limit is, and has pids.events.local, which the others lack. So the sum of the cgroup's own
// pids.events and its ancestors' pids.events.local counts no refusal twice.
func (c Cgroup) Refused() (forks int, known bool) {
	for i, dir := range c.dirs[:min(len(c.dirs), c.own+1)] {
		file := "/pids.events.local"
		if i == 0 {
			file = "/pids.events"
		}
		events, _ := c.fs.ReadFile(dir + file)
		if _, count, found := strings.Cut(string(events), "max "); found {
			count, _, _ = strings.Cut(count, "\n")
			n, _ := strconv.Atoi(count)
			forks += n
			known = true
		}
	}
	return forks, known
}

// Members returns the sorted PIDs of the live processes that are right in the cgroup, if they can be
// read. They are numbered as the caller's system calls number them.
func (c Cgroup) Members() (pids []int) {
	if len(c.dirs) == 0 {
		return nil
	}
	listing, _ := c.fs.ReadFile(c.dirs[0] + "/cgroup.procs")
	for field := range bytes.FieldsSeq(listing) {
		pid, _ := strconv.Atoi(string(field))
		pids = append(pids, pid)
	}
	slices.Sort(pids)
	return pids
}

// Peak returns the most tasks that the cgroup has ever held, or 0 before Linux 6.1. A fork that an ancestor's
// limit refused counts too.
func (c Cgroup) Peak() (tasks int) {
	if len(c.dirs) > 0 {
		tasks, _ = c.fs.ReadNumber(c.dirs[0] + "/pids.peak")
	}
	return tasks
}

// Holds reports whether a live process is in this cgroup or below it. If a name is unknown, it reports true.
func (c Cgroup) Holds(pid int) bool {
	name, _, _ := NameOf(c.fs, pid)
	return name == "" || c.name == "" || within(c.name, name)
}

// NameOf returns the cgroup of a process in the hierarchy that has the pids controller.
func NameOf(fs *procfs.FS, pid int) (name string, v1 bool, err error) {
	membership, err := fs.Cgroups(pid)
	for line := range bytes.Lines(membership) { // ID:CONTROLLERS:CGROUP
		_, line, _ = bytes.Cut(bytes.TrimSuffix(line, []byte("\n")), []byte(":"))
		controllers, cgroup, _ := bytes.Cut(line, []byte(":"))
		if namesPIDs(string(controllers)) {
			return string(cgroup), true, nil
		}
		if len(controllers) == 0 {
			name = string(cgroup)
		}
	}
	return name, false, err
}

func namesPIDs(list string) bool { return strings.Contains(","+list+",", ",pids,") }

// within reports whether name is ancestor or below it. A cgroup outside the caller's namespace has
// a name such as /../other, which is not below /.
func within(ancestor, name string) bool {
	rest, found := strings.CutPrefix(name+"/", strings.TrimSuffix(ancestor, "/")+"/")
	return name != "" && found && !strings.HasPrefix(rest, "../")
}
