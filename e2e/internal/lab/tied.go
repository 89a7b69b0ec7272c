package lab

import (
	"os/exec"
	"runtime"
	"sync"
	"syscall"
)

// startTied starts cmd, and has the kernel kill it if the tests' process dies.
//
// The kernel sends that signal as soon as the thread that forked has ended, and a test may end a
// thread that another has used. So every fork is made on one thread that never ends.
func startTied(cmd *exec.Cmd) error {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	started := make(chan error)
	lastingThread() <- func() { started <- cmd.Start() }
	return <-started
}

// runTied is startTied, and then waits for cmd to end.
func runTied(cmd *exec.Cmd) error {
	if err := startTied(cmd); err != nil {
		return err
	}
	return cmd.Wait()
}

// lastingThread returns the queue of jobs for that thread.
var lastingThread = sync.OnceValue(func() chan<- func() {
	jobs := make(chan func())
	go func() {
		runtime.LockOSThread()
		for job := range jobs {
			job()
		}
	}()
	return jobs
})
