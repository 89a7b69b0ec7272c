//go:build scenarios

package scenarios

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"initbox/e2e/internal/lab"
)

// shortLimit stands for each time limit, of Argo CD and of initbox, in a scenario of work that takes workTime.
const shortLimit = workTime / 4

// finishes checks that some slow work finishes under tini and under a preset, and that an age limit would cut it short.
func finishes(t *testing.T, recipe container, ageLimit string, work func(*testing.T, container) (finished bool, log string)) {
	for name, c := range map[string]container{
		"under tini it finishes":       underTini(t),
		"under the preset it finishes": recipe.with(fmt.Sprint("INITBOX_STUCK_AFTER=", shortLimit)),
	} {
		t.Run(name, func(t *testing.T) {
			if finished, log := work(t, c); !finished || strings.Contains(log, "initbox:") {
				t.Errorf("finished: %v; the log is:\n%s", finished, log)
			}
		})
	}
	t.Run("an age limit cuts it short", func(t *testing.T) {
		if finished, log := work(t, recipe.with(fmt.Sprint(ageLimit, shortLimit))); finished || !strings.Contains(log, "ending PID") {
			t.Errorf("finished: %v; the log is:\n%s", finished, log)
		}
	})
}

const orphanAge = "INITBOX_MAX_ORPHAN_AGE="

// plainManifest is a repository that needs no plugin.
func plainManifest() map[string]string { return map[string]string{"app.yaml": oneManifest()["source"]} }

// outliveGit renders with a git that Argo CD kills, and returns when git's orphan has gone.
func (a *argoCD) outliveGit(app application) {
	_, err := a.render(app)
	a.t.Logf("the render whose git was killed: %v", err)
	a.server.Until("git's orphan has gone", func() bool { return a.server.Count(lab.Alive("git")) == 0 })
}

func TestGitsOwnGC(t *testing.T) {
	finishes(t, repoServerRecipe(t), orphanAge, func(t *testing.T, c container) (bool, string) {
		// The second pack calls for a gc. The hook takes the processor time that a large repository would.
		config := lab.Dir(t, map[string]string{"pre-auto-gc*": fmt.Sprintf("#!/bin/sh\ntimeout %.0f sh -c 'while :; do :; done'\nexit 0\n", workTime.Seconds())})
		lab.Must(t, os.WriteFile(config+"/config", []byte("[core]\nhooksPath="+config+"\n[fetch]\nunpackLimit=1\n[gc]\nautoPackLimit=1\n"), 0o644))
		argo := startArgoCD(t, c.with("GIT_CONFIG_SYSTEM="+config+"/config", fmt.Sprint("ARGOCD_EXEC_TIMEOUT=", shortLimit)))
		app := application{name: "app", remote: newRemote(t, plainManifest())}
		argo.expect(app, 1)
		app.push(ballast())
		argo.outliveGit(app)
		return len(argo.packs()) == 1, argo.server.Stderr()
	})
}

func (a *argoCD) packs() []string {
	var all []string
	for _, clones := range []string{"/tmp/*", "/tmp/*/*"} {
		found, err := filepath.Glob(a.dir + clones + "/.git/objects/pack/*.pack")
		lab.Must(a.t, err)
		all = append(all, found...)
	}
	return all
}

func TestSlowFetch(t *testing.T) {
	finishes(t, repoServerRecipe(t), orphanAge, func(t *testing.T, c container) (bool, string) {
		argo := startArgoCD(t, c.with(fmt.Sprint("ARGOCD_EXEC_TIMEOUT=", shortLimit)))
		// git stores each object as it comes, the commit first. So a fetch that is cut short leaves a commit without its files.
		files := plainManifest()
		maps.Copy(files, map[string]string{"a": ballast()["ballast"][:ballastSize/4], "b": ballast()["ballast"]})
		app := application{name: "app", remote: newRemote(t, files)}
		app.isSlow.Store(true)
		argo.outliveGit(app)
		manifests, err := argo.render(app)
		return manifests == 1 && err == nil, argo.server.Stderr()
	})
}

func TestSSHMasterInMidSession(t *testing.T) {
	finishes(t, repoServerRecipe(t), orphanAge, func(t *testing.T, c container) (bool, string) {
		argo := startArgoCD(t, c)
		lab.Must(t, os.Mkdir(argo.dir+"/home/.ssh", 0o755))
		lab.Must(t, os.WriteFile(argo.dir+"/home/.ssh/config", []byte(
			"ControlMaster auto\nControlPath /run/tmp/master\nControlPersist 1h\nStrictHostKeyChecking no\nUserKnownHostsFile /dev/null\n"), 0o644))
		app := application{name: "app", remote: newRemote(t, plainManifest())}
		connections := app.moveToSSH()
		argo.expect(app, 1)
		app.push(ballast())
		app.isSlow.Store(true)
		manifests, err := argo.render(app)
		time.Sleep(2 * shortLimit) // The master is idle now.
		return manifests == 1 && err == nil && connections.Load() == 1 && argo.server.Count(lab.Alive("ssh")) == 1, argo.server.Stderr()
	})
}

func TestDaemonOfAPostStartHook(t *testing.T) {
	finishes(t, repoServerRecipe(t), orphanAge, func(t *testing.T, c container) (bool, string) {
		argo := startArgoCD(t, c)
		// A runtime starts the hook from outside, in the container's namespaces.
		lab.Host(t, lab.Which(t, "nsenter"), "--pid", "--mount", fmt.Sprint("--target=", argo.server.PID()), fmt.Sprint("--setuid=", argoUser), fmt.Sprint("--setgid=", argoUser),
			"sh", "-c", "setsid sleep 1000 </dev/null >/dev/null 2>&1 &").MustSucceed()
		app := application{name: "app", remote: newRemote(t, plainManifest())}
		app.push(ballast())
		app.isSlow.Store(true)
		argo.expect(app, 1)
		return argo.server.Count(lab.Alive("sleep")) == 1, argo.server.Stderr()
	})
}

func TestKargosSlowClone(t *testing.T) {
	finishes(t, kargoRecipe(t), "INITBOX_MAX_AGE=git:", func(t *testing.T, c container) (bool, string) {
		k, slow := startKargo(t, c), newRemote(t, ballast())
		slow.isSlow.Store(true)
		k.subscribe("slow", slow.url)
		hasCommit := k.shows("slow", slow.commit)
		k.controller.Until("the clone has ended", func() bool { return hasCommit() || strings.Contains(k.controller.Stderr(), "ending PID") })
		return hasCommit(), k.controller.Stderr()
	})
}
