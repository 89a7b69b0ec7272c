package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

func init() {
	steps["dequeue"], steps["interrupt-starts"], steps["suspend-starts"] = dequeue, interruptStarts, suspendStarts
}

// dequeue SIGNAL N takes N of a signal that we were started with blocked, and prints their values.
func dequeue(w words) {
	set := uint64(1) << (w.number(0) - 1)
	var values []uint64
	for len(values) < w.number(1) {
		var info [16]uint64
		if _, _, errno := unix.Syscall6(unix.SYS_RT_SIGTIMEDWAIT, uintptr(unsafe.Pointer(&set)), uintptr(unsafe.Pointer(&info)), 0, 8, 0, 0); errno == 0 {
			values = append(values, info[3])
		}
	}
	fmt.Println(values)
}

// disturbStarts starts a command w[0] times, as the PID 1 of a namespace if w[1] is "pid1", and calls
// disturb at a random moment of each start. It prints how often each status came, once the
// command's output has closed. It fails if that hangs.
func disturbStarts(w words, disturb func(pid int)) {
	const crashed = 2 // The Go runtime's status.
	statuses := map[string]int{}
	for range w.number(0) {
		cmd := exec.Command(w[2], w[3:]...)
		if cmd.SysProcAttr = (&syscall.SysProcAttr{Setpgid: true}); w[1] == "pid1" {
			cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWPID
		}
		read, write, err := os.Pipe()
		must(err)
		cmd.Stdout, cmd.Stderr = write, write
		must(cmd.Start())
		must(write.Close())
		// Until there is a handler the kernel discards a signal to PID 1, as it does for any init.
		began := time.Now()
		for !catchesSIGTERM(cmd.Process.Pid) {
			continue
		}
		// The rest of the start takes a few times as long as that did, on any machine.
		pause := unix.NsecToTimespec(int64(rand.N(min(4*time.Since(began), time.Second))))
		_ = unix.Nanosleep(&pause, nil) // A shorter one is as good.
		disturb(cmd.Process.Pid)
		must(read.SetReadDeadline(time.Now().Add(30 * time.Second)))
		output, err := io.ReadAll(read)
		if err != nil || strings.Contains(string(output), "goroutine") {
			stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", cmd.Process.Pid))
			fmt.Printf("hung: %v %s\n%s", err, output, stat)
			os.Exit(1)
		}
		_, _ = cmd.Wait(), read.Close()
		if statusOf(cmd) == crashed && len(output) > 0 {
			fmt.Printf("crashed: %s", output)
			os.Exit(1)
		}
		statuses[fmt.Sprint(statusOf(cmd))]++
	}
	fmt.Println(statuses)
}

// catchesSIGTERM is also true once the process has gone on to be its workload, or has ended.
func catchesSIGTERM(pid int) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "SigCgt:\t")
	var caught uint64
	_, _ = fmt.Sscanf(rest, "%x", &caught)
	return caught&(1<<(unix.SIGTERM-1)) != 0 || strings.HasPrefix(string(status), "Name:\tsleep\n") || strings.Contains(string(status), "State:\tZ")
}

func interruptStarts(w words) {
	disturbStarts(w, func(pid int) { must(unix.Kill(pid, unix.SIGTERM)) })
}

// suspendStarts sends what Ctrl-Z and fg do, close together. A workload that is left stopped does
// not end on the SIGTERM that follows.
func suspendStarts(w words) {
	disturbStarts(w, func(pid int) {
		must(unix.Kill(-pid, unix.SIGTSTP))
		for until := time.Now().Add(rand.N(100 * time.Microsecond)); time.Now().Before(until); {
			continue
		}
		must(unix.Kill(-pid, unix.SIGCONT))
		must(unix.Kill(pid, unix.SIGTERM))
	})
}
