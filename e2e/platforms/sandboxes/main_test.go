//go:build sandboxes

// Package sandboxes runs the real binary where something else than Linux answers its system calls:
// on gVisor, as in GKE Sandbox and Cloud Run, and under qemu-user, as for an image of another
// architecture. Each comes in Debian 12's version, which is installed, and in Debian 13's, which is fetched.
package sandboxes

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"initbox/e2e/internal/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// sandbox is one version of gVisor or of qemu-user.
type sandbox struct {
	name, program string
	// fetched says that the program is Debian 13's.
	fetched       bool
	hasSubreapers bool
}

var (
	gVisors = []sandbox{
		{name: "gVisor of Debian 12", program: "runsc"},
		{name: "gVisor of Debian 13", program: "runsc", fetched: true, hasSubreapers: true},
	}
	emulators = []sandbox{
		{name: "qemu of Debian 12", program: "qemu-aarch64"},
		{name: "qemu of Debian 13", program: "qemu-aarch64", fetched: true, hasSubreapers: true},
	}
	all = slices.Concat(gVisors, emulators)
)

// each runs test in each of the sandboxes, as parallel subtests.
func each(t *testing.T, sandboxes []sandbox, test func(*testing.T, sandbox)) {
	t.Parallel()
	for _, s := range sandboxes {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			test(t, s)
		})
	}
}

// command is the PID 1 of a sandbox. It sees this machine's files, and starts in a directory that
// it may write to, with files in it as lab.Dir makes them.
type command struct {
	args, env []string
	files     map[string]string
}

// container is a running sandbox.
type container struct {
	*lab.Box
	// pids holds the limit on the tasks that the sandbox has on this machine.
	pids lab.Cgroup
	// signal reaches the sandbox's PID 1 from outside, as a runtime's does.
	signal func(syscall.Signal)
}

func (s sandbox) start(t *testing.T, c command) container {
	t.Helper()
	const mostTasks = 400
	setup, pids := lab.Limited(t, mostTasks, true)
	spec := lab.Spec{Setup: setup, Args: c.args, Env: c.env, Dir: lab.Dir(t, c.files)}
	start := startEmulated
	if s.program == "runsc" {
		start = startOnGVisor
	}
	started := start(t, s.path(t), spec)
	started.pids = pids
	return started
}

// run runs a command with no input to its end.
func (s sandbox) run(t *testing.T, c command) lab.Result {
	t.Helper()
	started := s.start(t, c)
	started.CloseInput()
	return started.Wait()
}

var fetching sync.Mutex

// path returns the sandbox's program. fetch.sh runs once for each version of that script.
func (s sandbox) path(t *testing.T) string {
	if !s.fetched {
		return lab.Which(t, s.program)
	}
	cache, err := os.UserCacheDir()
	lab.Must(t, err)
	script := lab.Source("e2e/platforms/sandboxes/fetch.sh")
	version := sha256.Sum256([]byte(lab.Read(t, script)))
	dir := filepath.Join(cache, "initbox", "sandboxes", fmt.Sprintf("%x", version[:4]))
	fetching.Lock()
	defer fetching.Unlock()
	if _, err := os.Stat(dir); err != nil {
		lab.Need(t, "apt-get")
		lab.Host(t, script, dir).MustSucceed()
	}
	return filepath.Join(dir, s.program)
}

// searchPath is the PATH of a sandbox whose initbox is in dir.
func searchPath(dir string) string { return "PATH=" + dir + ":" + lab.Bin + ":/usr/bin:/bin" }

// argv splits words at spaces, and adds more as they are.
func argv(words string, more ...string) []string { return slices.Concat(strings.Fields(words), more) }

// shell is argv with a script as the workload.
func shell(words, script string) []string { return argv(words, "sh", "-c", script) }

const script = "#!/bin/sh\n"
