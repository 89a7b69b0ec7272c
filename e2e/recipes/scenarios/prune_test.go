//go:build scenarios

package scenarios

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"initbox/e2e/internal/engine"
	"initbox/e2e/internal/lab"
)

// within is lab.Eventually for an event that may take longer.
func within(t *testing.T, patience time.Duration, what string, condition func() bool) {
	t.Helper()
	for began := time.Now(); time.Since(began) < patience && !condition(); {
		time.Sleep(100 * time.Millisecond)
	}
	lab.Eventually(t, what, condition)
}

// With E2E_REAL_TIMES set, each case takes about five minutes, and none has a variable that its name does not ask for.
func TestHungFetch(t *testing.T) {
	s := usualSpeedUp
	if os.Getenv("E2E_REAL_TIMES") != "" {
		s = 1
	}
	timeToCure := s.of(execTimeout + stuckAfter*5/4 + serverGrace)
	// hang returns when one fetch hangs. The remote is well again by then.
	hang := func(t *testing.T, server container, sidecar *container, period time.Duration) *cluster {
		c := startCluster(t, server.scaled(s), sidecar, s.of(callTimeout), period)
		c.remote.holdsNext.Store(true)
		c.release()
		c.server.Until("the fetch hangs", func() bool { return !c.remote.holdsNext.Load() })
		return c
	}
	t.Run("under tini syncs stall, and the probe passes", func(t *testing.T) {
		c := hang(t, underTini(t), new(underTini(t)), s.of(resync))
		time.Sleep(timeToCure + s.of(resync)) // No event says that nothing will happen.
		if c.synced() != 0 || !c.passesLivenessProbe() || c.server.Count(c.isOrphanGit) != 1 {
			t.Errorf("%d Applications are synced, beside %v", c.synced(), c.server.Processes())
		}
		c.expectNoDamage()
	})
	t.Run("ending the orphan prunes", func(t *testing.T) {
		// There is no resync, since a call that is still alive when the orphan ends may mend the cache by luck.
		c := hang(t, repoServerRecipe(t).with("INITBOX_ON_STUCK=end"), new(sidecarRecipe(t)), time.Hour)
		within(t, timeToCure, "the orphan is ended", func() bool { return strings.Contains(c.server.Stderr(), "ending PID") })
		time.Sleep(s.of(callTimeout)) // The expired calls run, and tell nobody.
		c.refresh()
		c.awaitPrune()
	})
	t.Run("under the preset the server restarts, and syncs resume", func(t *testing.T) {
		c := hang(t, repoServerRecipe(t), new(sidecarRecipe(t)), s.of(resync))
		began := time.Now()
		within(t, timeToCure, "the server is stopped", c.server.Ended)
		c.server.Wait().Exits(123).Says("stopping the workload, since PID ", " git has made no progress").Never("ending PID")
		t.Logf("the server had stopped %v after the fetch began", time.Since(began).Round(time.Second))
		c.startServer(repoServerRecipe(t).scaled(s))
		within(t, s.of(resync), "syncs resume", c.isSynced)
		t.Logf("all were synced after %v", time.Since(began).Round(time.Second))
		c.expectNoDamage()
	})
	t.Run("without plugins nothing restarts", func(t *testing.T) {
		c := hang(t, repoServerRecipe(t), nil, s.of(resync))
		began := time.Now()
		within(t, timeToCure+s.of(resync), "syncs resume", c.isSynced)
		t.Logf("all were synced after %v", time.Since(began).Round(time.Second))
		c.server.Await(" git, which has made no progress")
		if c.server.Ended() || c.server.Count(lab.Alive("gpg-agent")) != 1 {
			t.Errorf("left: %v", c.server.Processes())
		}
		c.expectNoDamage()
	})
}

func TestPodThatStartsBeforeItsPlugin(t *testing.T) {
	const period = 2 * time.Second
	// replacePod starts the new pod's repo-server, but not yet its sidecar.
	replacePod := func(t *testing.T, server, sidecar container) *cluster {
		c := startCluster(t, server, &sidecar, callTimeout, period)
		c.podIsReady.Store(false)
		for _, old := range []*lab.Box{c.server, c.sidecar} {
			old.Signal(syscall.SIGKILL)
			old.Wait()
		}
		lab.Must(t, os.Remove(c.dir+"/plugins/"+pluginName+".sock"))
		c.startServer(server)
		return c
	}
	t.Run("under tini it prunes", func(t *testing.T) {
		c := replacePod(t, underTini(t), underTini(t))
		c.podIsReady.Store(true)
		c.release()
		c.awaitPrune()
	})
	t.Run("under the recipe it is not ready until the plugin is", func(t *testing.T) {
		c := replacePod(t, repoServerRecipe(t), sidecarRecipe(t))
		probe := strings.Join(engine.Words(shippedSidecar(t), "startupProbe/exec/command"), " ")
		probe = strings.Replace(probe, "/home/argocd/cmp-server/plugins/", "/run/plugins/", 1)
		runProbe := func() bool {
			box, _ := c.start(argoUser, roomy, container{}, strings.Fields(probe), nil)
			c.podIsReady.Store(box.Wait().Status == 0)
			return c.podIsReady.Load()
		}
		for range 3 {
			runProbe()
			c.release()
			time.Sleep(period)
		}
		c.startSidecar(sidecarRecipe(t), fillsIn(t), roomy)
		lab.Eventually(t, "the probe passes", runProbe)
		c.refresh()
		lab.Eventually(t, "syncs resume", c.isSynced)
		c.expectNoDamage()
	})
}

func TestPodThatStopsDuringAFetch(t *testing.T) {
	const stopDelay = time.Second
	// stop lets the fetch go on when the stop has outlasted any delay. The calls have no time limit that a test could reach.
	stop := func(t *testing.T, server, sidecar container) *cluster {
		c := startCluster(t, server, &sidecar, time.Hour, usualSpeedUp.of(resync))
		c.remote.holdsNext.Store(true)
		c.release()
		c.server.Until("the fetch has begun", func() bool { return !c.remote.holdsNext.Load() })
		c.server.Signal(syscall.SIGTERM)
		c.sidecar.Signal(syscall.SIGTERM)
		time.Sleep(3 * stopDelay)
		close(c.remote.release)
		c.server.Wait().Exits(0)
		// A sync makes calls of its own, which the next pod answers. That pod's plugin is there in time.
		if !c.hasPlugin() {
			c.startSidecar(sidecar, fillsIn(t), roomy)
		}
		c.startServer(server)
		return c
	}
	t.Run("under tini it prunes", func(t *testing.T) { stop(t, underTini(t), underTini(t)).awaitPrune() })
	t.Run("and so it does after a delay that is shorter than the call", func(t *testing.T) {
		stop(t, repoServerRecipe(t), sidecarRecipe(t).with(fmt.Sprint("INITBOX_STOP_DELAY=", stopDelay))).awaitPrune()
	})
	recipe := sidecarRecipe(t)
	behindShell := container{slices.Concat(recipe.init, []string{"sh", "-c", `"$@"; :`, "sh"}), recipe.env}.with("INITBOX_PRESET=argocd-cmp-server")
	for name, sidecar := range map[string]container{"under the presets nothing is pruned": recipe, "nor behind a shell": behindShell} {
		t.Run(name, func(t *testing.T) {
			c := stop(t, repoServerRecipe(t), sidecar)
			lab.Eventually(t, "syncs resume", c.isSynced)
			c.expectNoDamage()
		})
	}
}
