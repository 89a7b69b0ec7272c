package init_test

import (
	"path"
	"testing"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
)

// dispensable are system calls that a seccomp profile may refuse, and that initbox can do without.
var dispensable = map[string]uint32{
	"pidfd_open": unix.SYS_PIDFD_OPEN, "pidfd_send_signal": unix.SYS_PIDFD_SEND_SIGNAL, "waitid": unix.SYS_WAITID,
	"statx": unix.SYS_STATX, "madvise": unix.SYS_MADVISE, "pwritev2": unix.SYS_PWRITEV2,
}

func TestTreesAreEndedWithoutASystemCall(t *testing.T) {
	Cases(t, dispensable, func(t *testing.T, call uint32) {
		for _, c := range []struct{ command, script string }{
			{"init --grace " + Forever, Leaving("setsid ./tidy", "")},
			{"init --max-age tidy:100ms", "./tidy /dev/null; :"},
			{"wrap --linger 0 --allow-cut --grace " + Forever, Leaving("setsid ./tidy", "")},
			{"wrap --grace " + Forever, Leaving("setsid ./tidy", "kill -9 $(cut -d' ' -f4 /proc/$PPID/stat); exec sleep 1000")},
		} {
			// The pipe keeps the container up until the leftover has gone.
			args := append(Shell("", "initbox "+c.command+` sh -c "$0" | cat`), c.script)
			spec := lab.Spec{Args: args, Dir: lab.Dir(t, Leftovers), Setup: protocol.Setup{DenyCalls: []uint32{call}}}
			lab.Run(t, spec).Exits(0).Prints("done\n")
		}
	})
}

func TestSystemCallThatIsNeededIsNamedAtTheStart(t *testing.T) {
	Cases(t, map[string]uint32{
		"wait4": unix.SYS_WAIT4, "kill": unix.SYS_KILL, "rt_sigtimedwait": unix.SYS_RT_SIGTIMEDWAIT, "getppid": unix.SYS_GETPPID,
	}, func(t *testing.T, call uint32) {
		for _, command := range []string{"init", "wrap", "entrypoint"} {
			spec := lab.Spec{Args: Argv("initbox " + command + " echo ran"), Setup: protocol.Setup{DenyCalls: []uint32{call}}}
			lab.Run(t, spec).Exits(125).Prints("").Says("the system call "+path.Base(t.Name())+" is refused", "seccomp")
		}
	})
}
