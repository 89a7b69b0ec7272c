//go:build stress

package stress

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"

	"initbox/e2e/lab"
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
	box := lab.Serve(t, lab.Spec{Setup: setup, Args: strings.Fields("initbox init --watch 50ms --watch-failures 1 --"), Dir: lab.Dir(t, nil)})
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
