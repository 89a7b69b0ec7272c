package cgroup

import (
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"initbox/internal/procfs"
)

// Hierarchy finds the cgroups of other processes, below the Root of an FS.
type Hierarchy struct {
	fs    *procfs.FS
	mount procfs.Mount
	// origin is where in the mount our cgroup namespace begins, if the mount shows more than that.
	origin string
}

// OpenHierarchy returns the hierarchy in which /proc gave these names.
func OpenHierarchy(fs *procfs.FS, v1 bool, names []string) Hierarchy {
	h := Hierarchy{fs: fs, mount: findMount(fs, v1, names)}
	// The kernel names each cgroup from the root of the reader's namespace, as in /../../other, and
	// does not tell where that root is.
	if depth := climbs(h.mount.Root); depth > 0 {
		h.mount.Root, h.origin = "/", h.findOrigin(depth)
	}
	return h
}

func findMount(fs *procfs.FS, v1 bool, names []string) procfs.Mount {
	mounts, _ := fs.CgroupMounts()
	// A recursive mount of the node's / also shows the mounts of containers, deep in the runtime's
	// directories. So the node's own is the one nearest the root, or the last of those, which covers the others.
	var nearest procfs.Mount
	for _, mount := range mounts {
		if holdsPIDs(mount, v1) && within(fs.Root, mount.Point) && (nearest.Point == "" || len(mount.Point) <= len(nearest.Point)) {
			nearest = mount
		}
	}
	if nearest.Point != "" {
		nearest.Point = strings.TrimPrefix(nearest.Point, fs.Root)
		return nearest
	}
	// Then the root is a copy of a node's files. Its kernel threads are in the topmost cgroup.
	usual, depth := procfs.Mount{Point: "/sys/fs/cgroup"}, 0
	for _, name := range names {
		depth = max(depth, climbs(name))
	}
	usual.Root = strings.Repeat("/..", depth)
	if v1 {
		usual.Point += "/pids"
	}
	return usual
}

// climbs counts the levels that a name goes up.
func climbs(name string) (levels int) {
	for name += "/"; strings.HasPrefix(name, "/../"); name = name[len("/.."):] {
		levels++
	}
	return levels
}

// findOrigin looks for the cgroup that lists this process. Failing that, it returns a path of the
// right depth that does not exist, from which the names that climb to the top still lead somewhere.
func (h Hierarchy) findOrigin(depth int) string {
	own, _, _ := NameOf(h.fs, procfs.Self)
	pid := strconv.Itoa(os.Getpid())
	for _, candidate := range h.at(depth) {
		members, _ := h.fs.ReadFile(path.Join(h.mount.Point, candidate, own, "cgroup.procs"))
		if slices.Contains(strings.Fields(string(members)), pid) {
			return candidate
		}
	}
	return strings.Repeat("/?", depth)
}

// at lists the cgroups that are so many levels down.
func (h Hierarchy) at(depth int) (names []string) {
	if depth == 0 {
		return []string{"/"}
	}
	for _, parent := range h.at(depth - 1) {
		entries, _ := os.ReadDir(h.fs.Root + path.Join(h.mount.Point, parent)) // It may have gone.
		for _, entry := range entries {
			if entry.IsDir() {
				names = append(names, path.Join(parent, entry.Name()))
			}
		}
	}
	return names
}

// Absolute returns a name from the top of the hierarchy, if it can be known, and else as it is.
func (h Hierarchy) Absolute(name string) string {
	if absolute := path.Join(h.origin, name); h.origin != "" && !strings.HasPrefix(absolute, "/?") {
		return absolute
	}
	return name
}

// Cgroup returns the cgroup of a name that /proc gave, and whether its directory can be seen.
func (h Hierarchy) Cgroup(name string) (found Cgroup, visible bool) {
	if h.origin != "" {
		name = path.Join(h.origin, name)
	}
	found = Cgroup{fs: h.fs, name: name, dirs: dirsIn(h.mount, name), own: 1}
	if len(found.dirs) == 0 {
		return found, false
	}
	// crun runs the container in a child cgroup, and before 1.18 sets the limit only there.
	if inner := found.dirs[0] + "/container"; Identify(name).ID != "" && h.exists(inner) {
		found.dirs, found.own = slices.Insert(found.dirs, 0, inner), 2
	}
	return found, h.exists(found.dirs[0])
}

func (h Hierarchy) exists(dir string) bool {
	_, err := os.Stat(h.fs.Root + dir)
	return err == nil
}
