//go:build sandboxes

package sandboxes

import (
	"fmt"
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

func TestWithheldVariableIsHidden(t *testing.T) {
	each(t, all, func(t *testing.T, s sandbox) {
		for _, flags := range []string{"--", "--user 1234 --"} {
			s.run(t, command{
				files: map[string]string{"hooks/1.envsh": "unset GONE; export REPLACED=x"},
				env:   argv("KEPT=1 GONE=hunter2 REPLACED=hunter2"),
				args:  shell("initbox entrypoint --hooks hooks "+flags, "cat /proc/1/environ"),
			}).Exits(0).Quietly().Shows("KEPT=1").Never("hunter2")
		}
	})
}

// Without INITBOX_DONE, the second call is like one from "docker exec". The older gVisor has no such locks.
func TestSetUpIsNotRepeatedBesideItsWorkload(t *testing.T) {
	each(t, all[1:], func(t *testing.T, s sandbox) {
		s.run(t, command{
			files: map[string]string{"hook.sh": "echo hook >>log"},
			env:   argv("INITBOX_HOOKS=hook.sh"),
			args:  shell("initbox entrypoint --", "env -u INITBOX_DONE initbox entrypoint cat log"),
		}).Exits(0).Prints("hook\n")
	})
}
