//go:build scenarios

package scenarios

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"initbox/e2e/engine"
	"initbox/e2e/lab"
)

// discoveredPlugin claims the repository of oneManifest, without being named.
func discoveredPlugin(t *testing.T) plugin {
	p := pluginRecipe(t, printManifest)
	p["discover"] = engine.Object{"fileName": "source"}
	return p
}

func TestUnhealthySidecar(t *testing.T) {
	remote, discovered := newRemote(t, oneManifest()), discoveredPlugin(t)
	unhealthy := sidecarRecipe(t).with("INITBOX_MAX_PIDS=1")
	t.Run("a restart gives an empty success, which is cached", func(t *testing.T) {
		argo := startArgoCD(t, repoServerRecipe(t))
		sidecar, _ := argo.startSidecar(unhealthy.with("INITBOX_WATCH_FAILURES=3", "INITBOX_GRACE=0"), discovered, roomy)
		sidecar.Wait().Exits(123)
		argo.expect(application{"discovered", "", remote}, 0)
		argo.expectFailure(application{"named", pluginName, remote}, pluginName)

		lab.Must(t, os.RemoveAll(argo.dir+"/plugins/"+pluginName+".sock")) // SIGKILL may have come before the server removed it.
		argo.startSidecar(sidecarRecipe(t), discovered, roomy)
		argo.expect(application{"another", "", remote}, 1)
		argo.expect(application{"discovered", "", remote}, 0)
	})
	t.Run("the recipe only warns", func(t *testing.T) {
		argo := startArgoCD(t, repoServerRecipe(t))
		sidecar, _ := argo.startSidecar(unhealthy, discovered, roomy)
		sidecar.Await("still failing after 8 checks")
		argo.expect(application{"discovered", "", remote}, 1)
	})
}

// stopDuring starts a render, and stops the pod as kubelet does once begun holds. It returns a
// function that waits for the render's result.
func (a *argoCD) stopDuring(app application, sidecar *lab.Box, begun func() bool) (result func() (int, error)) {
	var manifests int
	var err error
	done := make(chan struct{})
	go func() {
		manifests, err = a.render(app, lab.Deadline)
		close(done)
	}()
	sidecar.Until("the render has begun", begun)
	a.server.Signal(syscall.SIGTERM)
	sidecar.Signal(syscall.SIGTERM)
	return func() (int, error) {
		<-done
		return manifests, err
	}
}

func TestStopDuringAFetch(t *testing.T) {
	// expectAfterStop lets the fetch go on only when the sidecar has acted on its SIGTERM.
	expectAfterStop := func(t *testing.T, c container, want int, hasActed func(*argoCD, *lab.Box)) {
		argo, remote := startArgoCD(t, repoServerRecipe(t)), newRemote(t, oneManifest())
		sidecar, _ := argo.startSidecar(c, discoveredPlugin(t), roomy)
		remote.holdsNext.Store(true)
		result := argo.stopDuring(application{"app", "", remote}, sidecar, func() bool { return !remote.holdsNext.Load() })
		hasActed(argo, sidecar)
		close(remote.release)
		if manifests, err := result(); manifests != want || err != nil {
			t.Errorf("%d manifests, want %d; error: %v", manifests, want, err)
		}
	}
	t.Run("under tini it is an empty success", func(t *testing.T) {
		expectAfterStop(t, underTini(t), 0, func(argo *argoCD, sidecar *lab.Box) {
			sidecar.Until("the plugin has gone", func() bool { return !argo.hasPlugin() })
		})
	})
	recipe := sidecarRecipeAt(t, 1).with("INITBOX_VERBOSE=true")
	// As PID 1, such a shell ignores SIGTERM. Below an init it would die of it, and take the server along.
	behindShell := container{slices.Concat(recipe.init, []string{"sh", "-c", `"$@"; :`, "sh"}), recipe.env}
	for name, c := range map[string]container{"under the recipe it is whole": recipe, "also behind a shell that does not exec": behindShell} {
		t.Run(name, func(t *testing.T) {
			expectAfterStop(t, c, 1, func(_ *argoCD, sidecar *lab.Box) { sidecar.Await("holding SIGTERM back") })
		})
	}
}

func TestStopWhileThePluginRuns(t *testing.T) {
	remote := newRemote(t, oneManifest())
	// The render lasts longer than the time that initbox gives what it ends itself.
	longerThanGrace := repoServerRecipe(t).age(t, "INITBOX_GRACE") + 2*time.Second
	slow := pluginRecipe(t, fmt.Sprintf("touch /run/tmp/began; sleep %f; %s", longerThanGrace.Seconds(), printManifest))
	stopMidway := func(t *testing.T, c container) (argo *argoCD, sidecar *lab.Box, manifests int, err error) {
		argo = startArgoCD(t, repoServerRecipe(t))
		sidecar, _ = argo.startSidecar(c, slow, roomy)
		manifests, err = argo.stopDuring(application{"app", pluginName, remote}, sidecar, func() bool { return argo.has("tmp/began") })()
		return argo, sidecar, manifests, err
	}
	t.Run("a time limit on the stop cuts it", func(t *testing.T) {
		if _, _, manifests, err := stopMidway(t, sidecarRecipe(t).with("INITBOX_STOP_TIMEOUT=100ms")); err == nil {
			t.Errorf("it succeeded with %d manifests", manifests)
		}
	})
	t.Run("under the recipes it is whole", func(t *testing.T) {
		argo, sidecar, manifests, err := stopMidway(t, sidecarRecipe(t))
		if manifests != 1 || err != nil {
			t.Errorf("%d manifests; error: %v", manifests, err)
		}
		argo.server.Wait().Exits(0)
		if argo.hasPlugin() || sidecar.Ended() {
			t.Error("the manual says that the plugin's server removes its socket, and never exits")
		}
	})
}
