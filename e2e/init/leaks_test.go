package init_test

import (
	"net/http"
	"testing"

	"initbox/e2e/internal/lab"
	. "initbox/e2e/internal/shorthand"
)

// These are the leaks that Argo CD's and Kargo's users report.
func TestRealLeaks(t *testing.T) {
	type leak struct {
		needs, script string
	}
	Cases(t, map[string]leak{
		"git over HTTP":        {"git", `git clone "$SERVER/repo.git" "$HOME/clone"`},
		"git over ssh":         {"git ssh", `git clone ssh://git@127.0.0.1:1/repo.git "$HOME/clone"`},
		"process substitution": {"bash", `bash -c 'cat <(echo x) | cat'`},
		"gpg-agent":            {"gpg-agent gpgconf", GPGHome + `gpg-agent --daemon >/dev/null 2>&1; gpgconf --kill gpg-agent`},
	}, func(t *testing.T, c leak) {
		lab.Need(t, Argv(c.needs)...)
		env := Argv("GIT_TERMINAL_PROMPT=0 HOME=" + lab.Dir(t, nil) + " SERVER=" + lab.NewServer(t, http.StatusUnauthorized).URL)

		// Whether a helper outlives its parent is a race, so it may take a few tries.
		sick, tries := lab.Serve(t, lab.Spec{Env: env}), 0
		sick.Until("zombies pile up", func() bool {
			tries++
			sick.Run(Shell("", c.script)...)
			return sick.Count(lab.Zombie) >= 3
		})
		sick.Run(Argv("initbox health --max-zombies 2")...).Exits(1).Shows("under PID 1 actor", "initbox init --")

		for _, cure := range []string{"initbox init --", "initbox entrypoint --"} {
			box := lab.Serve(t, lab.Spec{Args: Argv(cure), Env: env})
			for range tries {
				box.Run(Shell("", c.script)...)
			}
			box.Until("only the workload is left", func() bool { return len(box.Processes()) == 1 })
			box.Run(Argv("initbox health --max-zombies 0")...).Exits(0).Shows("healthy: 0 zombies")
		}

		box := lab.Serve(t, lab.Spec{Env: env})
		for range tries {
			box.Run(Shell("initbox wrap --", c.script)...).Never("initbox:")
			box.IsEmpty()
		}
	})
}
