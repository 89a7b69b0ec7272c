package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/protocol"
	"initbox/internal/sys"
)

// enter does a container runtime's work, in namespaces that our parent has made.
func enter(encoded string, args []string) {
	var setup protocol.Setup
	must(json.Unmarshal([]byte(encoded), &setup))
	var procs *os.File
	if setup.Cgroup != "" {
		var err error
		procs, err = os.OpenFile(setup.Cgroup+"/cgroup.procs", os.O_WRONLY, 0)
		must(err)
	}
	mountAll(setup)
	for _, capability := range setup.DropCapabilities {
		must(unix.Prctl(unix.PR_CAPBSET_DROP, uintptr(capability), 0, 0, 0))
	}
	denyCalls(setup.DenyCalls)
	if setup.UID != 0 {
		becomeUser(setup.UID, setup.Ambient)
	}
	path, err := exec.LookPath(args[0])
	must(err)
	for resource, limit := range setup.Limits {
		must(syscall.Setrlimit(resource, &syscall.Rlimit{Cur: limit, Max: limit}))
	}
	setSignals(setup.Ignore, setup.Block)
	if procs != nil { // Last, so that our own threads need no room in it.
		_, err = procs.WriteString("0")
		must(err)
	}
	for _, fd := range setup.Close {
		must(unix.Close(fd))
	}
	must(syscall.Exec(path, args, os.Environ()))
}

func becomeUser(uid int, ambient []int) {
	runtime.LockOSThread() // Capabilities belong to a thread, and this one is to exec.
	if len(ambient) > 0 {
		must(unix.Prctl(unix.PR_SET_KEEPCAPS, 1, 0, 0, 0))
	}
	must(syscall.Setgroups(nil))
	must(syscall.Setgid(uid))
	must(syscall.Setuid(uid))
	var sets [2]unix.CapUserData
	for _, capability := range ambient {
		sets[0].Permitted |= 1 << capability
		sets[0].Inheritable |= 1 << capability
	}
	must(unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]))
	for _, capability := range ambient {
		must(unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_RAISE, uintptr(capability), 0, 0))
	}
}

func mountAll(setup protocol.Setup) {
	must(unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	for _, m := range setup.Mounts {
		must(unix.Mount(m.Source, m.Target, m.Type, m.Flags, m.Data))
	}
	if setup.NoProc {
		must(unix.Mount("tmpfs", setup.Root+"/proc", "tmpfs", 0, ""))
	} else if !setup.HostProc {
		must(unix.Mount("proc", setup.Root+"/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, setup.ProcOptions))
	}
	if setup.ReadOnly {
		must(unix.MountSetattr(-1, "/", unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}))
	}
	if setup.Root != "" {
		must(unix.Chroot(setup.Root))
		must(unix.Chdir("/"))
	}
}

// setSignals leaves nothing ignored or blocked by chance, as under nohup.
func setSignals(ignore, block []int) {
	for sig := syscall.Signal(1); sig <= 64; sig++ {
		sys.Sigaction(sig, &sys.Default, nil)
	}
	for _, sig := range ignore {
		sys.Sigaction(syscall.Signal(sig), &sys.Ignore, nil)
	}
	var mask sys.Mask
	for _, sig := range block {
		mask |= 1 << (sig - 1)
	}
	sys.SetMask(unix.SIG_SETMASK, mask)
}

func denyCalls(calls []uint32) {
	if len(calls) == 0 {
		return
	}
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}} // The call's number.
	for _, call := range calls {
		filter = append(filter,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)})
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); errno != 0 {
		must(errno)
	}
}
