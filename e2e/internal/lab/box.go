package lab

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"initbox/e2e/internal/protocol"
	"initbox/internal/exit"
)

// Spec is a command, and the container to run it in.
type Spec struct {
	protocol.Setup
	// Env is added to a PATH and nothing else.
	Args, Env []string
	Dir       string
	// Nested runs the command under a PID 1 that reaps nothing else, and not as PID 1.
	Nested bool
	// UserNamespace gives root's container a user namespace too, in which each id stays the same.
	UserNamespace bool
	// Terminal gives it a pseudo-terminal for all three streams.
	Terminal bool
	// Stdout and Stderr, if set, replace the pipes that Box reads. Files are descriptors from 3 up.
	Stdout, Stderr *os.File
	Files          []*os.File
}

// Box is a running container.
type Box struct {
	t              testing.TB
	cmd            *exec.Cmd
	nested         bool
	input          io.WriteCloser
	stdout, stderr transcript
	done           chan struct{}
	// answered is how much of stdout has been taken as answers to requests.
	answered int
}

// Start starts a container, which ends with the test at the latest.
func Start(t testing.TB, spec Spec) *Box {
	t.Helper()
	needNamespaces(t)
	if spec.UID != 0 {
		NeedRoot(t)
	}
	b := &Box{t: t, cmd: command(spec), nested: spec.Nested, done: make(chan struct{})}
	drained := func() {}
	if spec.Terminal {
		drained = b.attachTerminal()
	} else {
		b.attachPipes(spec)
	}
	Must(t, startTied(b.cmd))
	go func() {
		_ = b.cmd.Wait() // Wait reads the status.
		drained()
		close(b.done)
	}()
	t.Cleanup(func() {
		_ = b.cmd.Process.Kill() // The kernel ends the namespace with its PID 1.
		<-b.done
	})
	return b
}

func command(spec Spec) *exec.Cmd {
	args := spec.Args
	if spec.Nested {
		args = append([]string{"actor", "--"}, args...)
	}
	setup, _ := json.Marshal(spec.Setup) // It holds only plain data.
	cmd := exec.Command(Bin+"/actor", args...)
	cmd.Dir, cmd.ExtraFiles = spec.Dir, spec.Files
	cmd.Env = slices.Concat([]string{"PATH=" + Bin + ":" + systemPath, protocol.SetupVariable + "=" + string(setup)}, spec.Env)
	if options := os.Getenv("GORACE"); options != "" {
		cmd.Env = append(cmd.Env, "GORACE="+options)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS, Setsid: true}
	if os.Getuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	} else if spec.UserNamespace {
		sameIDs := []syscall.SysProcIDMap{{Size: 1 << 16}}
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings, cmd.SysProcAttr.GidMappings = sameIDs, sameIDs
		cmd.SysProcAttr.GidMappingsEnableSetgroups = true
	}
	return cmd
}

var tryNamespaces = sync.OnceValue(func() error { return runTied(command(Spec{Args: []string{"actor"}})) })

func needNamespaces(t testing.TB) {
	t.Helper()
	if err := tryNamespaces(); err != nil {
		Skip(t, "cannot make a PID namespace; run as root, or allow user namespaces: "+err.Error())
	}
}

func (b *Box) attachPipes(spec Spec) {
	var err error
	b.input, err = b.cmd.StdinPipe()
	Must(b.t, err)
	b.cmd.Stdout, b.cmd.Stderr = &b.stdout, &b.stderr
	if spec.Stdout != nil {
		b.cmd.Stdout = spec.Stdout
	}
	if spec.Stderr != nil {
		b.cmd.Stderr = spec.Stderr
	}
}

// Run runs a container with no input to its end.
func Run(t testing.TB, spec Spec) Result {
	t.Helper()
	b := Start(t, spec)
	b.CloseInput()
	return b.Wait()
}

// Wait waits for the container to end.
func (b *Box) Wait() Result {
	b.t.Helper()
	select {
	case <-b.done:
	case <-time.After(Deadline):
		b.t.Fatalf("the container did not end%s", b.state())
	}
	ended, _ := b.cmd.ProcessState.Sys().(syscall.WaitStatus)
	return Result{b.t, protocol.Result{Status: exit.Of(ended), Stdout: b.Stdout(), Stderr: b.Stderr()}}
}

// Ended reports whether the container has.
func (b *Box) Ended() bool {
	select {
	case <-b.done:
		return true
	default:
		return false
	}
}

// Stdout returns what has been written to it so far.
func (b *Box) Stdout() string { return b.stdout.String() }

// Stderr returns what has been written to it so far.
func (b *Box) Stderr() string { return b.stderr.String() }

// Await waits until either output holds text.
func (b *Box) Await(text string) *Box {
	b.t.Helper()
	b.Until("the output holds "+text, func() bool { return strings.Contains(b.Stdout()+"\x00"+b.Stderr(), text) })
	return b
}

// Until waits for a condition that can come about only while the container runs.
func (b *Box) Until(what string, condition func() bool) {
	b.t.Helper()
	held := false
	holdsInTime(func() bool {
		ended := b.Ended()
		held = condition()
		return held || ended
	})
	if !held {
		b.t.Fatalf("gave up waiting until %s%s", what, b.state())
	}
}

// Type writes to the container's standard input.
func (b *Box) Type(text string) {
	b.t.Helper()
	_, err := io.WriteString(b.input, text)
	Must(b.t, err)
}

// CloseInput ends its standard input.
func (b *Box) CloseInput() { _ = b.input.Close() }

// PID returns the command's PID as the test sees it.
func (b *Box) PID() int {
	b.t.Helper()
	if !b.nested {
		return b.cmd.Process.Pid
	}
	for _, p := range b.Processes() {
		if p.Parent == b.cmd.Process.Pid {
			return p.PID
		}
	}
	b.t.Fatalf("the command is not running%s", b.state())
	return 0
}

// Signal sends sig to the command, as a runtime would.
func (b *Box) Signal(sig syscall.Signal) {
	b.t.Helper()
	if b.nested {
		Must(b.t, syscall.Kill(b.PID(), sig))
	} else if err := b.cmd.Process.Signal(sig); !errors.Is(err, os.ErrProcessDone) {
		Must(b.t, err)
	}
}

func (b *Box) state() string {
	return fmt.Sprintf("\nstdout: %s\nstderr: %s\nprocesses: %v", cmp.Or(b.Stdout(), "(none)"), cmp.Or(b.Stderr(), "(none)"), b.Processes())
}

// transcript is an output that may be read while it is written.
type transcript struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.text.String()
}
