package init_test

import (
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
)

// jobs hang. The child of "job" holds the caller's pipes, as the ssh of a git does.
var jobs = map[string]string{
	"job*":      Script + "tail -f /dev/null & wait",
	"stopped*":  Script + "kill -STOP $$",
	"stubborn*": Script + "trap '' TERM; tail -f /dev/null & wait",
}

func TestOldProcessIsEndedWithItsChildrenAndCounted(t *testing.T) {
	BothRoles(t, func(t *testing.T, nested bool) {
		const age = 500 * time.Millisecond
		site := lab.NewSite(t)
		box := lab.Serve(t, lab.Spec{
			Args: Argv("initbox init --grace 1h --watch 10ms --listen " + site.Address + " --max-age other:1h --max-age job:" + age.String() + " --"),
			Dir:  lab.Dir(t, jobs), Nested: nested,
		})
		box.Do("sleepers 2 own")
		began := time.Now()
		box.Run("./job").Exits(143) // It returns only once the pipes have closed.
		if time.Since(began) < age || box.Count(lab.Alive("own")) != 2 {
			t.Errorf("after %v: %v", time.Since(began), box.Processes())
		}
		box.Await(" job, which has run for over 500ms (--max-age)").Await(" tail, which came from a job that ran for over 500ms")
		site.Await("/metrics", "initbox_max_age_ended_total 2\n")
		site.Await("/metrics", "initbox_orphans_ended_total 0\n")
	})
}

func TestMaxAgeReachesEveryPlaceInTheTree(t *testing.T) {
	type place struct {
		flags, script string
		setup         protocol.Setup
	}
	Cases(t, map[string]place{
		"a grandchild":            {script: "sh -c './job; :'; :"},
		"an orphan":               {script: "setsid ./job &"},
		"an orphan that is kept":  {flags: "--keep job --max-orphan-age 10ms", script: "exec setsid -f ./job"},
		"below a wrap":            {script: "initbox wrap ./job"},
		"stopped":                 {script: "./stopped"},
		"deaf to SIGTERM":         {script: "./stubborn"},
		"where there is no pidfd": {script: "./job", setup: protocol.Setup{DenyCalls: []uint32{unix.SYS_PIDFD_OPEN}}},
	}, func(t *testing.T, c place) {
		box := lab.Serve(t, lab.Spec{
			Args: Argv("initbox init --grace 200ms " + c.flags + " --"), Env: []string{"INITBOX_MAX_AGE=job:300ms,stopped:300ms, /bin/stubborn:0.3"},
			Dir: lab.Dir(t, jobs), Setup: c.setup,
		})
		box.Run(Shell("", c.script)...)
		box.Await("which has run for over 300ms")
		box.Until("only the workload is left", func() bool { return len(box.Processes()) == 1 })
	})
}

func TestAgeCountsFromWhenItTookTheName(t *testing.T) {
	t.Parallel()
	box := lab.Serve(t, lab.Spec{Args: Argv("initbox init --max-age tail:400ms --")})
	began := time.Now()
	box.Run(Shell("", "sleep 0.6; exec tail -f /dev/null")...).Exits(143)
	if time.Since(began) < time.Second {
		t.Errorf("it went after %v", time.Since(began))
	}
}

func TestMaxAgeNeverEndsTheWorkload(t *testing.T) {
	lab.Need(t, "tini", "dumb-init")
	hooks := WithHooks(t, map[string]string{"1.sh": "setsid tail -f /dev/null & sleep 0.05"})
	afterHelper := lab.Dir(t, map[string]string{"start*": Script + `tail -f /dev/null & sleep 0.05; exec "$@"`}) + "/start"
	Cases(t, map[string]string{
		"behind an init with an older child": "initbox init -- " + afterHelper + " tini -s --",
		"in the group of the inner init":     "initbox init -- dumb-init -c",
		"beside a daemon without the mark":   "initbox entrypoint -- " + hooks + "--ulimit locks=1024 --grace 1 --",
		"by itself":                          "initbox init --",
		"under the name of tini":             lab.Link(t, "tini") + " --",
		"behind another init":                "initbox init -- " + lab.Which(t, "tini") + " -s --",
		"behind another initbox":             "initbox entrypoint -- " + hooks + "--grace 1 --",
	}, func(t *testing.T, command string) {
		box := lab.Serve(t, lab.Spec{Args: Argv(command), Env: Argv("INITBOX_MAX_AGE=actor:100ms")})
		box.Run("actor", "sleep").Exits(143)
		box.Run(Shell("", "actor sleep &")...) // An orphan of the inner init is no workload.
		box.Run("true").Exits(0)
		box.Until("two endings are logged", func() bool { return strings.Count(box.Stderr(), "ending PID") == 2 })
	})
}

func TestMaxAgeSparesKeptChildren(t *testing.T) {
	t.Parallel()
	box := lab.Serve(t, lab.Spec{Args: Argv("initbox init --max-age job:300ms --keep tail --grace 0 --"), Dir: lab.Dir(t, jobs)})
	box.Run(Shell("", "./job"+Detached)...)
	box.Run(Shell("", "./job"+Detached)...)
	if box.Count(lab.Alive("tail")) != 2 {
		t.Errorf("left: %v\n%s", box.Processes(), box.Stderr())
	}
}

func TestMaxAgeWorksWithNoPIDFree(t *testing.T) {
	BothLimits(t, func(t *testing.T, hidden bool) {
		setup, cgroup := lab.Limited(t, 60, hidden)
		box := lab.Serve(t, lab.Spec{Args: Argv("initbox init --max-age git:1s --grace 50ms --"), Setup: setup})
		box.Do("sleepers 20 git")
		cgroup.Set("pids.max", 1)
		box.Until("all are dead", func() bool { return box.Count(lab.Zombie) == 20 })
		box.CloseInput()
		if result := box.Wait().Exits(0).Says("sent SIGKILL to PID"); strings.Count(result.Stderr, " git, which has run") != 20 {
			t.Errorf("the log is:\n%s", result.Stderr)
		}
	})
}

func TestMaxAgeEndsWhatHoldsUpAStop(t *testing.T) {
	t.Parallel()
	box := Start(t, Shell("initbox init --max-age tail:500ms --", "trap 'tail -f /dev/null; exit 3' TERM; echo ready; sleep 1000 & wait"))
	box.Signal(unix.SIGTERM)
	box.Wait().Exits(3).Says(" tail, which has run")
}

func TestMaxAgeSaysWhomItMayNotEnd(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	lab.Need(t, "gosu")
	spec := lab.Spec{Args: Shell("initbox init --max-age tail:100ms --", "gosu 1000 tail -f /dev/null; :"), Setup: protocol.Setup{DropCapabilities: []int{unix.CAP_KILL}}}
	lab.Start(t, spec).Await("tail for --max-age: it belongs to another user")
}

func TestMaxAgeIsCheckedBeforeTheStart(t *testing.T) {
	t.Parallel()
	Run(t, Argv("initbox init --max-age 10m --max-age git:soon echo ran")).Exits(125).Prints("").Says("NAME:D", `"soon" is not a length of time`)
	Run(t, Argv("initbox entrypoint --dry-run true"), "INITBOX_MAX_AGE=git:10m,ssh:1h").Exits(0).Shows("--max-age git:10m --max-age ssh:1h")
}
