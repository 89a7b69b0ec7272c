//go:build scenarios

package scenarios

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"initbox/e2e/internal/lab"
)

// oneManifest is a repository of which only printManifest makes a manifest.
func oneManifest() map[string]string {
	return map[string]string{"source": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: app}\n"}
}

const printManifest = "cat source"

func TestPluginsZombiesFromProcessSubstitution(t *testing.T) {
	showsZombies(t, sidecarRecipe, func(t *testing.T, c container) *lab.Box {
		argo, remote := startArgoCD(t, underTini(t)), newRemote(t, oneManifest())
		sidecar, _ := argo.startSidecar(c, plainPlugin("cat <("+printManifest+") | cat"), roomy)
		for n := range 5 {
			argo.expect(application{fmt.Sprint("app", n), pluginName, remote}, 1)
		}
		return sidecar
	})
}

func TestPluginsDaemonsAreToldApartByApplication(t *testing.T) {
	// The server ends the plugin's process group, so the daemon gets a session of its own.
	const leavesDaemon = "setsid sh -c 'sleep 3600 >/dev/null 2>&1 &'; " + printManifest
	recipe := sidecarRecipe(t).with("INITBOX_LISTEN=:18101", "INITBOX_WATCH=200ms")
	argo := startArgoCD(t, underTini(t))
	sidecar, _ := argo.startSidecar(recipe, plainPlugin(leavesDaemon), roomy)
	for n, app := range []string{"payments", "search", "payments", "search", "payments"} {
		files := oneManifest()
		files["version"] = fmt.Sprint(n) // Only a new commit is rendered again.
		argo.expect(application{app, pluginName, newRemote(t, files)}, 1)
	}
	site := lab.SiteAt(t, "127.0.0.1:18101")
	sidecar.Until("each Application has its series", func() bool {
		metrics := site.Metrics()
		return metrics["initbox_leftover_tasks"] == 5 &&
			metrics[`initbox_leftover_tasks_by_name{name="sleep",origin="payments"}`] == 3 &&
			metrics[`initbox_leftover_tasks_by_name{name="sleep",origin="search"}`] == 2
	})
	site.Await("/healthz", "3 sleep from payments, 2 sleep from search")
}

// helmWithSecrets gives each render a GnuPG home of its own, and so an agent.
const helmWithSecrets = `GNUPGHOME=$(mktemp -d); export GNUPGHOME
	gpg --batch --quiet --import key.asc
	sops --decrypt secrets.yaml | helm template app . --values -`

// encryptedChart is a repository for helmWithSecrets. Without its secret, the chart renders nothing.
func encryptedChart(t *testing.T) *remote {
	files := map[string]string{
		"Chart.yaml":            "{apiVersion: v2, name: app, version: 1.0.0}",
		"templates/secret.yaml": "{{ with .Values.password }}\napiVersion: v1\nkind: Secret\nmetadata: {name: app}\nstringData: {password: {{ . }} }\n{{ end }}",
	}
	const encrypt = `gpg --batch --quiet --passphrase '' --quick-generate-key test@localhost future-default
		gpg --armor --export-secret-keys >key.asc
		echo 'password: example' >secrets.yaml
		"$0" --encrypt --in-place --pgp "$(gpg --list-keys --with-colons | grep -m1 ^fpr | cut -d: -f10)" secrets.yaml`
	dir := lab.Dir(t, nil)
	lab.Run(t, lab.Spec{Dir: dir, Env: []string{"HOME=" + dir}, Args: []string{"sh", "-ec", encrypt, lab.Which(t, "sops")}}).MustSucceed()
	for _, name := range []string{"key.asc", "secrets.yaml"} {
		files[name] = lab.Read(t, dir+"/"+name)
	}
	return newRemote(t, files)
}

const renders, atOnce = 60, 20

// renderMany fails the test on a success that is not whole, and returns the errors.
func renderMany(argo *argoCD, remote *remote) (failures []error) {
	results := make([]error, renders)
	var next atomic.Int32
	var callers sync.WaitGroup
	for range atOnce {
		callers.Go(func() {
			for n := next.Add(1) - 1; n < renders; n = next.Add(1) - 1 {
				var manifests int
				manifests, results[n] = argo.render(application{fmt.Sprint("app", n), pluginName, remote})
				if results[n] == nil && manifests != 1 {
					argo.t.Errorf("a render succeeded with %d manifests", manifests)
				}
			}
		})
	}
	callers.Wait()
	for _, err := range results {
		if err != nil {
			failures = append(failures, err)
		}
	}
	return failures
}

func TestPluginsAgentForEachRender(t *testing.T) {
	remote := encryptedChart(t)
	agentsLeft := func(t *testing.T, c container, p plugin) int {
		argo := startArgoCD(t, repoServerRecipe(t))
		sidecar, cgroup := argo.startSidecar(c, p, roomy)
		if failures := renderMany(argo, remote); len(failures) > 0 {
			t.Errorf("%d renders failed: %v", len(failures), failures[0])
		}
		if peak, err := os.ReadFile(cgroup.Dir + "/pids.peak"); err == nil {
			t.Logf("the sidecar's tasks peaked at %s, and are now %d", strings.TrimSpace(string(peak)), cgroup.Tasks())
		}
		return sidecar.Count(lab.Alive("gpg-agent"))
	}
	withoutInitbox(t, "they stay", func(t *testing.T, c container) {
		if agents := agentsLeft(t, c, plainPlugin(helmWithSecrets)); agents != renders {
			t.Errorf("%d agents", agents)
		}
	})
	t.Run("under the recipe there are none", func(t *testing.T) {
		if agents := agentsLeft(t, sidecarRecipe(t), pluginRecipe(t, helmWithSecrets)); agents != 0 {
			t.Errorf("%d agents", agents)
		}
	})
}

func TestPipelineThatFails(t *testing.T) {
	remote, withoutKey := encryptedChart(t), strings.Replace(helmWithSecrets, "gpg --batch", ": ", 1)
	t.Run("without pipefail it is an empty success", func(t *testing.T) {
		argo := startArgoCD(t, underTini(t))
		argo.startSidecar(underTini(t), plainPlugin(withoutKey), roomy)
		argo.expect(application{"app", pluginName, remote}, 0)
	})
	t.Run("under the recipe it is an error", func(t *testing.T) {
		argo := startArgoCD(t, repoServerRecipe(t))
		argo.startSidecar(sidecarRecipe(t), pluginRecipe(t, withoutKey), roomy)
		argo.expectFailure(application{"app", pluginName, remote}, "data key")
	})
	t.Run("also in a script that the plugin calls", func(t *testing.T) {
		argo := startArgoCD(t, repoServerRecipe(t))
		lab.Must(t, os.WriteFile(argo.dir+"/render", []byte("#!/bin/bash\n"+withoutKey), 0o644))
		argo.startSidecar(sidecarRecipe(t), pluginRecipe(t, "bash /run/render"), roomy)
		argo.expectFailure(application{"app", pluginName, remote}, "data key")
	})
	t.Run("and so is each render that runs out of PIDs", func(t *testing.T) {
		const tooFew = 150
		argo := startArgoCD(t, repoServerRecipe(t))
		argo.startSidecar(sidecarRecipe(t), pluginRecipe(t, helmWithSecrets), tooFew)
		argo.expect(application{"alone", pluginName, remote}, 1)
		failures := renderMany(argo, remote)
		t.Logf("%d of %d renders failed", len(failures), renders)
		if len(failures) == 0 {
			t.Error("the limit was never reached")
		}
	})
}
