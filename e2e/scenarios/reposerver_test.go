//go:build scenarios

package scenarios

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"initbox/e2e/lab"
)

func TestRepoServersZombiesFromFailedClones(t *testing.T) {
	showsZombies(t, repoServerRecipe, func(t *testing.T, c container) *lab.Box {
		argo := startArgoCD(t, c)
		for n := range 5 {
			name := fmt.Sprint("app", n)
			argo.expectFailure(application{name: name, remote: refusing(name)}, "Connection refused")
		}
		return argo.server
	})
}

func TestRepoServersHungFetch(t *testing.T) {
	const argosTimeLimit = 90 * time.Second
	// hangOneFetch returns when Argo CD has killed git, and git's helper lives on. The remote is well again.
	hangOneFetch := func(t *testing.T, c container) (*argoCD, *remote) {
		argo := startArgoCD(t, c.with(fmt.Sprint("ARGOCD_EXEC_TIMEOUT=", argosTimeLimit/repoServerSpeedUp)))
		argo.startSidecar(sidecarRecipe(t), pluginRecipe(t, printManifest), roomy)
		remote := newRemote(t, oneManifest())
		remote.holdsNext.Store(true)
		go func() { _, _ = argo.render(application{"first", pluginName, remote}, lab.Deadline) }() // The later ones count.
		argo.server.Until("git has left an orphan", func() bool {
			return argo.server.Count(func(p lab.Process) bool { return lab.Alive("git")(p) && p.Parent == argo.server.PID() }) == 1
		})
		return argo, remote
	}
	t.Run("under tini it blocks the repository, and the probe passes", func(t *testing.T) {
		argo, remote := hangOneFetch(t, underTini(t))
		twiceTheCure := 2 * repoServerRecipe(t).age(t, "INITBOX_MAX_ORPHAN_AGE")
		if _, err := argo.render(application{"later", pluginName, remote}, twiceTheCure); !errors.Is(err, context.DeadlineExceeded) || !argo.passesLivenessProbe() {
			t.Errorf("a later render gives %v, and the probe %v", err, argo.passesLivenessProbe())
		}
	})
	t.Run("the recipe ends it, and spares the server's gpg-agent", func(t *testing.T) {
		argo, remote := hangOneFetch(t, repoServerRecipe(t))
		argo.expect(application{"later", pluginName, remote}, 1)
		argo.server.Await(" git, which has been an orphan")
		// The agent is the older orphan, so it has had its turn.
		if argo.server.Count(lab.Alive("gpg-agent")) != 1 {
			t.Errorf("left: %v", argo.server.Processes())
		}
	})
}
