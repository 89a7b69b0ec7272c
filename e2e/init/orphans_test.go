package init_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
)

func TestOldOrphanIsEndedWithItsChildren(t *testing.T) {
	BothRoles(t, func(t *testing.T, nested bool) {
		const age = 500 * time.Millisecond
		box := lab.Serve(t, lab.Spec{Args: Argv("initbox init --grace 1h --max-orphan-age " + age.String() + " --"), Nested: nested, Dir: lab.Dir(t, Leftovers)})
		box.Do("sleepers 2 own")
		began := time.Now()
		box.Run(Shell("", Leaving("./app >log 2>&1", ""))...).Exits(0)
		box.Until("both have gone", func() bool { return box.Count(lab.Alive("app"))+box.Count(lab.Alive("helper")) == 0 })
		if time.Since(began) < age || box.Count(lab.Alive("own")) != 2 {
			t.Errorf("after %v: %v", time.Since(began), box.Processes())
		}
		box.Run("cat", "log").Prints("helped\ndone\n")
		box.Await(" app, which has been an orphan for over 500ms").Await(" helper, which came from an orphan")
	})
}

func TestAgeCountsFromWhenItWasOrphaned(t *testing.T) {
	t.Parallel()
	box := lab.Serve(t, lab.Spec{Args: Argv("initbox init --max-orphan-age 400ms --")})
	began := time.Now()
	box.Run(Shell("", "tail -f /dev/null"+Detached+"& sleep 0.6; kill -0 $!")...).Exits(0)
	if box.Until("it has gone", func() bool { return box.Count(lab.Alive("tail")) == 0 }); time.Since(began) < time.Second {
		t.Errorf("it went after %v", time.Since(began))
	}
}

func TestOldOrphansAreEndedWithNoPIDFree(t *testing.T) {
	BothLimits(t, func(t *testing.T, hidden bool) {
		setup, cgroup := lab.Limited(t, 60, hidden)
		box := lab.Serve(t, lab.Spec{Args: Argv("initbox init --max-orphan-age 300ms --grace 50ms --"), Setup: setup})
		box.Do("fill siblings")
		cgroup.Set("pids.max", 1)
		box.Until("only the workload is left", func() bool { return len(box.Processes()) == 1 })
		box.Await("sent SIGKILL to PID").CloseInput()
		box.Wait().Exits(0)
	})
}

// outlive starts an orphan, and waits until that has been ended. By then every older orphan has had its turn.
func outlive(t *testing.T, box *lab.Box) {
	t.Helper()
	const ended = " sleep, which has been an orphan"
	before := strings.Count(box.Stderr(), ended)
	box.Run(Shell("", "sleep 1000"+Detached+"&")...)
	box.Until("a new orphan has been ended", func() bool { return strings.Count(box.Stderr(), ended) > before })
}

func TestKeptOrphanIsSparedWithItsChildren(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"kept*": Script + `tail -f /dev/null & echo >"$1"; wait`})
	box := lab.Serve(t, lab.Spec{Args: Argv("initbox init --max-orphan-age 200ms --keep kept --"), Dir: dir})
	box.Run(Shell("", Leaving("./kept"+Detached, ""))...)
	outlive(t, box)
	if box.Count(lab.Alive("tail")) != 1 || strings.Count(box.Stderr(), "ending") != 1 {
		t.Errorf("left: %v\n%s", box.Processes(), box.Stderr())
	}
}

func TestKeptOrphanMayChangeItsName(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"kept*": Script + "read _ <go; exec tail -f /dev/null"})
	box := lab.Serve(t, lab.Spec{Args: Argv("initbox init --verbose --max-orphan-age 100ms --keep kept --"), Dir: dir})
	box.Run(Shell("", "mkfifo go; ./kept"+Detached+"&")...)
	box.Await("kept: --keep names it").Run(Shell("", "echo >go")...)
	outlive(t, box)
	outlive(t, box)
	if box.Count(lab.Alive("tail")) != 1 {
		t.Errorf("left: %v\n%s", box.Processes(), box.Stderr())
	}
}

func TestRelativeHomeIsSharedOnlyInTheWorkloadsDirectory(t *testing.T) {
	t.Parallel()
	lab.Need(t, "gpgconf", "gpg-agent")
	box := lab.Serve(t, lab.Spec{Args: Argv("initbox init --max-orphan-age 200ms --"), Dir: lab.Dir(t, nil), Env: Argv("GNUPGHOME=g")})
	box.Run(Shell("", "mkdir -p -m 700 g run/g; gpgconf --launch gpg-agent; cd run; gpgconf --launch gpg-agent")...).Exits(0)
	outlive(t, box)
	if strings.Count(box.Stderr(), " gpg-agent, which has been") != 1 {
		t.Errorf("left: %v\n%s", box.Processes(), box.Stderr())
	}
}

func TestHooksDaemonIsSparedByBothLimits(t *testing.T) {
	const daemon = "tail -f /dev/null"
	// late runs a command only when the workload does.
	late := func(command string) string { return "(until [ -e go ]; do sleep 0.01; done; " + command + " &) &" }
	Cases(t, map[string]string{
		"in the hook's group":                   daemon + " &",
		"in a session of its own":               "setsid " + daemon + " &",
		"detaches late":                         late("setsid " + daemon),
		"and clears its environment":            late("setsid env -i " + daemon),
		"with its limits reset, as su does":     "mkfifo up; setsid prlimit --locks=unlimited sh -c 'echo >up; exec " + daemon + "' & read _ <up",
		"the unmarked child of a marked daemon": late("setsid sh -c 'setsid env -i prlimit --locks=unlimited " + daemon + "; :'"),
	}, func(t *testing.T, hook string) {
		lab.Need(t, "prlimit")
		command := WithHooks(t, map[string]string{"1.sh": hook}) + "--max-orphan-age 200ms --max-age tail:200ms --"
		box := lab.Serve(t, lab.Spec{Args: Argv(command), Dir: lab.Dir(t, nil)})
		box.Run("mkdir", "go")
		box.Until("the daemon runs", func() bool { return box.Count(lab.Alive("tail")) == 1 })
		outlive(t, box)
		outlive(t, box)
		if box.Count(lab.Alive("tail")) != 1 {
			t.Errorf("left: %v\n%s", box.Processes(), box.Stderr())
		}
	})
}

func TestUsersOwnVariableMakesNoOrphanAHooks(t *testing.T) {
	t.Parallel()
	command := WithHooks(t, map[string]string{"1.sh": ":"}) + "--max-orphan-age 100ms --"
	outlive(t, lab.Serve(t, lab.Spec{Args: Argv(command), Env: Argv("INITBOX_ENV=production")}))
}

func TestInitBelowAHookStillEndsItsOwnOrphans(t *testing.T) {
	t.Parallel()
	hook := "initbox init --max-orphan-age 100ms -- sh -c '(sleep 1000 &) | cat'"
	Run(t, Argv(WithHooks(t, map[string]string{"1.sh": hook})+"true")).Exits(0).Says(" sleep, which has been an orphan")
}

func TestOnlyTheOrphanedAgentOfASharedHomeIsSpared(t *testing.T) {
	lab.Need(t, "gpgconf", "gpg-agent")
	const launch = "gpgconf --launch gpg-agent"
	type use struct {
		variable, script string
		agents           int
	}
	Cases(t, map[string]use{
		"the workload's GNUPGHOME": {"GNUPGHOME", launch, 1},
		"the workload's HOME":      {"HOME", "mkdir -m 700 .gnupg; " + launch, 1},
		"spared by wrap":           {"GNUPGHOME", "initbox wrap " + launch, 1},
		"one made for the run":     {"GNUPGHOME", "mkdir -m 700 own; GNUPGHOME=$PWD/own " + launch, 0},
	}, func(t *testing.T, c use) {
		dir := lab.Dir(t, nil)
		box := lab.Serve(t, lab.Spec{Args: Argv("initbox init --max-orphan-age 200ms --"), Dir: dir, Env: Argv(c.variable + "=" + dir + "/")})
		box.Run(Shell("", c.script)...).Exits(0)
		outlive(t, box)
		if ended := strings.Count(box.Stderr(), " gpg-agent, which has been"); ended != 1-c.agents || box.Count(lab.Alive("gpg-agent")) < c.agents {
			t.Errorf("left: %v\n%s", box.Processes(), box.Stderr())
		}
	})
}

func TestAgentIsSparedWhileARunHasItsHome(t *testing.T) {
	t.Parallel()
	lab.Need(t, "gpgconf", "gpg-agent")
	const run = `mkdir -m 700 own; GNUPGHOME=$PWD/own sh -c 'gpgconf --launch gpg-agent; read _'; read _`
	box := lab.Start(t, lab.Spec{Args: Shell("initbox init --verbose --max-orphan-age 100ms --", run), Dir: lab.Dir(t, nil)})
	box.Await("gpg-agent: other runs share").Type("\n")
	box.Await(" gpg-agent, which has been an orphan")
}

func TestAgeLimitThatCannotWorkIsRefusedBeforeTheStart(t *testing.T) {
	t.Parallel()
	for flag, value := range map[string]string{"--max-orphan-age": "1", "--max-age": "git:1"} {
		lab.Run(t, lab.Spec{Args: Argv("initbox init", flag, value, "echo", "ran"), Setup: protocol.Setup{NoProc: true}}).Exits(125).Prints("").Says("/proc", flag)
	}
}

func TestFreezeDuringALookCausesNoLongerPause(t *testing.T) {
	t.Parallel()
	const frozen = 4 * time.Second
	box := lab.Serve(t, lab.Spec{Args: Argv("initbox init --max-orphan-age 200ms --max-age other:1h --")})
	box.Do("sleepers 200 bystander")
	box.Until("the init is stopped while it reads /proc", func() bool {
		box.Signal(unix.SIGCONT)
		time.Sleep(time.Millisecond)
		box.Signal(unix.SIGSTOP)
		box.Until("it has stopped", func() bool { return lab.Status(box.PID())["State"][0] == 'T' })
		files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", box.PID()))
		return slices.ContainsFunc(files, func(link string) bool {
			file, _ := os.Readlink(link)
			return strings.HasSuffix(file, "/stat")
		})
	})
	time.Sleep(frozen)
	box.Signal(unix.SIGCONT)
	thawed := time.Now()
	if outlive(t, box); time.Since(thawed) > 3*frozen {
		t.Errorf("the next orphan was ended %v after the thaw", time.Since(thawed))
	}
}
