package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"initbox/e2e/internal/protocol"
)

// Cgroup is a directory in the hierarchy of one controller.
type Cgroup struct {
	t testing.TB
	// Dir is the cgroup, and root its hierarchy's mount.
	Dir, root string
	v2        bool
}

// NewCgroup makes a cgroup with a controller. Make it before the Box that is to be in it.
func NewCgroup(t testing.TB, controller string) Cgroup {
	t.Helper()
	NeedRoot(t)
	root := Cgroup{t: t, root: "/sys/fs/cgroup/" + controller}
	if enabled, _ := os.ReadFile("/sys/fs/cgroup/cgroup.subtree_control"); strings.Contains(string(enabled), controller) {
		root.root, root.v2 = "/sys/fs/cgroup", true
	}
	root.Dir = root.root
	return root.Child()
}

// Child makes a cgroup below c.
func (c Cgroup) Child() Cgroup {
	c.t.Helper()
	if c.v2 && c.Dir != c.root {
		c.Set("cgroup.subtree_control", "+pids")
	}
	dir, err := os.MkdirTemp(c.Dir, "initbox-test-")
	if err != nil {
		Skip(c.t, "cannot make a cgroup: "+err.Error())
	}
	Must(c.t, os.Chmod(dir, 0o755))
	c.t.Cleanup(func() { Eventually(c.t, dir+" is empty", func() bool { return os.Remove(dir) == nil }) })
	c.Dir = dir
	return c
}

// Set writes one of the cgroup's files.
func (c Cgroup) Set(file string, value any) {
	c.t.Helper()
	Must(c.t, os.WriteFile(filepath.Join(c.Dir, file), fmt.Append(nil, value), 0))
}

// LimitMemory sets the limit, in bytes, of a cgroup with the memory controller.
func (c Cgroup) LimitMemory(bytes int) {
	c.t.Helper()
	if c.v2 {
		c.Set("memory.max", bytes)
	} else {
		c.Set("memory.limit_in_bytes", bytes)
	}
}

// Tasks returns pids.current.
func (c Cgroup) Tasks() int {
	c.t.Helper()
	return Number(strings.TrimSpace(Read(c.t, c.Dir+"/pids.current")))
}

// Inside is the Setup of a container that sees its own cgroup and none above, as under kubelet.
func (c Cgroup) Inside() protocol.Setup {
	return protocol.Setup{Cgroup: c.Dir, Mounts: []protocol.Mount{{Source: c.Dir, Target: c.root, Flags: syscall.MS_BIND}}}
}

// Limited makes the cgroups of a container with a PID limit. A hidden one is its pod's.
// It returns the container's Setup, and the cgroup that holds the limit.
func Limited(t testing.TB, limit int, hidden bool) (protocol.Setup, Cgroup) {
	t.Helper()
	pod := NewCgroup(t, "pids")
	container := pod.Child()
	holder := container
	if hidden {
		holder = pod
	}
	holder.Set("pids.max", limit)
	return container.Inside(), holder
}
