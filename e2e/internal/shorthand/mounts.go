package shorthand

import (
	"os"
	"syscall"
	"testing"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
)

// FUSEDevice is for a file system that never answers. Closing the device makes all that waits for it fail.
func FUSEDevice(t *testing.T) *os.File {
	lab.NeedRoot(t)
	device, err := os.OpenFile("/dev/fuse", os.O_RDWR, 0)
	if err != nil {
		lab.Skip(t, "there is no FUSE: "+err.Error())
	}
	t.Cleanup(func() { _ = device.Close() })
	return device
}

// WithUnservedFUSE hangs dir, in the container alone.
func WithUnservedFUSE(t *testing.T, dir string) (spec lab.Spec, device *os.File) {
	device = FUSEDevice(t)
	spec.Files, spec.Close = []*os.File{device}, []int{3}
	spec.Mounts = []protocol.Mount{{Source: "hung", Target: dir, Type: "fuse", Data: "fd=3,rootmode=40000,user_id=0,group_id=0"}}
	return spec, device
}

// Bind mounts source on target.
func Bind(source, target string) protocol.Mount {
	return protocol.Mount{Source: source, Target: target, Flags: syscall.MS_BIND}
}

// NoExec mounts dir over itself, so that nothing in it can be executed.
func NoExec(t *testing.T, dir string) protocol.Setup {
	var fs syscall.Statfs_t
	lab.Must(t, syscall.Statfs(dir, &fs))
	locked := uintptr(fs.Flags) & (syscall.MS_NOSUID | syscall.MS_NODEV) // A user namespace may not clear these.
	return protocol.Setup{Mounts: []protocol.Mount{
		Bind(dir, dir), {Target: dir, Flags: syscall.MS_BIND | syscall.MS_REMOUNT | syscall.MS_NOEXEC | locked},
	}}
}

// ScratchImage is a root with initbox, the actor and files, and nothing else.
func ScratchImage(t *testing.T, files map[string]string) lab.Spec {
	files["proc/.keep"], files["bin/.keep"] = "", ""
	root := lab.Dir(t, files)
	return lab.Spec{Env: []string{"PATH=/bin"}, Setup: protocol.Setup{Root: root, Mounts: []protocol.Mount{Bind(lab.Bin, root+"/bin")}}}
}
