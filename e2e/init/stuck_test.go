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

const stuckWarning = "has made no progress for "

func TestStuckJobIsEndedAndCounted(t *testing.T) {
	BothRoles(t, func(t *testing.T, nested bool) {
		const limit = 500 * time.Millisecond
		site := lab.NewSite(t)
		box := lab.Serve(t, lab.Spec{
			Args: Argv("initbox init --grace 1h --origin APP --watch 10ms --listen " + site.Address + " --stuck-after " + limit.String() + " --"),
			Dir:  lab.Dir(t, jobs), Nested: nested,
		})
		box.Do("sleepers 2 idle")
		began := time.Now()
		box.Run("env", "APP=payments", "./job").Exits(143) // It returns only once the pipes have closed.
		if time.Since(began) < limit {
			t.Errorf("it went after %v", time.Since(began))
		}
		box.Await(" job from payments, which has made no progress for 500ms while PID ").Await(" actor waited for it (--stuck-after)")
		box.Await(" tail from payments, which came from a stuck job")
		box.Run(Shell("", "setsid sleep 1000 &")...).Exits(0)
		site.Await("/metrics", "initbox_stuck_ended_total 2\n")
		site.Await("/metrics", "initbox_orphans_ended_total 0\n")
		if box.Count(lab.Alive("idle")) != 2 {
			t.Errorf("left: %v", box.Processes())
		}
	})
}

func TestStuckJobOfEachKindIsEnded(t *testing.T) {
	lab.Need(t, "ssh")
	Cases(t, map[string]string{
		"a child":          "sleep 1000",
		"an orphan":        "sleep 1000 &",
		"a pipeline":       "sleep 1000 | cat &",
		"stopped":          "./stopped",
		"deaf to SIGTERM":  "./stubborn",
		"after some work":  "seq 100000; sleep 1000",
		"a Go program":     "actor sleep",
		"ssh to a silence": "ssh -F /dev/null -o ProxyCommand='sleep 1000' 127.0.0.1",
	}, func(t *testing.T, job string) {
		env := Argv("INITBOX_STUCK_AFTER=300ms INITBOX_GRACE=100ms")
		spec := lab.Spec{Args: Shell(lab.Link(t, "tini")+" --", "output=$("+job+"); echo resumed"), Env: env, Dir: lab.Dir(t, jobs)}
		lab.Run(t, spec).Exits(0).Prints("resumed\n").Says(stuckWarning)
	})
}

// Each workload starts its job, and then outlives three stuck ones that started later.
func TestWorkAndIdleHelpersAreNeverStuck(t *testing.T) {
	lab.Need(t, "bash")
	const functions = `mkfifo never; exec 9<>never; nap() { read -rt 0.05 -u 9; :; }; job() { exec 5< <(echo $BASHPID >pid; eval "$1"); }; `
	hooks := WithHooks(t, map[string]string{"1.sh": "mkfifo log; (echo $$ >pid; exec sleep 1000 >log) &"})
	Cases(t, map[string]struct{ flags, start string }{
		"it writes a little":           {start: `job 'while nap; do echo -n .; done'`},
		"it reads a little":            {start: `job 'while nap; do read -rn1 </proc/version; done'`},
		"it computes":                  {start: `job 'while nap; do for ((i = 0; i < 2000; i++)); do :; done; done'`},
		"it runs short commands":       {start: `job 'while sleep 0.05; do :; done'`},
		"its child works":              {start: `job '(while nap; do echo -n .; done >/dev/null) & wait'`},
		"it waits for a busy job":      {start: `mkfifo p; (while nap; do echo -n . >/dev/null; done >p &); job 'exec cat p'`},
		"a busy job shares its pipe":   {start: `job '( (while nap; do echo -n .; done) &); exec sleep 1000'`},
		"the workload does not read":   {start: `job 'exec yes'`},
		"it waits for a request":       {start: `coproc { echo $BASHPID >pid; exec cat; }`},
		"it holds no pipe":             {start: `(sleep 1000 >/dev/null & echo $! >pid)`},
		"the workload writes its pipe": {start: `sleep 1000 >&9 & echo $! >pid`},
		"it is kept":                   {"init --keep tail", `job 'exec tail -f /dev/null'`},
		"its holder is kept":           {"init --keep tail", `job 'tail -f /dev/null & exec sleep 1000 >&-'`},
		"it comes from a hook":         {strings.TrimSuffix(strings.TrimPrefix(hooks, "initbox "), "-- "), `exec 5<log; pgrep -x sleep >pid`},
	}, func(t *testing.T, c struct{ flags, start string }) {
		if c.flags == "" {
			c.flags = "init"
		}
		const outlive = `; for _ in 1 2 3; do output=$(exec sleep 1000); done; read -r _ _ state _ <"/proc/$(<pid)/stat"; [ "$state" != Z ] && echo alive`
		spec := lab.Spec{Args: Argv("initbox "+c.flags+" --stuck-after 600ms --grace 0 bash -c", functions+c.start+outlive), Dir: lab.Dir(t, nil)}
		if log := lab.Run(t, spec).Exits(0).Prints("alive\n").Stderr; strings.Count(log, stuckWarning) != 3 {
			t.Errorf("the log is:\n%s", log)
		}
	})
}

func TestStuckJobOfAServerBehindAShellOrAnInit(t *testing.T) {
	lab.Need(t, "tini")
	dir := lab.Dir(t, map[string]string{"kargo": "-> " + lab.Bin + "/actor"})
	Cases(t, map[string][]string{
		"a shell":                 Shell("initbox init --", "actor serve; :"),
		"tini":                    Argv("initbox init -- tini -s -- actor serve"),
		"initbox":                 Argv("initbox init -- initbox init -- actor serve"),
		"a pipeline, by a preset": Shell("initbox init --preset kargo --", dir+"/kargo serve | cat"),
	}, func(t *testing.T, args []string) {
		box := lab.Start(t, lab.Spec{Args: args, Env: Argv("INITBOX_STUCK_AFTER=200ms")})
		box.Run("sleep", "1000").Exits(143)
		box.Run(Shell("", "sleep 1000 &")...).Exits(0)
		box.CloseInput()
		if log := box.Wait().Exits(0).Stderr; strings.Count(log, stuckWarning) != 2 {
			t.Errorf("the log is:\n%s", log)
		}
	})
}

func TestRestartLeavesTheStuckJobAloneUntilTheWorkloadIsDead(t *testing.T) {
	Cases(t, map[string]string{"by default": "", "with its group": "--group", "beside an age limit": "--max-age sleep:2s --max-orphan-age 2s"}, func(t *testing.T, flags string) {
		dir := lab.Dir(t, nil)
		const server = `trap '' TERM; output=$(env --default-signal=TERM sleep 1000 &); echo released`
		spec := lab.Spec{Args: Shell("initbox init --stuck-after 200ms --on-stuck restart --grace 3s --termination-log why "+flags, server), Dir: dir}
		lab.Run(t, spec).Exits(123).Prints("").Says("stopping the workload, since PID ", "did not stop within").Never("ending PID")
		lab.Contains(t, lab.Read(t, dir+"/why"), " sleep "+stuckWarning+"200ms while PID ", " sh waited for it")
	})
}

func TestStuckJobIsActedOnWithNoPIDFree(t *testing.T) {
	Cases(t, map[string]int{"end": 0, "restart": 123}, func(t *testing.T, status int) {
		setup, cgroup := lab.Limited(t, 60, true)
		action := map[int]string{0: "end", 123: "restart"}[status]
		args := Shell("initbox init --stuck-after 1s --origin APP --on-stuck "+action, "output=$(echo ready >&2; exec sleep 1000); :")
		box := lab.Start(t, lab.Spec{Args: args, Setup: setup}).Await("ready")
		cgroup.Set("pids.max", 1)
		box.Wait().Exits(status).Says(stuckWarning)
	})
}

func TestStuckJobIsEndedDuringAStop(t *testing.T) {
	t.Parallel()
	box := Start(t, Shell("initbox init --stuck-after 200ms --", "trap 'output=$(sleep 1000); exit 3' TERM; echo ready; read _"))
	box.Signal(unix.SIGTERM)
	box.Wait().Exits(3).Says(stuckWarning)
}

func TestFrozenTimeDoesNotMakeAJobStuck(t *testing.T) {
	t.Parallel()
	const limit = 2 * time.Second
	box := Start(t, Shell("initbox init --stuck-after "+limit.String(), "output=$(echo ready >&2; exec sleep 1000); :"))
	time.Sleep(limit / 2) // A look finds the job meanwhile.
	box.Signal(unix.SIGSTOP)
	time.Sleep(limit)
	thawed := time.Now()
	box.Signal(unix.SIGCONT)
	box.Wait().Exits(0).Says(stuckWarning)
	if time.Since(thawed) < limit/4 {
		t.Errorf("the job was ended %v after the thaw", time.Since(thawed))
	}
}

func TestStuckAfterSaysOnceWhatItCannotSee(t *testing.T) {
	lab.NeedRoot(t)
	lab.Need(t, "gosu")
	withoutPtrace := protocol.Setup{DropCapabilities: []int{unix.CAP_SYS_PTRACE}}
	Cases(t, map[string]struct {
		setup           protocol.Setup
		script, warning string
	}{
		"no /proc":         {protocol.Setup{NoProc: true}, "output=$(sleep 1)", "ends nothing while /proc cannot be read"},
		"a job's counters": {withoutPtrace, "output=$(gosu 1000 sleep 1; :)", "cannot read /proc/"},
		"the workload":     {withoutPtrace, "exec gosu 1000 sh -c 'output=$(sleep 1)'", "cannot see the pipes of PID "},
	}, func(t *testing.T, c struct {
		setup           protocol.Setup
		script, warning string
	}) {
		log := lab.Run(t, lab.Spec{Args: Shell("initbox init --stuck-after 200ms", c.script), Setup: c.setup}).Exits(0).Says(c.warning).Stderr
		if strings.Count(log, "initbox:") != 1 {
			t.Errorf("the log is:\n%s", log)
		}
	})
}

func TestStuckSettingsAreCheckedBeforeTheStart(t *testing.T) {
	t.Parallel()
	Run(t, Argv("initbox init --stuck-after soon --on-stuck kill --preset argocd echo ran")).Exits(125).Prints("").
		Says("not a length of time", "use end or restart", "use one of auto, none, argocd-repo-server")
	Run(t, Argv("initbox entrypoint --exec --stuck-after 1m --preset kargo true")).Exits(125).Says("leaves no init for --stuck-after, --preset")
	Run(t, Argv("initbox entrypoint --dry-run true"), "INITBOX_STUCK_AFTER=90", "INITBOX_ON_STUCK=Restart").Exits(0).Shows("--stuck-after 90 --on-stuck Restart")
}
