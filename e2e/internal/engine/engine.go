// Package engine builds images with podman, in a store of the test's own, from programs of this
// machine. It pulls nothing.
package engine

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"initbox/e2e/internal/lab"
)

// runc and cgroupfs work without systemd and on every cgroup layout. podman's default limits may be
// above those that it is allowed to set.
const containersConf = `[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
pull_policy = "never"
[containers]
netns = "none"
default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]
`

// Setup points podman at a new store for the rest of the test, and builds the carrier image in it.
func Setup(t *testing.T) {
	lab.NeedRoot(t)
	lab.Need(t, "podman", "runc", "busybox", "pgrep")
	store := t.TempDir()
	run, err := os.MkdirTemp("", "podman-") // Its sockets need a short path.
	lab.Must(t, err)
	dir := lab.Dir(t, map[string]string{
		"containers.conf": containersConf,
		"storage.conf":    fmt.Sprintf("[storage]\ndriver = \"vfs\"\ngraphroot = %q\nrunroot = %q\n", store, run),
	})
	t.Setenv("CONTAINERS_CONF", dir+"/containers.conf")
	t.Setenv("CONTAINERS_STORAGE_CONF", dir+"/storage.conf")
	t.Setenv("DISABLE_HC_SYSTEMD", "true") // The tests run each HEALTHCHECK themselves.
	t.Cleanup(func() {
		Podman(t, "rm", "--all", "--force", "--time=0")
		// When a container has ended, conmon runs podman once more, which would put its locks back into the store.
		lab.Eventually(t, "no conmon is left", func() bool { return lab.Host(t, "pgrep", "--full", regexp.QuoteMeta(run)).Status == 1 })
		_ = syscall.Unmount(store+"/vfs", syscall.MNT_DETACH) // podman may have made it a mount.
		_ = os.RemoveAll(run)
	})
	Make(t, "image", "ENGINE=podman", "IMAGE=initbox", "OUTPUT="+lab.Bin+"/initbox")
}

// Make runs make in the project's root, and requires success.
func Make(t *testing.T, args ...string) {
	t.Helper()
	lab.Host(t, append([]string{"make", "-C", lab.Source(".")}, args...)...).MustSucceed()
}

// Podman requires success, and returns the output.
func Podman(t *testing.T, args ...string) string {
	t.Helper()
	return lab.Host(t, append([]string{"podman"}, args...)...).MustSucceed().Stdout
}

// Base builds an image that holds BusyBox, files as lab.Dir takes them, and programs of this
// machine by their path in the image. instructions end its Dockerfile.
func Base(t *testing.T, name string, programs, files map[string]string, instructions string) {
	t.Helper()
	context := map[string]string{"Dockerfile": "FROM scratch\nCOPY root/ /\n" + instructions, "root/tmp/.keep": ""}
	add := func(target, source string) { context["root"+target+"*"] = lab.Read(t, source) }
	for applet := range strings.FieldsSeq(lab.Host(t, "busybox", "--list").Stdout) {
		context["root/bin/"+applet] = "-> busybox"
	}
	delete(context, "root/bin/busybox")
	add("/bin/busybox", lab.Which(t, "busybox"))
	for target, source := range programs {
		add(target, source)
		libraries, _ := exec.Command("ldd", source).Output() // It fails for a static program.
		for _, library := range regexp.MustCompile(`/\S+`).FindAllString(string(libraries), -1) {
			add(library, library)
		}
	}
	for path, content := range files {
		context[filepath.Join("root", path)] = content
	}
	Podman(t, "build", "--format=docker", "-t", name, lab.Dir(t, context))
}
