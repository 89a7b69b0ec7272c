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
	// namespaceRoot is where in the mount our cgroup namespace begins. It is "" unless the mount reaches
	// above the namespace.
	namespaceRoot string
}

// OpenHierarchy returns the hierarchy in which /proc gave these names.
func OpenHierarchy(fs *procfs.FS, v1 bool, names []string) Hierarchy {
	h := Hierarchy{fs: fs, mount: findMount(fs, v1, names)}
	// The kernel names each cgroup from the root of the reader's namespace, as in /../../other, and
	// does not tell where that root is.
	if depth := levelsUp(h.mount.Root); depth > 0 {
		h.namespaceRoot = h.findNamespaceRoot(depth)
		h.mount.Root = "/"
	}
	return h
}

func findMount(fs *procfs.FS, v1 bool, names []string) procfs.Mount {
	mounts, _ := fs.CgroupMounts()
	// A recursive mount of the node's / also shows the mounts of containers, deep in the runtime's
	// directories. So the node's own mount has the shortest path. Of equal ones, the last covers the others.
	var nearest procfs.Mount
	for _, mount := range mounts {
		isNearest := nearest.Point == "" || len(mount.Point) <= len(nearest.Point)
		if holdsPIDs(mount, v1) && within(fs.Root, mount.Point) && isNearest {
			nearest = mount
		}
	}
	if nearest.Point != "" {
		nearest.Point = strings.TrimPrefix(nearest.Point, fs.Root)
		return nearest
	}
	// With no such mount, the root is a copy of a node's files, and the hierarchy is at its usual path. The
	// kernel's threads are in the topmost cgroup, so the name that goes up furthest tells our namespace's depth.
	usual := procfs.Mount{Point: "/sys/fs/cgroup"}
	depth := 0
	for _, name := range names {
		depth = max(depth, levelsUp(name))
	}
	usual.Root = strings.Repeat("/..", depth)
	if v1 {
		usual.Point += "/pids"
	}
	return usual
}

// levelsUp counts the levels that a name goes up.
func levelsUp(name string) (levels int) {
	for name += "/"; strings.HasPrefix(name, "/../"); name = name[len("/.."):] {
		levels++
	}
	return levels
}

// findNamespaceRoot returns the root of our cgroup namespace: the cgroup at this depth below which our own cgroup
// lists this process. If there is none, it returns a made-up path of the right depth, such as /?/?, so that
// the names which go all the way up still resolve.
func (h Hierarchy) findNamespaceRoot(depth int) string {
	own, _, _ := NameOf(h.fs, procfs.Self)
	pid := strconv.Itoa(os.Getpid())
	for _, candidate := range h.atDepth(depth) {
		members, _ := h.fs.ReadFile(path.Join(h.mount.Point, candidate, own, "cgroup.procs"))
		if slices.Contains(strings.Fields(string(members)), pid) {
			return candidate
		}
	}
	return strings.Repeat("/?", depth)
}

// atDepth lists the cgroups that are depth levels below the top.
func (h Hierarchy) atDepth(depth int) (names []string) {
	if depth == 0 {
		return []string{"/"}
	}
	for _, parent := range h.atDepth(depth - 1) {
		entries, _ := os.ReadDir(h.fs.Root + path.Join(h.mount.Point, parent)) // The cgroup may have gone.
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
	absolute := path.Join(h.namespaceRoot, name)
	if h.namespaceRoot != "" && !strings.HasPrefix(absolute, "/?") {
		return absolute
	}
	return name
}

// Cgroup returns the cgroup of a name that /proc gave, and whether its directory can be seen.
func (h Hierarchy) Cgroup(name string) (found Cgroup, visible bool) {
	if h.namespaceRoot != "" {
		name = path.Join(h.namespaceRoot, name)
	}
	found = Cgroup{fs: h.fs, name: name, dirs: dirsIn(h.mount, name), own: 1}
	if len(found.dirs) == 0 {
		return found, false
	}
	// crun runs the container in a child cgroup, and before 1.18 sets the limit only there.
	inner := found.dirs[0] + "/container"
	if Identify(name).ID != "" && h.exists(inner) {
		found.dirs = slices.Insert(found.dirs, 0, inner)
		found.own = 2
	}
	return found, h.exists(found.dirs[0])
}

func (h Hierarchy) exists(dir string) bool {
	_, err := os.Stat(h.fs.Root + dir)
	return err == nil
}
