package e2e

import (
	"net/http"
	"testing"

	"initbox/e2e/lab"
)

// gpgHome is short, as the path of the agent's socket has to be.
const gpgHome = `export GNUPGHOME=$(mktemp -d "$HOME/g.XXX"); `

// These are the leaks that Argo CD's and Kargo's users report.
func TestRealLeaks(t *testing.T) {
	type leak struct {
		needs, script string
	}
	cases(t, map[string]leak{
		"git over HTTP":        {"git", `git clone "$SERVER/repo.git" "$HOME/clone"`},
		"git over ssh":         {"git ssh", `git clone ssh://git@127.0.0.1:1/repo.git "$HOME/clone"`},
		"process substitution": {"bash", `bash -c 'cat <(echo x) | cat'`},
		"gpg-agent":            {"gpg-agent gpgconf", gpgHome + `gpg-agent --daemon >/dev/null 2>&1; gpgconf --kill gpg-agent`},
	}, func(t *testing.T, c leak) {
		lab.Need(t, argv(c.needs)...)
		env := argv("GIT_TERMINAL_PROMPT=0 HOME=" + lab.Dir(t, nil) + " SERVER=" + lab.NewServer(t, http.StatusUnauthorized).URL)

		// Whether a helper outlives its parent is a race, so it may take a few tries.
		sick, tries := lab.Serve(t, lab.Spec{Env: env}), 0
		sick.Until("zombies pile up", func() bool {
			tries++
			sick.Run(shell("", c.script)...)
			return sick.Count(lab.Zombie) >= 3
		})
		sick.Run(argv("initbox health --max-zombies 2")...).Exits(1).Shows("under PID 1 actor", "initbox init --")

		for _, cure := range []string{"initbox init --", "initbox entrypoint --"} {
			box := lab.Serve(t, lab.Spec{Args: argv(cure), Env: env})
			for range tries {
				box.Run(shell("", c.script)...)
			}
			box.Until("only the workload is left", func() bool { return len(box.Processes()) == 1 })
			box.Run(argv("initbox health --max-zombies 0")...).Exits(0).Shows("healthy: 0 zombies")
		}

		box := lab.Serve(t, lab.Spec{Env: env})
		for range tries {
			box.Run(shell("initbox wrap --", c.script)...).Never("initbox:")
			box.IsEmpty()
		}
	})
}
