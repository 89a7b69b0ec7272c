//go:build images

package images

import (
	"fmt"
	"strings"
	"testing"

	"initbox/e2e/engine"
	"initbox/e2e/lab"
)

func podOf(t *testing.T, rendered string) any {
	return engine.At(engine.Document(t, rendered, "Deployment"), "spec/template/spec")
}

func values(t *testing.T, path string) map[string]any {
	return engine.Document(t, lab.Read(t, lab.Source(path)), "")
}

func TestArgoCDComponents(t *testing.T) {
	rendered := engine.Kustomize(t, "testdata/repo-server.yaml", "images/argocd/plugin-sidecar", "images/argocd/health-probe")
	pod, plugin := podOf(t, rendered), engine.Document(t, rendered, "ConfigMap")
	expect(t, pod, map[string]any{
		"containers/0/name":                         "argocd-repo-server",
		"containers/0/livenessProbe/httpGet":        nil,
		"containers/0/livenessProbe/exec/command/2": "--http=http://localhost:8084/healthz?full=true",
		"initContainers/1/args":                     "[install /var/run/argocd]",
		"volumes/2/configMap/name":                  engine.At(plugin, "metadata/name"),
	})
	// The probe must be one that the binary accepts.
	probe := strings.Fields(strings.Trim(fmt.Sprint(engine.At(pod, "containers/0/livenessProbe/exec/command")), "[]"))
	lab.Run(t, lab.Spec{Args: append(append([]string{"initbox"}, probe[1:]...), "--help")}).Exits(0)

	// The Helm values must say the same as the component, which runs under a real kubelet.
	expect(t, values(t, "images/argocd/values-plugin-sidecar.yaml"), map[string]any{
		"repoServer/initContainers/0":     engine.At(pod, "initContainers/1"),
		"repoServer/extraContainers/0":    engine.At(pod, "containers/1"),
		"repoServer/volumes/1":            engine.At(pod, "volumes/3"),
		"extraObjects/0/data/plugin.yaml": engine.At(plugin, "data/plugin.yaml"),
	})
}

func TestWatchdogPieces(t *testing.T) {
	const watch = "map[name:INITBOX_WATCH value:10s]"
	expect(t, podOf(t, engine.Kustomize(t, "testdata/kargo-controller.yaml", "images/kargo/watchdog")), map[string]any{
		"containers/0/env/0": watch, "containers/0/env/1/name": "GOMAXPROCS", "containers/0/command/0": "/sbin/tini",
	})
	expect(t, values(t, "images/kargo/values-watchdog.yaml"), map[string]any{"controller/env/0": watch})
	expect(t, values(t, "images/argocd/values-watchdog.yaml"), map[string]any{"repoServer/env/0": watch})
}
