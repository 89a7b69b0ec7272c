//go:build stress

package stress

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
)

func TestNoStartLosesSIGTERM(t *testing.T) {
	for name, path := range lab.StartPaths {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path.Disturb(t, "interrupt-starts", cmp.Or(lab.Number(os.Getenv("E2E_STARTS")), 20_000))
		})
	}
}

func TestHundredWrapsAtOnceFitAPodsLimit(t *testing.T) {
	setup, _ := lab.Limited(t, 1024, true)
	box := lab.Serve(t, lab.Spec{Setup: setup, Args: strings.Fields("initbox init --watch 50ms --min-age 0 --watch-failures 1 --"), Dir: lab.Dir(t, nil)})
	// Each holds on until all are running, and then for some rounds of the watchdog.
	const script = `mkfifo gate; exec 3<>gate; : >running
		for i in $(seq 100); do initbox wrap sh -c 'echo >>running; read _ <gate; echo .' & done
		until [ "$(wc -l <running)" = 100 ]; do sleep 0.05; done; sleep 1; seq 100 >&3; wait`
	box.Run("sh", "-c", script).Exits(0).Quietly().Prints(strings.Repeat(".\n", 100))
	box.CloseInput()
	box.Wait().Exits(0).Quietly()
}

func TestConcurrentDecryptsWithASharedHomeAreAllRight(t *testing.T) {
	lab.Need(t, "gpg", "gpgconf")
	const atOnce, each, batches = 4, 5, 100
	setup, _ := lab.Limited(t, 500, false)
	home := lab.Dir(t, nil)
	lab.Must(t, os.Chmod(home, 0o700))
	box := lab.Serve(t, lab.Spec{Setup: setup, Args: strings.Fields("initbox init --"), Dir: home, Env: []string{"GNUPGHOME=" + home}})
	box.Run("sh", "-c", `gpg -q --batch --passphrase '' --quick-generate-key test future-default && echo secret | gpg -q -r test -e >file`).MustSucceed()
	// Without an agent at first, one of each batch has to start it.
	script := fmt.Sprintf(`gpgconf --kill gpg-agent; while pgrep gpg-agent >/dev/null; do sleep 0.01; done
		for i in $(seq %d); do
			for j in $(seq %d); do initbox wrap sh -c 'gpg -qd file | cat' || echo failed; done &
		done; wait`, atOnce, each)
	for range batches {
		box.Run("sh", "-c", script).Exits(0).Prints(strings.Repeat("secret\n", atOnce*each))
	}
	box.Until("one agent is left", func() bool { return box.Count(lab.Alive("gpg-agent")) == 1 })
}

// When both die, the tree may be left. But whatever happens, no process outside the tree gets a signal.
func TestKillsOfTheFrontAndTheKeeperSpareBystanders(t *testing.T) {
	rounds(t, func(t *testing.T, d dice) {
		for _, kills := range []string{"$front", "$keeper", "$front $keeper", "$keeper $front"} {
			setup, _ := lab.Limited(t, 5000, false)
			pid1 := pick(d, "", "initbox init --", lab.Which(t, "tini")+" --")
			box := lab.Serve(t, lab.Spec{Args: strings.Fields(pid1), Setup: setup, Dir: lab.Dir(t, nil)})
			wrapped := "(exec >/dev/null 2>&1; " + tree(d, 2) + "); echo $PPID >keeper; " + pick(d, "", "trap '' TERM; ") + "exec sleep 1000"
			oneDies := !strings.Contains(kills, " ")
			if !oneDies { // What is left must not go on forking.
				wrapped = strings.NewReplacer("actor hop", ":", "while :", "while false").Replace(wrapped)
			}
			between := pick(d, ":", "wait $front", fmt.Sprintf("sleep 0.00%d", d.IntN(10)), fmt.Sprintf("sleep 0.0%d", d.IntN(10)))
			// The bystanders tell of any signal. They are a sibling in the front's group, one in a session of its own, and an orphan.
			caller := `exec >/dev/null 2>&1; mkfifo keeper
				bystand() { $2 actor report "say set" sleep >$1 & until [ -s $1 ]; do :; done; }
				bystand sibling; bystand daemon setsid; (bystand orphan)
				initbox wrap --grace 30ms sh -c "$0" & front=$!; read keeper <keeper
				for victim in ` + kills + `; do kill -KILL $victim; ` + between + `; done; exit 0`
			box.Run("sh", "-c", caller, wrapped).Exits(0)
			box.Until("wrap has gone", func() bool {
				// For a moment after its exec, the keeper is named after /proc/self/exe.
				return box.Count(func(p lab.Process) bool {
					return !lab.Zombie(p) && (strings.HasPrefix(p.Name, "initbox") || p.Name == "exe")
				}) == 0
			})
			box.Run("cat", "sibling", "daemon", "orphan").Prints("set\nset\nset\n")
			living := len(box.Processes()) - box.Count(lab.Zombie)
			if pid1 != "" {
				living-- // The serving actor.
			}
			if living < 3 || oneDies && living > 3 {
				t.Errorf("after a kill of %s, and %s\n%s\nleft %v", kills, between, wrapped, box.Processes())
			}
			box.Signal(unix.SIGKILL)
			box.Wait()
		}
	})
}
