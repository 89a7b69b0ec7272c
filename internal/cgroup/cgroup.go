// Package cgroup finds the caller's place in the hierarchy that limits PIDs, on v1, v2 and hybrids.
package cgroup

import (
	"bytes"
	"path"
	"slices"
	"strconv"
	"strings"

	"initbox/internal/procfs"
)

// Cgroup is the caller's cgroup.
type Cgroup struct {
	fs *procfs.FS
	// name is as /proc/self/cgroup gives it, or "" if that is unknown.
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

// Find locates the caller's cgroup. What cannot be seen is simply missing from the result.
func Find(fs *procfs.FS) Cgroup {
	membership, _ := fs.Cgroups(procfs.Self)
	name, v1 := pidsCgroup(membership)
	found := Cgroup{fs: fs, name: name}
	mounts, _ := fs.CgroupMounts()
	for _, mount := range mounts {
		holdsPIDs := v1 && mount.Type == "cgroup" && namesPIDs(mount.Options) || !v1 && mount.Type == "cgroup2"
		// Without a cgroup namespace the name is the host's, while a runtime mounts only the
		// container's own directory. The last mount wins, as it may cover the others.
		if rest, ok := below(mount.Root, name); ok && holdsPIDs {
			found.dirs = []string{path.Join(mount.Point, rest)}
			for rest != "/" {
				rest = path.Dir(rest)
				found.dirs = append(found.dirs, path.Join(mount.Point, rest))
			}
		}
	}
	return found
}

// Levels reads the cgroup and those of its visible ancestors that count tasks, innermost first.
func (c Cgroup) Levels() []Level {
	var levels []Level
	for i, dir := range c.dirs {
		tasks, err := c.readNumber(dir + "/pids.current")
		if err != nil {
			continue // The root, or a cgroup without the controller.
		}
		limit, err := c.readNumber(dir + "/pids.max")
		if err != nil {
			limit = Unlimited
		}
		levels = append(levels, Level{Tasks: tasks, Limit: limit, Own: i == 0})
	}
	return levels
}

// Holds reports whether a live process is in this cgroup or below it. In doubt, it is.
func (c Cgroup) Holds(pid int) bool {
	membership, _ := c.fs.Cgroups(pid)
	name, _ := pidsCgroup(membership)
	_, inside := below(c.name, name)
	return inside || name == "" || c.name == ""
}

func (c Cgroup) readNumber(file string) (int, error) {
	content, err := c.fs.ReadFile(file)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(bytes.TrimSpace(content)))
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
