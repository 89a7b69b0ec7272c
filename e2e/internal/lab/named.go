package lab

import (
	"os"
	"path/filepath"
)

// Named is Child with a name, such as a runtime would give.
func (c Cgroup) Named(name string) Cgroup {
	c.t.Helper()
	if c.v2 {
		c.Set("cgroup.subtree_control", "+pids")
	}
	c.Dir = filepath.Join(c.Dir, name)
	Must(c.t, os.Mkdir(c.Dir, 0o755))
	c.t.Cleanup(func() { Eventually(c.t, c.Dir+" is empty", func() bool { return os.Remove(c.Dir) == nil }) })
	return c
}
