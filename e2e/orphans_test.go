package e2e

import (
	"strings"
	"testing"
	"time"

	"initbox/e2e/lab"
	"initbox/e2e/protocol"
)

func TestOldOrphanIsEndedWithItsChildren(t *testing.T) {
	bothRoles(t, func(t *testing.T, nested bool) {
		const age = 500 * time.Millisecond
		box := lab.Serve(t, lab.Spec{Args: argv("initbox init --grace 1h --max-orphan-age " + age.String() + " --"), Nested: nested, Dir: lab.Dir(t, leftovers)})
		box.Do("sleepers 2 own")
		began := time.Now()
		box.Run(shell("", leaving("./app >log 2>&1", ""))...).Exits(0)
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
	box := lab.Serve(t, lab.Spec{Args: argv("initbox init --max-orphan-age 400ms --")})
	began := time.Now()
	box.Run(shell("", "tail -f /dev/null"+detached+"& sleep 0.6; kill -0 $!")...).Exits(0)
	if box.Until("it has gone", func() bool { return box.Count(lab.Alive("tail")) == 0 }); time.Since(began) < time.Second {
		t.Errorf("it went after %v", time.Since(began))
	}
}

func TestOldOrphansAreEndedWithNoPIDFree(t *testing.T) {
	bothLimits(t, func(t *testing.T, hidden bool) {
		setup, cgroup := lab.Limited(t, 60, hidden)
		box := lab.Serve(t, lab.Spec{Args: argv("initbox init --max-orphan-age 300ms --grace 50ms --"), Setup: setup})
		box.Do("fill siblings")
		cgroup.Set("pids.max", 1)
		box.Until("only the workload is left", func() bool { return len(box.Processes()) == 1 })
		box.Await("sent SIGKILL to PID").CloseInput()
		box.Wait().Exits(0)
	})
}

func TestKeptOrphansAndHooksDaemonsAreSpared(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"kept*": script + "tail -f /dev/null; :"})
	hooks := withHooks(t, map[string]string{
		"1.sh": "tail -f /dev/null & setsid tail -f /dev/null &",
		// This one detaches itself only when the workload runs.
		"2.sh": "(until [ -e " + dir + "/go ]; do sleep 0.01; done; setsid tail -f /dev/null &) &",
	})
	box := lab.Serve(t, lab.Spec{Args: argv(hooks + "--max-orphan-age 200ms --keep kept --"), Dir: dir})
	box.Run(shell("", "./kept"+detached+"& mkdir go")...)
	box.Until("all four run", func() bool { return box.Count(lab.Alive("tail")) == 4 })
	// Once a younger orphan has been ended, the others have had their turn.
	box.Run(shell("", "sleep 1000"+detached+"&")...)
	if box.Await(" sleep, which has been an orphan"); box.Count(lab.Alive("tail")) != 4 || strings.Count(box.Stderr(), "ending") != 1 {
		t.Errorf("left: %v\n%s", box.Processes(), box.Stderr())
	}
}

func TestOrphanLimitThatCannotWorkIsRefusedBeforeTheStart(t *testing.T) {
	t.Parallel()
	lab.Run(t, lab.Spec{Args: argv("initbox init --max-orphan-age 1 echo ran"), Setup: protocol.Setup{NoProc: true}}).Exits(125).Prints("").Says("/proc")
}
