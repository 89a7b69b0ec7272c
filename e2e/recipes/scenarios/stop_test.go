//go:build scenarios

package scenarios

import (
	"os"
	"syscall"
	"testing"

	"initbox/e2e/internal/engine"
	"initbox/e2e/internal/lab"
)

// discoveredPlugin claims the repository of oneManifest, without being named.
func discoveredPlugin(t *testing.T) plugin {
	p := pluginRecipe(t, printManifest)
	p["discover"] = engine.Object{"fileName": "source"}
	return p
}

func TestUnhealthySidecar(t *testing.T) {
	remote, discovered := newRemote(t, oneManifest()), discoveredPlugin(t)
	unhealthy := sidecarRecipe(t).with("INITBOX_MAX_PIDS=1", "INITBOX_MIN_AGE=0", "INITBOX_WATCH=200ms")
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
	t.Run("the preset only warns", func(t *testing.T) {
		argo := startArgoCD(t, repoServerRecipe(t))
		sidecar, _ := argo.startSidecar(unhealthy, discovered, roomy)
		sidecar.Await("still failing after 8 checks")
		argo.expect(application{"discovered", "", remote}, 1)
	})
}

func TestStopWhileThePluginRuns(t *testing.T) {
	remote := newRemote(t, oneManifest())
	// The render lasts longer than the time that initbox gives what it ends itself.
	slow := pluginRecipe(t, "touch /run/tmp/began; sleep 3; "+printManifest)
	stopMidway := func(t *testing.T, c container) (argo *argoCD, sidecar *lab.Box, manifests int, err error) {
		argo = startArgoCD(t, repoServerRecipe(t).with("INITBOX_GRACE=1s"))
		sidecar, _ = argo.startSidecar(c, slow, roomy)
		done := make(chan struct{})
		go func() {
			manifests, err = argo.render(application{"app", pluginName, remote})
			close(done)
		}()
		sidecar.Until("the render has begun", func() bool { return argo.has("tmp/began") })
		argo.server.Signal(syscall.SIGTERM)
		sidecar.Signal(syscall.SIGTERM)
		<-done
		return argo, sidecar, manifests, err
	}
	t.Run("under tini the plugin's server removes its socket, and never exits", func(t *testing.T) {
		argo, sidecar, _, _ := stopMidway(t, underTini(t))
		argo.server.Wait().Exits(0)
		if argo.hasPlugin() || sidecar.Ended() {
			t.Error("the preset drops SIGTERM for no reason")
		}
	})
	t.Run("a time limit on the stop cuts it", func(t *testing.T) {
		if _, _, manifests, err := stopMidway(t, sidecarRecipe(t).with("INITBOX_STOP_TIMEOUT=100ms")); err == nil {
			t.Errorf("it succeeded with %d manifests", manifests)
		}
	})
	t.Run("under the presets it is whole", func(t *testing.T) {
		argo, _, manifests, err := stopMidway(t, sidecarRecipe(t))
		argo.server.Wait().Exits(0)
		if manifests != 1 || err != nil || !argo.hasPlugin() {
			t.Errorf("%d manifests; error: %v; the plugin is there: %v", manifests, err, argo.hasPlugin())
		}
	})
}
