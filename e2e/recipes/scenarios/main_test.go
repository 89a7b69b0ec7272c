//go:build scenarios

// Package scenarios shows each trouble of Argo CD and Kargo, first without initbox and then under
// the settings of the shipped recipes. "make test-real" runs it on the real binaries, and
// "make test-stand-ins" on e2e/internal/standin.
package scenarios

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
)

func TestMain(m *testing.M) { lab.MainOffline(m, "./e2e/internal/standin") }

// upstream returns the binary that a variable names, or else the stand-in.
func upstream(t *testing.T, variable string) string {
	return readable(t, cmp.Or(os.Getenv(variable), lab.Bin+"/standin"), variable)
}

// readable returns a copy of a program that a container's user may run, wherever the original is.
func readable(t *testing.T, program, name string) string {
	path := filepath.Join(lab.Bin, name)
	if _, err := os.Stat(path); err != nil {
		lab.Host(t, "install", "-m", "755", program, path).MustSucceed()
	}
	return path
}

// pod holds what the containers of one server share. They see dir as /run, and so as /var/run.
type pod struct {
	t   *testing.T
	dir string
}

const argoUser, kargoUser = 999, 65532

// newPod takes files as lab.Dir does.
func newPod(t *testing.T, files map[string]string) pod {
	files["passwd"] = "argocd:x:999:999::/run/home:/bin/sh\nkargo:x:65532:65532::/run/home:/bin/sh\n" // ssh demands an entry.
	p := pod{t, lab.Dir(t, files)}
	p.addVolumes("home", "tmp")
	return p
}

func (p pod) addVolumes(names ...string) {
	for _, name := range names {
		lab.Must(p.t, os.MkdirAll(filepath.Join(p.dir, name), 0o777))
		lab.Must(p.t, os.Chmod(filepath.Join(p.dir, name), 0o777))
	}
}

// start runs a container of the pod under a limit on its tasks.
func (p pod) start(uid, pidLimit int, c container, args, env []string) (*lab.Box, lab.Cgroup) {
	setup, cgroup := lab.Limited(p.t, pidLimit, true)
	setup.UID = uid
	setup.Mounts = append(setup.Mounts,
		protocol.Mount{Source: p.dir + "/passwd", Target: "/etc/passwd", Flags: syscall.MS_BIND},
		protocol.Mount{Source: p.dir, Target: "/run", Flags: syscall.MS_BIND})
	env = slices.Concat(strings.Fields("PATH=/run/bin:/usr/bin:/bin HOME=/run/home TMPDIR=/run/tmp"), env, c.env)
	return lab.Start(p.t, lab.Spec{Setup: setup, Dir: "/", Args: slices.Concat(c.init, args), Env: env}), cgroup
}

// roomy is a limit on tasks that no scenario reaches.
const roomy = 2000

// showsZombies runs a scenario without an init, where zombies must stay, and under tini and a recipe, where none may.
func showsZombies(t *testing.T, recipe func(*testing.T) container, scenario func(*testing.T, container) *lab.Box) {
	t.Run("with no init they stay", func(t *testing.T) {
		box := scenario(t, container{})
		leftToPID1 := func(p lab.Process) bool { return lab.Zombie(p) && p.Parent == box.PID() }
		box.Until("there are zombies", func() bool { return box.Count(leftToPID1) >= 3 })
	})
	for name, init := range map[string]func(*testing.T) container{"tini": underTini, "the recipe": recipe} {
		t.Run("under "+name+" there are none", func(t *testing.T) {
			box := scenario(t, init(t))
			box.Until("there is no zombie", func() bool { return box.Count(lab.Zombie) == 0 })
		})
	}
}

// withoutInitbox shows a trouble with no init, and under tini.
func withoutInitbox(t *testing.T, trouble string, show func(*testing.T, container)) {
	t.Run("with no init "+trouble, func(t *testing.T) { show(t, container{}) })
	t.Run("under tini "+trouble, func(t *testing.T) { show(t, underTini(t)) })
}
