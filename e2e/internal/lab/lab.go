// Package lab runs the real binary in PID namespaces and cgroups that it makes and removes.
package lab

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// Deadline is how long a test waits for anything. It catches hangs, and measures nothing.
const Deadline = 60 * time.Second

// Bin holds initbox and actor, and comes first on the PATH of all that the lab starts.
var Bin string

// Source returns the path of a file of the project.
func Source(path string) string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(here), "..", "..", "..", path)
}

// Main is the TestMain of a package that uses the lab. E2E_BINARY names another build to test. With
// E2E_ACTOR naming a build of the actor too, the tests need neither Go nor the source.
func Main(m *testing.M) {
	// What our caller has leaked must not count against a test's limit. Before Linux 5.11 it does.
	_ = unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)
	if err := build(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	status := m.Run()
	_ = os.RemoveAll(Bin)
	os.Exit(status)
}

func build(packages ...string) (err error) {
	if Bin, err = os.MkdirTemp("", "initbox-lab-"); err != nil {
		return err
	}
	// An image holds a copy of the binary. The file that the linker has written is slower to start.
	initbox := []string{"sh", "-c", `make build OUTPUT="$0.built" && cp "$0.built" "$0" && rm "$0.built"`, Bin + "/initbox"}
	if other := os.Getenv("E2E_BINARY"); other != "" {
		initbox = []string{"cp", other, Bin + "/initbox"}
	}
	actor, dir := append([]string{"go", "build", "-o", Bin, "./e2e/internal/actor"}, packages...), Source(".")
	if other := os.Getenv("E2E_ACTOR"); other != "" {
		actor, dir = []string{"cp", other, Bin + "/actor"}, ""
	}
	for _, args := range [][]string{initbox, actor, {"chmod", "-R", "a+rX", Bin}} {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0")
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("cannot %s: %w\n%s", strings.Join(args, " "), err, output)
		}
	}
	return nil
}

// Skip says what the machine lacks. With E2E_NO_SKIP set, as in CI, that is a failure.
func Skip(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("E2E_NO_SKIP") != "" {
		t.Fatal("would skip: " + why)
	}
	t.Skip(why)
}

// Need skips the test unless all the programs are installed.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, name := range programs {
		Which(t, name)
	}
}

const systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Which returns the path of a program, or skips the test.
func Which(t testing.TB, name string) string {
	t.Helper()
	for dir := range strings.SplitSeq(systemPath+":"+os.Getenv("PATH"), ":") {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path
		}
	}
	Skip(t, name+" is not installed")
	return ""
}

// NeedRoot skips a test that a user namespace is not enough for.
func NeedRoot(t testing.TB) {
	t.Helper()
	if os.Getuid() != 0 {
		Skip(t, "this needs root, for a cgroup or a second user")
	}
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until condition holds.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	if !holdsInTime(condition) {
		t.Fatalf("gave up waiting until %s", what)
	}
}

// holdsInTime rests for longer than it looks, or on a slow machine it would starve what it waits for.
func holdsInTime(condition func() bool) bool {
	for start := time.Now(); ; {
		looked := time.Now()
		if condition() {
			return true
		}
		if time.Since(start) > Deadline {
			return false
		}
		time.Sleep(min(2*time.Millisecond+2*time.Since(looked), 100*time.Millisecond))
	}
}

// Dir returns a temporary directory that any user may read, with files in it. A name that ends in
// * is made executable, without the star; content that begins with "-> " makes a link.
func Dir(t testing.TB, files map[string]string) string {
	t.Helper()
	dir, err := os.MkdirTemp(Bin, "dir-")
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	Must(t, os.Chmod(dir, 0o755))
	// A fork by another test must not inherit a program that is open for writing, or it is "busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	for name, content := range files {
		name, executable := strings.CutSuffix(name, "*")
		path := filepath.Join(dir, name)
		Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			Must(t, os.Symlink(target, path))
		} else if executable {
			Must(t, os.WriteFile(path, []byte(content), 0o755))
		} else {
			Must(t, os.WriteFile(path, []byte(content), 0o644))
		}
	}
	return dir
}

// Link returns a link to initbox with this name.
func Link(t testing.TB, name string) string {
	t.Helper()
	return filepath.Join(Dir(t, map[string]string{name: "-> " + Bin + "/initbox"}), name)
}

// Read returns the content of a file.
func Read(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	Must(t, err)
	return string(content)
}
