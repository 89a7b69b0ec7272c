// Package e2e tests the built binary from outside, with real processes.
package e2e

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"initbox/e2e/lab"
	"initbox/e2e/protocol"
)

func TestMain(m *testing.M) { lab.Main(m) }

// argv splits words at spaces, and adds more as they are.
func argv(words string, more ...string) []string { return slices.Concat(strings.Fields(words), more) }

// shell is argv with a script as the workload.
func shell(words, script string) []string { return argv(words, "sh", "-c", script) }

func run(t *testing.T, args []string, env ...string) lab.Result {
	t.Helper()
	return lab.Run(t, lab.Spec{Args: args, Env: env})
}

// start starts a container, and waits for it to say "ready".
func start(t *testing.T, args []string, env ...string) *lab.Box {
	t.Helper()
	return lab.Start(t, lab.Spec{Args: args, Env: env}).Await("ready")
}

// cases runs each case as a parallel subtest.
func cases[Case any](t *testing.T, table map[string]Case, test func(*testing.T, Case)) {
	t.Parallel()
	for name, c := range table {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, c)
		})
	}
}

// bothRoles runs test as PID 1 and as a subreaper.
func bothRoles(t *testing.T, test func(t *testing.T, nested bool)) {
	cases(t, map[string]bool{"PID 1": false, "subreaper": true}, test)
}

// bothLimits runs test with a PID limit that the container can see, and with one that it cannot.
func bothLimits(t *testing.T, test func(t *testing.T, hidden bool)) {
	cases(t, map[string]bool{"visible limit": false, "hidden limit": true}, test)
}

func pipe(t *testing.T) (read, write *os.File) {
	read, write, err := os.Pipe()
	lab.Must(t, err)
	t.Cleanup(func() { _, _ = read.Close(), write.Close() })
	return read, write
}

func bind(source, target string) protocol.Mount {
	return protocol.Mount{Source: source, Target: target, Flags: syscall.MS_BIND}
}

// noexec mounts dir over itself, so that nothing in it can be executed.
func noexec(t *testing.T, dir string) protocol.Setup {
	var fs syscall.Statfs_t
	lab.Must(t, syscall.Statfs(dir, &fs))
	locked := uintptr(fs.Flags) & (syscall.MS_NOSUID | syscall.MS_NODEV) // A user namespace may not clear these.
	return protocol.Setup{Mounts: []protocol.Mount{
		bind(dir, dir), {Target: dir, Flags: syscall.MS_BIND | syscall.MS_REMOUNT | syscall.MS_NOEXEC | locked},
	}}
}

// scratchImage is a root with initbox, the actor and files, and nothing else.
func scratchImage(t *testing.T, files map[string]string) lab.Spec {
	files["proc/.keep"], files["bin/.keep"] = "", ""
	root := lab.Dir(t, files)
	return lab.Spec{Env: []string{"PATH=/bin"}, Setup: protocol.Setup{Root: root, Mounts: []protocol.Mount{bind(lab.Bin, root+"/bin")}}}
}

const script = "#!/bin/sh\n"

// forever is a time limit that a test would never live to see.
const forever = "1h"

// plainGoBuild returns the binary that "go build" makes where there is a C compiler, which turns cgo on.
func plainGoBuild(t *testing.T) string {
	t.Helper()
	lab.Need(t, "go", "gcc")
	built := lab.Dir(t, nil) + "/initbox"
	lab.Host(t, "env", "-C", lab.Source("."), "CGO_ENABLED=1", "go", "build", "-buildvcs=false", "-o", built, "./cmd/initbox").MustSucceed()
	return built
}
