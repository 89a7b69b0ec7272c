package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"initbox/e2e/internal/protocol"
	"initbox/internal/exit"
)

// serve answers each protocol.Request on standard input with a protocol.Result, on one line.
func serve() {
	requests, results := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var request protocol.Request
		var result protocol.Result
		if requests.Decode(&request) != nil {
			return
		}
		if request.Step != "" {
			take(request.Step)
		} else {
			result = call(request.Call)
		}
		must(results.Encode(result))
	}
}

func call(c protocol.Call) protocol.Result {
	cmd := exec.Command(c.Args[0], c.Args[1:]...)
	var stdout bytes.Buffer
	stderr := &tripwire{trip: sync.OnceFunc(func() {
		for _, kill := range c.Kill {
			pid := cmd.Process.Pid
			if kill.Group {
				pid = -pid
			}
			_ = syscall.Kill(pid, syscall.Signal(kill.Signal)) // An earlier one may have left nobody.
		}
	})}
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = append(os.Environ(), c.Env...), strings.NewReader(c.Stdin), &stdout, stderr
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, c.Patience
	start := time.Now()
	must(cmd.Start())
	err := cmd.Wait()
	return protocol.Result{
		Took: time.Since(start), CPU: cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(),
		Status: statusOf(cmd), Hung: errors.Is(err, exec.ErrWaitDelay),
		Stdout: stdout.String(), Stderr: string(stderr.seen),
	}
}

// tripwire calls trip once "ready" has been written to it.
type tripwire struct {
	seen []byte
	trip func()
}

func (t *tripwire) Write(p []byte) (int, error) {
	if t.seen = append(t.seen, p...); bytes.Contains(t.seen, []byte("ready\n")) {
		t.trip()
	}
	return len(p), nil
}

func runChild(args []string) int {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	must(cmd.Start())
	_ = cmd.Wait() // The status is all that matters.
	return statusOf(cmd)
}

func become(args []string) {
	path, err := exec.LookPath(args[0])
	must(err)
	must(syscall.Exec(path, args, os.Environ()))
}

func statusOf(cmd *exec.Cmd) int {
	ended, _ := cmd.ProcessState.Sys().(syscall.WaitStatus)
	return exit.Of(ended)
}
