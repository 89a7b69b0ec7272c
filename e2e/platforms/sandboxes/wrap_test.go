//go:build sandboxes

package sandboxes

import (
	"strings"
	"testing"

	"initbox/e2e/internal/lab"
)

func TestWrapPassesOutputAndStatus(t *testing.T) {
	each(t, all, func(t *testing.T, s sandbox) {
		const wrapped = `{ initbox wrap --linger 1h -- sh -c '(sleep 0.2; echo whole) & exit 3'; echo "status $?" >&2; } | cat`
		s.run(t, command{args: shell("initbox init --", wrapped)}).Exits(0).Prints("whole\n").Says("status 3")
	})
}

// On gVisor, a process group that has a stopped member gets SIGHUP when another member is reaped.
// So this writer has a parent to be stopped, and short-lived children to reap.
const slowWriter = script + `(for i in $(seq 100); do echo $i; sleep 0.02; done; echo end); true`

func TestCutOutputIsNeverASuccess(t *testing.T) {
	const wrap = "initbox wrap --linger 500ms -- sh -c "
	for name, line := range map[string]string{
		"own session":  `{ ` + wrap + `'setsid ./slow-writer & sleep .3'; echo $? >status; } | cat; exit $(cat status)`,
		"same group":   `{ ` + wrap + `'./slow-writer & sleep .3'; echo $? >status; } | cat; exit $(cat status)`,
		"wrap is init": `exec ` + wrap + `'setsid ./slow-writer & sleep .3'`,
	} {
		t.Run(name, func(t *testing.T) {
			each(t, all, func(t *testing.T, s sandbox) {
				result := s.run(t, command{files: map[string]string{"slow-writer*": slowWriter}, args: shell("", line)})
				if strings.HasSuffix(result.Stdout, "\nend\n") && result.Status == 0 {
					return // wrap could not reach the writer, and the reader has waited for it.
				}
				result.Exits(124).Says("cut short")
			})
		})
	}
}

func TestLeftoverThatForksButHoldsNoOutputIsNoCut(t *testing.T) {
	each(t, all, func(t *testing.T, s sandbox) {
		const busy = `exec 3>&1 >/dev/null; echo whole >&3; exec 3>&-; while :; do sleep 0.3; done & sleep 0.1`
		cmd := command{env: []string{"SCRIPT=" + busy}, args: shell("initbox init --", `{ initbox wrap -- sh -c "$SCRIPT"; echo "status $?"; } | cat`)}
		s.run(t, cmd).Exits(0).Prints("whole\nstatus 0\n")
	})
}

// leftover is a script that leaves a process behind, whose PID is in a file. Its argument is what
// it does then.
const leftover = script + `mkfifo started
$DETACH sh -c 'echo $$ >pid; echo >started; exec sleep 1000' >/dev/null 2>&1 &
read _ <started
eval "$1"`

func TestWrapEndsTheLeftovers(t *testing.T) {
	const report = `; echo "status $?"; grep -s '^State:.[^ZX]' /proc/$(cat pid)/status; true`
	for name, c := range map[string]struct{ wrap, prints string }{
		"at the end": {"initbox wrap -- ./leftover true", "status 0\n"},
		"on SIGTERM": {"initbox wrap -- ./leftover 'echo >ready; exec sleep 1000' & read _ <ready; kill $!; wait $!", "status 143\n"},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, all, func(t *testing.T, s sandbox) {
				cmd := command{files: map[string]string{"leftover*": leftover}, args: shell("initbox init --", "mkfifo ready; "+c.wrap+report)}
				if s.hasSubreapers {
					cmd.env = argv("DETACH=setsid")
				}
				saysWhatItCannotReach(t, s, s.run(t, cmd).Exits(0).Prints(c.prints))
			})
		})
	}
}

// saysWhatItCannotReach checks for the one warning that is due where only the script's process group can be ended.
func saysWhatItCannotReach(t *testing.T, s sandbox, result lab.Result) {
	t.Helper()
	if s.hasSubreapers {
		result.Quietly()
	} else if strings.Count(result.Stderr, "\n") != 1 || !strings.Contains(result.Stderr, "process group") {
		t.Errorf("want one line on the process group, and got: %s", result.Stderr)
	}
}

func TestShimThatWrapsItselfIsRefused(t *testing.T) {
	each(t, all, func(t *testing.T, s sandbox) {
		// The shim gives up by itself where the guard fails, since gVisor would crash at the PID limit.
		const shim = script + `[ "$DEPTH" != xxxx ] || exit 99; export DEPTH=x$DEPTH; exec initbox wrap -- tool "$@"`
		s.run(t, command{files: map[string]string{"shims/tool*": shim}, args: shell("initbox init --", `PATH=$PWD/shims:$PATH; tool`)}).
			Exits(125).Says("cannot wrap tool", "shim")
	})
}
