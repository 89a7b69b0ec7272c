package init_test

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
	. "initbox/e2e/internal/shorthand"
	"initbox/internal/sys"
)

// awaitStuck waits until a thread of the container's PID 1 is waiting for FUSE. State D would not
// prove that, since a program that is still being loaded passes through it too.
func awaitStuck(t *testing.T, box *lab.Box) {
	t.Helper()
	box.Until("a thread is stuck", func() bool {
		return slices.ContainsFunc(ThreadIDs(t, box.PID()), func(thread string) bool {
			waitsIn, _ := os.ReadFile("/proc/" + thread + "/wchan") // The thread may have ended.
			return lab.Status(lab.Number(thread))["Name"] != "actor" && strings.Contains(string(waitsIn), "fuse")
		})
	})
}

// In each case HUNG is the hung directory, and FILES a good one.
func TestStartOnAHungMountHearsARequestToStop(t *testing.T) {
	type start struct{ command, variable, hungDir string }
	Cases(t, map[string]start{
		"env file":          {command: "initbox entrypoint --env-file HUNG/env true"},
		"secret":            {command: "initbox entrypoint --secret KEY true", variable: "KEY_FILE=HUNG/key"},
		"wait":              {command: "initbox entrypoint --wait-for HUNG/socket true"},
		"wait for a file":   {command: "initbox entrypoint --wait-for file://HUNG/ready true"},
		"removal":           {command: "initbox entrypoint --remove HUNG/run/*.pid true"},
		"optional file":     {command: "initbox entrypoint --env-file -HUNG/env true"},
		"hooks":             {command: "initbox entrypoint --hooks HUNG/hooks true"},
		"later hook":        {command: "initbox entrypoint --hooks /bin/true --hooks FILES/hung-interpreter.sh true"},
		"directory":         {command: "initbox entrypoint --dir HUNG/data true"},
		"later directory":   {command: "initbox entrypoint --hooks /bin/true --dir HUNG/data true"},
		"template's source": {command: "initbox entrypoint --template HUNG/in:FILES/out true"},
		"template's target": {command: "initbox entrypoint --hooks /bin/true --template FILES/in:HUNG/out true"},
		"command":           {command: "initbox entrypoint --hooks /bin/true --run HUNG/app true"},
		"main program":      {command: "initbox entrypoint --program true HUNG/app"},
		"/etc, for a user":  {command: "initbox entrypoint --hooks FILES/empty.env --user nobody true", hungDir: "/etc"},
		"/etc, for a name":  {command: "initbox entrypoint --hooks FILES/empty.env --passwd-entry app true", hungDir: "/etc"},
		"/etc, for hooks":   {command: "initbox entrypoint true", hungDir: "/etc"},
		"/etc, for a host":  {command: "initbox init --watch 1s --connect db:1 true", hungDir: "/etc"},
		"init's workload":   {command: "initbox init HUNG/app"},
		"wrap's script":     {command: "initbox wrap HUNG/app"},
		"tini's workload":   {command: "FILES/tini HUNG/app"},
		"a dry run":         {command: "initbox entrypoint --dry-run --env-file HUNG/env true"},
		"an exec":           {command: "initbox entrypoint --exec HUNG/app"},
		"PATH":              {command: "initbox init app", variable: "PATH=" + lab.Bin + ":HUNG"},
	}, func(t *testing.T, c start) {
		hung := c.hungDir
		if hung == "" {
			hung = lab.Dir(t, nil)
		}
		files := lab.Dir(t, map[string]string{"in": "text", "empty.env": "", "tini": "-> " + lab.Bin + "/initbox", "hung-interpreter.sh": "#!" + hung + "/sh\n"})
		fill := strings.NewReplacer("HUNG", hung, "FILES", files).Replace
		spec, _ := WithUnservedFUSE(t, hung)
		spec.Args, spec.Env = Argv(fill(c.command)), Argv(fill(c.variable))
		box := lab.Start(t, spec)
		awaitStuck(t, box)
		box.Signal(unix.SIGTERM)
		box.Wait().Exits(143).Says("stopped by SIGTERM")
	})
}

func TestInterruptStopsAHungStartUnlessItIsMeantToBeDropped(t *testing.T) {
	type start struct {
		command string
		ignored []int
		stops   bool
	}
	Cases(t, map[string]start{
		"init":      {command: "initbox init", stops: true},
		"tini":      {command: "tini -s --", stops: true},
		"ignored":   {command: "tini -s --", ignored: []int{int(unix.SIGINT)}},
		"rewritten": {command: "dumb-init --rewrite 2:0"},
	}, func(t *testing.T, c start) {
		hung := lab.Dir(t, nil)
		spec, _ := WithUnservedFUSE(t, hung)
		spec.Args, spec.Ignore = Argv(c.command, hung+"/app"), c.ignored
		spec.Args[0] = lab.Link(t, spec.Args[0])
		box := lab.Start(t, spec)
		awaitStuck(t, box)
		box.Signal(unix.SIGINT)
		box.Signal(unix.SIGTERM) // The kernel gives out SIGINT first.
		if c.stops {
			box.Wait().Exits(130)
		} else {
			box.Wait().Exits(143)
		}
	})
}

// stillWorks checks that signals are forwarded, and that orphans are reaped, to the workload that
// obedient starts. Then it has that workload exit.
func stillWorks(t *testing.T, box *lab.Box) lab.Result {
	t.Helper()
	box.Signal(unix.SIGUSR1)
	box.Await(Got(unix.SIGUSR1)).Type("\n")
	box.Await("orphaned").Until("no zombie is left", func() bool { return box.Count(lab.Zombie) == 0 })
	box.Type("\n")
	return box.Wait()
}

var obedient = []string{"actor", "report", "say ready", "read", "orphans 20", "say orphaned", "read", "exit 7"}

func TestHungCheckHoldsUpNothing(t *testing.T) {
	t.Parallel()
	hung := lab.Dir(t, nil)
	spec, _ := WithUnservedFUSE(t, hung)
	spec.Args = Argv("initbox init --watch 1ms --connect "+hung+"/socket", obedient...)
	box := lab.Start(t, spec).Await("ready")
	awaitStuck(t, box)
	stillWorks(t, box).Exits(7)
}

func TestHungTerminationLogHoldsUpNoExit(t *testing.T) {
	type end struct {
		command string
		status  int
	}
	Cases(t, map[string]end{
		"a failed start": {"entrypoint --hooks /bin/false", 1},
		"the watchdog":   {"init --watch 1ms --watch-failures 1 --min-age 0 --max-pids 1", 123},
	}, func(t *testing.T, c end) {
		hung := lab.Dir(t, nil)
		spec, _ := WithUnservedFUSE(t, hung)
		spec.Args = Argv("initbox " + c.command + " --termination-log " + hung + "/log sleep 1000")
		lab.Run(t, spec).Exits(c.status).Says("cannot write the termination log", "hung mount")
	})
}

// A reader that waits in splice holds the pipe's lock, and a write then waits whatever its flags say.
func TestLogWhoseReaderIsStuckInSpliceHoldsUpNothing(t *testing.T) {
	t.Parallel()
	read, write := Pipe(t)
	sockets, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	lab.Must(t, err)
	for err == nil {
		_, err = unix.SendmsgN(sockets[0], make([]byte, 4096), nil, nil, unix.MSG_DONTWAIT)
	}
	box := lab.Start(t, lab.Spec{Args: Argv("initbox init --verbose", obedient...), Stderr: write}).Await("ready")
	spliced := make(chan struct{})
	go func() {
		defer close(spliced)
		runtime.LockOSThread()                                            // The thread ends with this goroutine.
		sys.SetMask(unix.SIG_SETMASK, sys.All)                            // A signal would interrupt the splice, and free the lock.
		_, _ = unix.Splice(int(read.Fd()), nil, sockets[0], nil, 4096, 0) // It ends when the other socket is closed.
	}()
	defer func() {
		unix.Close(sockets[1])
		<-spliced
		unix.Close(sockets[0])
	}()
	box.Until("a line of the log is stuck", func() bool {
		box.Signal(unix.SIGWINCH)
		return slices.ContainsFunc(ThreadIDs(t, box.PID()), func(thread string) bool {
			return strings.HasPrefix(lab.Status(lab.Number(thread))["State"], "D")
		})
	})
	box.Signal(unix.SIGUSR1)
	box.Await(Got(unix.SIGUSR1)).Type("\n")
	box.Await("orphaned").Until("no zombie is left", func() bool { return box.Count(lab.Zombie) == 0 })
}

// stallingProc is a script that leaves an orphan whose files in /proc never answer, and goes on to its arguments.
const stallingProc = `actor "hang /proc/$(sleep 1000 >/dev/null 2>&1 & echo $!)"; exec "$@"`

func withStalledProc(t *testing.T, command string, workload ...string) *lab.Box {
	args := slices.Concat(Shell(command, stallingProc), []string{"sh"}, workload)
	return lab.Start(t, lab.Spec{Args: args, Files: []*os.File{FUSEDevice(t)}})
}

func TestStalledProcHoldsUpNoInit(t *testing.T) {
	Cases(t, map[string]string{"orphans": "--max-orphan-age 5s", "names": "--max-age git:5s"}, func(t *testing.T, limit string) {
		box := withStalledProc(t, "initbox init "+limit, obedient...).Await("ready")
		awaitStuck(t, box)
		box.Signal(unix.SIGWINCH)
		box.Await(Got(unix.SIGWINCH)).Await("ends nothing while /proc cannot be read")
		stillWorks(t, box).Exits(7)
	})
}

func TestLeftoversAreEndedThoughProcIsStalled(t *testing.T) {
	type end struct {
		command, workload string
		status            int
	}
	Cases(t, map[string]end{
		"init":           {"initbox init", "true", 0},
		"wrap":           {"initbox wrap --linger 100ms", "true", 124},
		"wrap's timeout": {"initbox wrap --timeout 1s", "sleep 1000", 124},
	}, func(t *testing.T, c end) {
		// The shell keeps the container, to show what is left.
		const caller = `"$@"; echo "status $?"; read _`
		args := slices.Concat(Shell("initbox init", caller), []string{"sh"}, Shell(c.command, stallingProc), []string{"sh"}, Argv(c.workload))
		box := lab.Start(t, lab.Spec{Args: args, Files: []*os.File{FUSEDevice(t)}}).Await("status ")
		lab.Contains(t, box.Stdout(), fmt.Sprintf("status %d\n", c.status))
		lab.Contains(t, box.Stderr(), "cannot look at the leftovers")
		if box.Count(lab.Alive("sleep")) > 0 {
			t.Errorf("left behind: %v", box.Processes())
		}
	})
}

func TestNobodyIsAskedTwiceWhenProcStalls(t *testing.T) {
	BothRoles(t, func(t *testing.T, nested bool) {
		const leftover = `trap 'echo TERM; actor "hang /proc/$$"' TERM; echo >ready; while :; do read _ <never; done`
		args := append(Shell("initbox init --grace 5s", `mkfifo ready never; sh -c "$0" 2>/dev/null & read _ <ready`), leftover)
		result := lab.Run(t, lab.Spec{Args: args, Dir: lab.Dir(t, nil), Files: []*os.File{FUSEDevice(t)}, Nested: nested})
		result.Exits(0).Prints("TERM\n").Says("cannot look at the leftovers")
	})
}

func TestChildThatWaitsForItsSIGTERMGetsItThoughProcStalls(t *testing.T) {
	t.Parallel()
	const idle = `while :; do read _ <never; done`
	const parent = `trap 'actor "hang /proc/$$"' TERM; sh -c 'trap "echo TERM; exit" TERM; echo >ready; ` + idle + `' & ` + idle
	args := append(Shell("initbox init --grace 8s", `mkfifo ready never; sh -c "$0" 2>/dev/null & read _ <ready`), parent)
	result := lab.Run(t, lab.Spec{Args: args, Dir: lab.Dir(t, nil), Files: []*os.File{FUSEDevice(t)}})
	result.Exits(0).Prints("TERM\n").Says("cannot look at the leftovers")
}
