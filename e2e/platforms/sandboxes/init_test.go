//go:build sandboxes

package sandboxes

import (
	"syscall"
	"testing"
)

func TestInitForwardsSignals(t *testing.T) {
	each(t, all, func(t *testing.T, s sandbox) {
		c := s.start(t, command{args: argv("initbox init -- actor report", "exit-on 15 7", "say ready", "sleep")})
		c.Await("ready")
		c.signal(syscall.SIGHUP)
		c.Await("got 1.")
		c.signal(syscall.SIGUSR1)
		c.Await("got 10.")
		c.signal(syscall.SIGTERM)
		c.Wait().Exits(7).Quietly()
	})
}

func TestInitReapsAndReturnsTheStatus(t *testing.T) {
	each(t, all, func(t *testing.T, s sandbox) {
		// A zombie keeps its place in /proc, so the loop ends only when the init has reaped each orphan.
		const orphans = `for pid in $(for i in 1 2 3 4 5; do true & echo $!; done; exec true); do
			while [ -e /proc/$pid ]; do sleep 0.01; done
		done; exit 3`
		s.run(t, command{args: shell("initbox init --", orphans)}).Exits(3).Quietly()
		s.run(t, command{args: shell("initbox init --", "kill -KILL $$")}).Exits(128 + 9)
	})
}

func TestInitEndsTheLeftovers(t *testing.T) {
	each(t, all, func(t *testing.T, s sandbox) {
		const leaves = `mkfifo started; actor report 'exit-on 15 0' 'say ready' sleep >started & read _ <started`
		s.run(t, command{args: shell("initbox init --verbose --grace 1h --", leaves)}).Exits(0).Says("sent SIGTERM to", "actor")
	})
}

func TestStuckJobIsEndedAndWorkIsNot(t *testing.T) {
	each(t, all, func(t *testing.T, s sandbox) {
		const script = `output=$(dd if=/dev/zero of=/dev/null bs=1 & sleep 3; kill $!; echo worked); echo $output; output=$(sleep 1000); echo resumed`
		s.run(t, command{args: shell("initbox init --stuck-after 500ms --", script)}).Exits(0).Prints("worked\nresumed\n")
	})
}
