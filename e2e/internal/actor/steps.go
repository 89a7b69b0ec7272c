package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/self"
	"initbox/internal/threads"
)

var steps = map[string]func(words){
	"say":   func(w words) { fmt.Println(strings.Join(w, " ")) },
	"exit":  func(w words) { os.Exit(w.number(0)) },
	"nap":   func(w words) { time.Sleep(time.Duration(w.number(0)) * time.Millisecond) },
	"sleep": func(words) { time.Sleep(24 * time.Hour) },
	"read":  func(words) { _, _ = os.Stdin.Read(make([]byte, 1)) },
	"now":   func(words) { fmt.Println(time.Now().UnixNano()) },
	"env":   func(words) { fmt.Println(strings.Join(os.Environ(), "\n")) },

	// zombies N [NAME], sleepers N [NAME], orphans N and threads N each make that many.
	"zombies": func(w words) {
		repeatAs(w, func() { awaitDeath(mustFork(exits), unix.WNOWAIT) })
	},
	"sleepers": func(w words) { repeatAs(w, func() { mustFork(sleeps) }) },
	"orphans":  func(w words) { repeatAs(w, func() { awaitDeath(mustFork(leavesOrphan), 0) }) },
	"threads":  func(w words) { holdThreads(threads.Count() + w.number(0)) },
	// siblings N gives our parent that many dead children, at half the cost of orphans.
	"siblings": func(w words) { repeatAs(w, func() { _, _ = fork(exits, unix.CLONE_PARENT) }) },
	"reap":     func(words) { reapAll() },

	"names":         newNames,
	"fill":          fill,
	"leak":          leak,
	"leak-on-input": leakOnInput,
	"churn":         churn,
	"hop":           func(words) { mustFork(hops) },
	"storm":         storm,
	"one-by-one":    oneByOne,
	"report":        func(words) { reportSignals() },
	"exit-on":       exitOn,
	"lose-leader":   func(words) { _, _, _ = unix.RawSyscall(unix.SYS_EXIT, 0, 0, 0) },
	"subreaper":     func(words) { must(unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)) },
	"export":        export,
	"start":         startJobs,
	"await-jobs":    awaitJobs,
	"hang":          hang,
}

// startJobs N PROGRAM ARG... starts that many children, and waits for none.
func startJobs(w words) {
	for range w.number(0) {
		must(exec.Command(w[1], w[2:]...).Start())
	}
}

// awaitJobs is startJobs with a pipe for each child's output, of which we keep the other end.
func awaitJobs(w words) {
	for range w.number(0) {
		var ends [2]int
		must(unix.Pipe2(ends[:], unix.O_CLOEXEC))
		output := os.NewFile(uintptr(ends[1]), "pipe")
		cmd := exec.Command(w[1], w[2:]...)
		cmd.Stdout, cmd.Stderr = output, output
		must(cmd.Start())
		must(cmd.Process.Release())
		must(output.Close())
	}
}

// hang PATH [file] mounts on that directory or file the FUSE device at descriptor 3, which nobody serves.
func hang(w words) {
	mode := unix.S_IFDIR
	if w.text(1) == "file" {
		mode = unix.S_IFREG
	}
	must(unix.Mount("hung", w.text(0), "fuse", 0, fmt.Sprintf("fd=3,rootmode=%o,user_id=0,group_id=0", mode)))
}

// repeatAs calls do w[0] times, under the name w[1], which may be a Go string literal.
func repeatAs(w words, do func()) {
	if name := w.text(1); name != "" {
		if unquoted, err := strconv.Unquote(name); err == nil {
			name = unquoted
		}
		own, err := os.ReadFile("/proc/self/comm")
		must(err)
		self.Rename(name)
		defer self.Rename(strings.TrimSuffix(string(own), "\n"))
	}
	for range w.number(0) {
		do()
	}
}

// namesUsed counts the names that newNames has given.
var namesUsed int

// newNames N makes that many zombies, each with a name that no process has had.
func newNames(w words) {
	for range w.number(0) {
		namesUsed++
		repeatAs(words{"1", fmt.Sprint("name-", namesUsed)}, func() { awaitDeath(mustFork(exits), unix.WNOWAIT) })
	}
}

// fill takes every free PID, with zombies. "fill siblings" makes live children of our parent.
func fill(w words) {
	kind, flags := exits, uintptr(0)
	if w.text(0) == "siblings" {
		kind, flags = sleeps, unix.CLONE_PARENT
	}
	for {
		if _, errno := fork(kind, flags); errno != 0 {
			return
		}
	}
}

// leak N MILLISECONDS leaves N more zombies at that interval, and tells when a fork fails.
func leak(w words) {
	for range time.Tick(time.Duration(w.number(1)) * time.Millisecond) {
		tryZombies(w.number(0))
	}
}

// leakOnInput N makes N zombies for each line of input.
func leakOnInput(w words) {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		tryZombies(w.number(0))
	}
}

func tryZombies(count int) {
	for range count {
		if _, errno := fork(exits, 0); errno != 0 {
			fmt.Println("fork failed")
		}
	}
}

// churn N MILLISECONDS keeps making N zombies, and reaping them that much later.
func churn(w words) {
	for first := true; ; first = false {
		for range w.number(0) {
			mustFork(exits)
		}
		if first {
			fmt.Println("churning")
		}
		time.Sleep(time.Duration(w.number(1)) * time.Millisecond)
		reapAll()
	}
}

// storm N makes N attempts at an orphan, and minds no failure.
func storm(w words) {
	for range w.number(0) {
		if pid, errno := fork(leavesOrphan, 0); errno == 0 {
			awaitDeath(pid, 0)
		}
	}
}

// oneByOne N gives our parent N dead children, each when the last has been reaped, so one free PID is enough.
// It prints how many forks failed.
func oneByOne(w words) {
	failed := 0
	for range w.number(0) {
		pid, errno := fork(exits, unix.CLONE_PARENT)
		if errno != 0 {
			failed++
			continue
		}
		for unix.Kill(pid, 0) == nil {
			time.Sleep(100 * time.Microsecond)
		}
	}
	fmt.Printf("[%d forks failed]\n", failed)
}

// reportSignals prints the number of each signal that arrives from now on.
func reportSignals() {
	received := make(chan os.Signal, 1024)
	signal.Notify(received)
	go func() {
		for sig := range received {
			if sig != unix.SIGURG && sig != unix.SIGCHLD {
				fmt.Printf("got %d.\n", sig)
			}
		}
	}()
}

// exitOn SIGNAL STATUS exits with that status on that signal.
func exitOn(w words) {
	received := make(chan os.Signal, 1)
	signal.Notify(received, syscall.Signal(w.number(0)))
	go func() {
		<-received
		os.Exit(w.number(1))
	}()
}

// export NAME=VALUE does what a hook does in an image without a shell.
func export(w words) {
	file, err := os.OpenFile(os.Getenv("INITBOX_ENV"), os.O_WRONLY|os.O_APPEND, 0)
	must(err)
	_, err = fmt.Fprintln(file, w.text(0))
	must(err)
	must(file.Close())
}
