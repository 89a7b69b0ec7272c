//go:build scenarios

package scenarios

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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

// startImpatientArgoCD scales Argo CD's time limit for git as the recipe's times are scaled.
func startImpatientArgoCD(t *testing.T, c container) *argoCD {
	const argosTimeLimit = 90 * time.Second
	argo := startArgoCD(t, c.with(fmt.Sprint("ARGOCD_EXEC_TIMEOUT=", argosTimeLimit/repoServerSpeedUp)))
	argo.startSidecar(sidecarRecipe(t), pluginRecipe(t, printManifest), roomy)
	return argo
}

// hangOneFetch returns when Argo CD has killed git, and git's helper lives on. The remote is well again.
func (a *argoCD) hangOneFetch() *remote {
	remote := newRemote(a.t, oneManifest())
	remote.holdsNext.Store(true)
	go func() { _, _ = a.render(application{"first", pluginName, remote}, lab.Deadline) }() // The later ones count.
	a.server.Until("git has left an orphan", func() bool {
		return a.server.Count(func(p lab.Process) bool { return lab.Alive("git")(p) && p.Parent == a.server.PID() }) == 1
	})
	return remote
}

func TestRepoServersHungFetch(t *testing.T) {
	withoutInitbox(t, "it blocks the repository, and the probe passes", func(t *testing.T, c container) {
		argo := startImpatientArgoCD(t, c)
		remote := argo.hangOneFetch()
		twiceTheCure := 2 * repoServerRecipe(t).age(t, "INITBOX_MAX_ORPHAN_AGE")
		if _, err := argo.render(application{"later", pluginName, remote}, twiceTheCure); !errors.Is(err, context.DeadlineExceeded) || !argo.passesLivenessProbe() {
			t.Errorf("a later render gives %v, and the probe %v", err, argo.passesLivenessProbe())
		}
	})
	t.Run("the recipe ends it, and spares the server's gpg-agent", func(t *testing.T) {
		argo := startImpatientArgoCD(t, repoServerRecipe(t))
		remote := argo.hangOneFetch()
		argo.expect(application{"later", pluginName, remote}, 1)
		argo.server.Await(" git, which has been an orphan")
		// The agent is the older orphan, so it has had its turn.
		if argo.server.Count(lab.Alive("gpg-agent")) != 1 {
			t.Errorf("left: %v", argo.server.Processes())
		}
	})
}

func TestRepoServersBlockingOrphan(t *testing.T) {
	const minAge, warning, metric = 2 * time.Second, "blocking orphan", "initbox_blocking_orphans"
	argo := startImpatientArgoCD(t, repoServerRecipe(t).without("INITBOX_MAX_ORPHAN_AGE").with(fmt.Sprint("INITBOX_MIN_AGE=", minAge)))
	site, healthy := lab.SiteAt(t, "127.0.0.1:18100"), newRemote(t, oneManifest())
	for n := range 5 {
		argo.expect(application{fmt.Sprint("app", n), pluginName, healthy}, 1)
	}
	// By then all that the renders have left is old enough to be named, and so is the server's gpg-agent.
	allIsOld := time.Now().Add(minAge + time.Second)
	argo.server.Until("a check has seen what the renders left", func() bool {
		return site.Metrics()["initbox_check_timestamp_seconds"] > float64(allIsOld.Unix())
	})
	if count, served := site.Metrics()[metric]; !served || count != 0 || strings.Contains(argo.server.Stderr(), warning) {
		t.Fatalf("after healthy renders %s is %v (served: %v), and the log is:\n%s", metric, count, served, argo.server.Stderr())
	}

	hung := argo.hangOneFetch()
	// The kernel calls "git remote-http" git. The log gives the PID that it has inside the container.
	processes := argo.server.Processes()
	orphan := processes[slices.IndexFunc(processes, lab.Alive("git"))]
	pids := strings.Fields(lab.Status(orphan.PID)["NSpid"])
	argo.server.Await(fmt.Sprintf("%s: PID %s git, ", warning, pids[len(pids)-1])).Await("--max-orphan-age")
	argo.server.Until("the orphan is counted", func() bool { return site.Metrics()[metric] > 0 })

	close(hung.release)
	argo.expect(application{"later", pluginName, hung}, 1)
	argo.server.Until("the orphan is no longer counted", func() bool { return site.Metrics()[metric] == 0 })
}
