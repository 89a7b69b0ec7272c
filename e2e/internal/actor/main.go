// Actor plays the workloads, the careless PID 1 and the container runtime of the tests.
//
//	actor STEP...    takes each step in turn, as in: actor "zombies 5 git" "say ready" sleep
//	                 After the step exec, the rest is a command that takes its place.
//	actor -- ARGS... runs ARGS as its child, reaps no other, and exits as that does
//
// With protocol.SetupVariable set, it prepares its namespace and replaces itself with its arguments.
package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/protocol"
	"initbox/internal/procfs"
	"initbox/internal/sys"
	"initbox/internal/threads"
)

// Signal masks, namespaces and a process's name belong to a thread.
func init() { runtime.LockOSThread() }

func main() {
	if setup, ok := os.LookupEnv(protocol.SetupVariable); ok {
		must(os.Unsetenv(protocol.SetupVariable))
		enter(setup, os.Args[1:])
	}
	// Like initbox, an actor has to live through a full cgroup, and keep a steady task count.
	const steadyThreads = 10
	threads.UseOwnSettings()
	holdThreads(steadyThreads)
	if len(os.Args) > 2 && os.Args[1] == "--" {
		os.Exit(runChild(os.Args[2:]))
	}
	if step := os.Getenv("ACTOR_HOOK"); step != "" && os.Getenv("INITBOX_ENV") != "" {
		take(step) // As a hook, our arguments are the workload's.
		return
	}
	for i, step := range os.Args[1:] {
		if step == "exec" {
			become(os.Args[i+2:])
		}
		take(step)
	}
}

// holdThreads brings the actor to exactly total threads. Growing alone may make a few too many.
func holdThreads(total int) {
	const runtimeHelpers = 2
	threads.Grow(total)
	foreign := uncountedThreads()
	threads.EndSurplus(total - runtimeHelpers)
	for uncountedThreads() > foreign { // One that the runtime has ended holds its PID a little longer.
		sys.Call(unix.SYS_SCHED_YIELD, 0, 0, 0, 0)
	}
}

// uncountedThreads are those that the kernel knows and the runtime does not, as far as /proc tells.
func uncountedThreads() int {
	own, _ := (&procfs.FS{KeepThread: true}).Process(procfs.Self)
	return max(0, own.Threads-threads.Count())
}

// words are the arguments of a step.
type words []string

func (w words) text(i int) string {
	if i < len(w) {
		return w[i]
	}
	return ""
}

func (w words) number(i int) int {
	n, err := strconv.Atoi(w.text(i))
	must(err)
	return n
}

func take(step string) {
	name, rest, _ := strings.Cut(step, " ")
	if name == "serve" {
		serve()
		return
	}
	do, ok := steps[name]
	if !ok {
		must(fmt.Errorf("no step is called %q", name))
	}
	do(strings.Fields(rest))
}

func must(err error) {
	const broken = 99
	if err != nil {
		fmt.Fprintln(os.Stderr, "actor:", err)
		os.Exit(broken)
	}
}
