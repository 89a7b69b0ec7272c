package main

import (
	"encoding/binary"
	"unsafe"

	"golang.org/x/sys/unix"
)

func init() {
	steps["own-network"] = ownNetwork
	steps["listen"] = listen
}

// listen PATH opens a Unix socket, on which a connection succeeds and is never read.
func listen(w words) {
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	must(err)
	must(unix.Bind(socket, &unix.SockaddrUnix{Name: w.text(0)}))
	must(unix.Listen(socket, unix.SOMAXCONN))
}

// ownNetwork gives what "exec" then starts a network namespace that has only loopback.
// After "own-network ipv4", IPv6 is refused as by a kernel without it.
func ownNetwork(w words) {
	must(unix.Unshare(unix.CLONE_NEWNET))
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	must(err)
	loopback, err := unix.NewIfreq("lo")
	must(err)
	loopback.SetUint16(unix.IFF_UP)
	must(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback))
	if w.text(0) == "ipv4" {
		denyIPv6()
	}
}

func denyIPv6() {
	firstArgument := uint32(16) // Its low half, in struct seccomp_data.
	if bigEndian := binary.NativeEndian.Uint16([]byte{0, 1}) == 1; bigEndian {
		firstArgument += 4
	}
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_SOCKET, Jf: 3},
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: firstArgument},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.AF_INET6, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EAFNOSUPPORT)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); errno != 0 {
		must(errno)
	}
}
