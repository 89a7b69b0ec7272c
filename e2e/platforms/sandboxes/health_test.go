//go:build sandboxes

package sandboxes

import "testing"

func TestHealthNamesWhoLeavesZombies(t *testing.T) {
	each(t, all, func(t *testing.T, s sandbox) {
		const health = "initbox health --max-zombies 3"
		s.run(t, command{args: shell("initbox init --", health)}).Exits(0).Shows("healthy").Never("unhealthy")
		s.run(t, command{args: shell("initbox init --", "actor 'zombies 5' 'say ready' sleep | { read _; "+health+"; kill -TERM 1; }")}).
			Shows("unhealthy", "5 zombies", "actor, which is alive")
	})
}

// gVisor's ptrace platform takes tasks on the host for each process, and crashes when it gets none.
func TestDefaultHealthSparesGVisorNearTheHostsPIDLimit(t *testing.T) {
	each(t, gVisors, func(t *testing.T, s sandbox) {
		// The first check leaves the sandbox with the tasks that it needs to run one.
		c := s.start(t, command{args: shell("", "initbox health --min-free-pids off >/dev/null; echo ready; read _; initbox health && echo survived")})
		c.Await("ready")
		const fewerThanATrial = 16
		c.pids.Set("pids.max", c.pids.Tasks()+fewerThanATrial)
		c.Type("\n")
		c.Wait().Exits(0).Shows("a trial can crash", "survived")
	})
}

func TestRefusedTrialIsSaid(t *testing.T) {
	each(t, emulators, func(t *testing.T, s sandbox) {
		s.run(t, command{args: argv("initbox init -- initbox health")}).Exits(0).Shows("cannot see whether a hidden limit leaves PIDs free", "the trial was refused")
	})
}
