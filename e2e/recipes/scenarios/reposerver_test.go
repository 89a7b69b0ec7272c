//go:build scenarios

package scenarios

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"initbox/e2e/internal/lab"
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

// isOrphanGit matches the helper of a git that Argo CD has killed. The kernel calls "git remote-http" git.
func (a *argoCD) isOrphanGit(p lab.Process) bool {
	return lab.Alive("git")(p) && p.Parent == a.server.PID()
}

// hangOneFetch returns when Argo CD has killed git, and git's helper lives on. The remote is well again.
func (a *argoCD) hangOneFetch() *remote {
	remote := newRemote(a.t, oneManifest())
	remote.holdsNext.Store(true)
	go func() { _, _ = a.render(application{"first", pluginName, remote}) }() // The later ones count.
	a.server.Until("git has left an orphan", func() bool { return a.server.Count(a.isOrphanGit) == 1 })
	return remote
}

func TestRepoServersBlockingOrphan(t *testing.T) {
	const minAge, warning, metric = 2 * time.Second, "blocking orphan", "initbox_blocking_orphans"
	argo := startArgoCD(t, repoServerRecipe(t).scaled(usualSpeedUp).with("INITBOX_STUCK_AFTER=off", "INITBOX_WATCH=500ms", fmt.Sprint("INITBOX_MIN_AGE=", minAge)))
	argo.startSidecar(sidecarRecipe(t), pluginRecipe(t, printManifest), roomy)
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
	// The log gives the PID that the orphan has inside the container.
	processes := argo.server.Processes()
	orphan := processes[slices.IndexFunc(processes, argo.isOrphanGit)]
	pids := strings.Fields(lab.Status(orphan.PID)["NSpid"])
	argo.server.Await(fmt.Sprintf("%s: PID %s git, ", warning, pids[len(pids)-1])).Await("--stuck-after")
	argo.server.Until("the orphan is counted", func() bool { return site.Metrics()[metric] > 0 })

	close(hung.release)
	argo.expect(application{"later", pluginName, hung}, 1)
	argo.server.Until("the orphan is no longer counted", func() bool { return site.Metrics()[metric] == 0 })
}
