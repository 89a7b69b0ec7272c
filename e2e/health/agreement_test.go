package health_test

import (
	"testing"

	"initbox/e2e/internal/lab"
	. "initbox/e2e/internal/shorthand"
)

// This file tests that the checks see the workload and the hooks' daemons as the init does.

func TestDaemonIsNotTakenForTheWorkloadOfASingleChildInit(t *testing.T) {
	t.Parallel()
	site := lab.NewSite(t)
	env := Argv("INITBOX_WATCH=50ms INITBOX_MIN_AGE=0 INITBOX_LISTEN=" + site.Address)
	box := lab.Serve(t, lab.Spec{Args: Argv(lab.Link(t, "dumb-init") + " -c"), Env: env})
	box.Run(Shell("", "for i in 1 2 3 4 5; do sleep 1000"+Detached+"& done")...)
	site.Await("/metrics", "initbox_leftover_tasks 5\n")
	box.Run(Shell("", "setsid tail -f /dev/null"+Detached+"&")...)
	site.Await("/metrics", "initbox_leftover_tasks 6\n")
	box.Run(Argv("initbox health --max-pids 5")...).Shows("they are orphans") // A probe has to guess.
}

func TestAdviceNamesNoFlagThatSparesAHooksDaemons(t *testing.T) {
	t.Parallel()
	hook := "(until [ -e go ]; do sleep 0.01; done; for i in $(seq 30); do setsid tail -f /dev/null & done) &"
	box := lab.Serve(t, lab.Spec{Args: Argv(WithHooks(t, map[string]string{"1.sh": hook}) + "--"), Dir: lab.Dir(t, nil)})
	box.Run("mkdir", "go")
	box.Until("the daemons run", func() bool { return box.Count(lab.Alive("tail")) == 30 })
	box.Run(Argv("initbox health --max-pids 20")...).Exits(1).Shows("tail", "hook's daemon").Never("--max-orphan-age", "--max-age")
}
