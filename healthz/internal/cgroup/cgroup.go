// Package cgroup reads the hierarchy that limits PIDs, on v1, v2 and hybrids.
package cgroup

import (
	"bytes"
	"path"
	"strings"

	"initbox/internal/procfs"
)

// Cgroup is a place in the hierarchy.
type Cgroup struct {
	fs *procfs.FS
	// name is as /proc/PID/cgroup gives it, or "" if that is unknown.
	name string
	// dirs are the directories of this cgroup and of its visible ancestors, innermost first.
	dirs []string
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
	found := Cgroup{fs: fs, name: own}
	if path.Base(found.name) == "exec" { // Where CRI-O puts a probe.
		found.name = path.Dir(found.name)
	}
	mounts, _ := fs.CgroupMounts()
	for _, mount := range mounts {
		// Without a cgroup namespace the name is the host's, while a runtime mounts only the
		// container's own directory. The last mount wins, as it may cover the others.
		if dirs := dirsIn(mount, found.name); dirs != nil && holdsPIDs(mount, v1) {
			found.dirs = dirs
		}
	}
	return found
}

func holdsPIDs(mount procfs.Mount, v1 bool) bool {
	return v1 && mount.Type == "cgroup" && namesPIDs(mount.Options) || !v1 && mount.Type == "cgroup2"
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

// Levels yields the cgroup and those of its visible ancestors that count tasks, innermost first.
func (c Cgroup) Levels(yield func(Level) bool) {
	for i, dir := range c.dirs {
		tasks, counts := c.fs.ReadNumber(dir + "/pids.current")
		limit, limited := c.fs.ReadNumber(dir + "/pids.max")
		if !limited {
			limit = Unlimited
		}
		// The root counts none, nor does a cgroup without the controller.
		if (counts || limited) && !yield(Level{Tasks: tasks, Limit: limit, Own: i == 0}) {
			return
		}
	}
}

// Tasks returns how many the cgroup holds, or 0 if that is unknown.
func (c Cgroup) Tasks() (tasks int) {
	if len(c.dirs) > 0 {
		tasks, _ = c.fs.ReadNumber(c.dirs[0] + "/pids.current")
	}
	return tasks
}

// Peak returns the most that it has ever held, or 0 before Linux 6.1. A fork that an ancestor's
// limit refused counts too.
func (c Cgroup) Peak() (tasks int) {
	if len(c.dirs) > 0 {
		tasks, _ = c.fs.ReadNumber(c.dirs[0] + "/pids.peak")
	}
	return tasks
}

// Holds reports whether a live process is in this cgroup or below it. In doubt, it is.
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
