//go:build sandboxes

package sandboxes

import (
	"fmt"
	"strings"
	"testing"
)

func TestEntrypointTakesItsSteps(t *testing.T) {
	each(t, all, func(t *testing.T, s sandbox) {
		s.run(t, command{
			files: map[string]string{
				"app.env":       "A=file",
				"hooks/1.sh":    `echo B=hook >>"$INITBOX_ENV"`,
				"hooks/2.envsh": "export C=sourced",
				"conf.in":       "${A} ${B} ${C}\n",
			},
			args: shell("initbox entrypoint --env-file app.env --hooks hooks --template conf.in:conf --user 1234:77 --run id --",
				"cat conf; find conf -printf '%U\n'; id -u; id -g; exit 3"),
		}).Exits(3).Prints("file hook sourced\n1234\n1234\n77\n").Says("uid=1234").Never("initbox")
	})
}

func TestDirIsGivenToTheUser(t *testing.T) {
	each(t, all, func(t *testing.T, s sandbox) {
		s.run(t, command{
			files: map[string]string{"data/sub/file": "", "data/link": "-> ../outside", "outside": ""},
			args:  argv(`initbox entrypoint --dir data:750 --dir new --user 1234 -- find data data/sub/file new outside -maxdepth 0 -printf %p:%U\n`),
		}).Exits(0).Quietly().Prints("data:1234\ndata/sub/file:1234\nnew:1234\noutside:0\n")
	})
}

// qemu has a thread of its own, which never answers a signal. Half a second's wait for that thread
// at each of these steps would add up to more than the time that any test is given.
func TestStepsDoNotWaitForTheEmulatorsThread(t *testing.T) {
	each(t, emulators, func(t *testing.T, s sandbox) {
		args := argv("initbox entrypoint")
		for i := range 200 {
			args = append(args, "--dir", fmt.Sprint(i))
		}
		s.run(t, command{args: append(args, "echo", "started")}).Exits(0).Quietly().Prints("started\n")
	})
}

func TestWithheldVariableIsHiddenOrWarnedOf(t *testing.T) {
	each(t, all, func(t *testing.T, s sandbox) {
		snoop := func(flags string) command {
			return command{
				files: map[string]string{"hooks/1.envsh": "unset GONE; export REPLACED=x"},
				env:   argv("KEPT=1 GONE=hunter2 REPLACED=hunter2"),
				args:  shell("initbox entrypoint --hooks hooks "+flags, "cat /proc/1/environ 2>/dev/null; true"),
			}
		}
		for _, flags := range []string{"--", "--user 1234 --"} {
			result := s.run(t, snoop(flags)).Exits(0)
			if !strings.Contains(result.Stdout, "hunter2") {
				result.Quietly()
				continue
			}
			result.Says("warning", "GONE, REPLACED", "/proc/1/environ", "--exec")
			if strings.Count(result.Stderr, "\n") != 1 || strings.Contains(result.Stderr, "hunter2") {
				t.Errorf("with %q, want one line that holds no value: %s", flags, result.Stderr)
			}
		}
		// This is the way out that the warning names.
		s.run(t, snoop("--exec --user 1234 -- initbox init --")).Exits(0).Quietly().Shows("KEPT=1").Never("hunter2")
	})
}

func TestWhatIsNoSecretEarnsNoWarning(t *testing.T) {
	each(t, all, func(t *testing.T, s sandbox) {
		s.run(t, command{
			files: map[string]string{"hooks/1.envsh": "export PATH=/opt/tools:$PATH", "password": "hunter2"},
			env:   argv("HOME=/root INITBOX_RUN=true PASSWORD_FILE=password"),
			args:  argv("initbox entrypoint --hooks hooks --secret PASSWORD --user 1234 true"),
		}).Exits(0).Quietly()
	})
}
