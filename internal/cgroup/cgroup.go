// Package cgroup finds the caller's place in the hierarchy that limits PIDs, on v1, v2 and hybrids.
package cgroup

import (
	"path"
	"slices"
	"strings"

	"initbox/internal/procfs"
)

// Cgroup is the caller's cgroup.
type Cgroup struct {
	fs *procfs.FS
	// membership is /proc/self/cgroup, and name is this cgroup's in it, or "" if that is unknown.
	membership, name string
	// dirs are the directories of this cgroup and of its visible ancestors, innermost first.
	dirs []dir
}

// dir holds the paths of one cgroup's files.
type dir struct{ current, max string }

func dirAt(mountPoint, name string) dir {
	return dir{path.Join(mountPoint, name, "pids.current"), path.Join(mountPoint, name, "pids.max")}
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

// Find locates the caller's cgroup. What cannot be seen is simply missing from the result.
func Find(fs *procfs.FS) Cgroup {
	membership, _ := fs.Cgroups(procfs.Self)
	name, v1 := pidsCgroup(string(membership))
	found := Cgroup{fs: fs, membership: string(membership), name: name}
	mounts, _ := fs.CgroupMounts()
	for _, mount := range mounts {
		holdsPIDs := v1 && mount.Type == "cgroup" && namesPIDs(mount.Options) || !v1 && mount.Type == "cgroup2"
		// Without a cgroup namespace the name is the host's, while a runtime mounts only the
		// container's own directory. The last mount wins, as it may cover the others.
		if rest, ok := below(mount.Root, name); ok && holdsPIDs {
			found.dirs = []dir{dirAt(mount.Point, rest)}
			for rest != "/" {
				rest = path.Dir(rest)
				found.dirs = append(found.dirs, dirAt(mount.Point, rest))
			}
		}
	}
	return found
}

// Levels yields the cgroup and those of its visible ancestors that count tasks, innermost first.
func (c Cgroup) Levels(yield func(Level) bool) {
	for i, dir := range c.dirs {
		tasks, counts := c.fs.ReadNumber(dir.current)
		limit, limited := c.fs.ReadNumber(dir.max)
		if !limited {
			limit = Unlimited
		}
		// The root counts none, nor does a cgroup without the controller.
		if counts && !yield(Level{Tasks: tasks, Limit: limit, Own: i == 0}) {
			return
		}
	}
}

// Holds reports whether a live process is in this cgroup or below it. In doubt, it is.
func (c Cgroup) Holds(pid int) bool {
	membership, _ := c.fs.Cgroups(pid)
	if len(membership) == 0 || string(membership) == c.membership || c.name == "" {
		return true
	}
	name, _ := pidsCgroup(string(membership))
	_, inside := below(c.name, name)
	return inside
}

// pidsCgroup picks from /proc/PID/cgroup the hierarchy that has the pids controller.
func pidsCgroup(membership string) (name string, v1 bool) {
	for line := range strings.Lines(membership) {
		_, line, _ = strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		controllers, cgroup, _ := strings.Cut(line, ":")
		if namesPIDs(controllers) {
			return cgroup, true
		}
		if controllers == "" {
			name = cgroup
		}
	}
	return name, false
}

func namesPIDs(list string) bool { return slices.Contains(strings.Split(list, ","), "pids") }

// below returns the path of name from ancestor, beginning with a slash. A cgroup outside the
// caller's namespace has a name such as /../other, which is not below /.
func below(ancestor, name string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(name+"/", strings.TrimSuffix(ancestor, "/")+"/")
	return path.Clean("/" + rest), ok && name != "" && !strings.HasPrefix(rest, "../")
}
