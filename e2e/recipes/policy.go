package recipes

import (
	"fmt"
	"slices"
	"testing"

	"initbox/e2e/engine"
	"initbox/e2e/lab"
)

// mixedPod has a container for each way in which people start the plugin server, and some that only
// look like it.
const mixedPod = `
apiVersion: v1
kind: Pod
metadata: {name: mixed}
spec:
  volumes: [{name: var-files, emptyDir: {}}]
  initContainers:
    - {name: copies, image: x, command: [cp, argocd, /var/run/argocd/argocd-cmp-server]}
    - {name: native, image: x, command: [/var/run/argocd/argocd-cmp-server], restartPolicy: Always}
  containers:
    - {name: plain, image: x, command: [/var/run/argocd/argocd-cmp-server], ports: [{containerPort: 80}]}
    - {name: shell, image: x, command: [sh, -c], args: ["login && exec /var/run/argocd/argocd-cmp-server"]}
    - {name: entrypoint, image: x, args: [/var/run/argocd/argocd-cmp-server, -v]}
    - {name: covered, image: x, command: [/var/run/argocd/initbox, init, --, /var/run/argocd/argocd-cmp-server]}
    - {name: mentions, image: x, args: [--follow, argocd-cmp-server]}
    - {name: bare, image: x}
`

func (s suite) testPolicy(t *testing.T) {
	admit := func(t *testing.T, pod object) object {
		return s.api.MustCreate(t, "default", dryRun, pod)["spec"].(object)
	}
	mixed := engine.Document(t, mixedPod, "")
	before := admit(t, mixed)
	for _, o := range engine.Documents(t, lab.Read(t, lab.Source("images/argocd/sidecar-policy.yaml"))) {
		s.api.MustCreate(t, "", "", o)
	}
	const installer = "initContainers/initbox-sidecars"
	lab.Eventually(t, "the policy applies", func() bool { return at(admit(t, mixed), installer) != nil })
	after := admit(t, mixed)

	t.Run("each kind of sidecar, and nothing else", func(t *testing.T) {
		var ports []any
		for container, old := range map[string][]string{
			"initContainers/native": {cmpServer},
			"containers/plain":      {cmpServer},
			"containers/shell":      {"sh", "-c", "login && exec " + cmpServer},
			"containers/entrypoint": {cmpServer, "-v"},
		} {
			checkSidecar(t, after, container, old...)
			port := at(after, container+"/ports/initbox/containerPort")
			lab.Contains(t, fmt.Sprint(at(after, container)), fmt.Sprint("--listen=:", port), "--watch-failures=off")
			if ports = append(ports, port); port == 9100 || slices.Index(ports, port) != len(ports)-1 {
				t.Errorf("%s has a port that is taken: %v", container, ports)
			}
		}
		want := object{"initContainers/0": at(after, installer), "containers/entrypoint/command": nil, "containers/plain/ports/0/containerPort": 80}
		for _, container := range []string{"initContainers/copies", "containers/covered", "containers/mentions", "containers/bare"} {
			want[container] = at(before, container)
		}
		engine.Expect(t, after, want)
	})
	t.Run("a second time changes nothing", func(t *testing.T) {
		mixed["spec"] = after
		engine.Expect(t, admit(t, mixed), after)
	})
	t.Run("pods without a sidecar", func(t *testing.T) {
		engine.Expect(t, s.admit(t, "restricted", repoServer(t, s.argoChart(t))), object{installer: nil, "volumes/initbox-sidecars": nil})
		engine.Expect(t, s.admit(t, "default", controller(t, s.kargoChart(t))), object{"initContainers": nil})
	})
	s.onEachInstallation(t, func(t *testing.T, i installation) {
		for _, components := range [][]string{nil, {"images/argocd/repo-server", "images/argocd/plugin-sidecar"}} {
			deployment := repoServer(t, engine.Overlay(t, i.stream, "", components...))
			pod := s.admit(t, "restricted", deployment)
			checkSidecar(t, pod, "containers/vault", cmpServer, "--loglevel", "debug")
			checkOnlyAdds(t, at(deployment, "spec/template/spec/"+i.container), at(pod, i.container))
			engine.Expect(t, pod, object{i.container + "/command": nil, "containers/my-plugin/volumeMounts/initbox-sidecars": nil})
		}
	})
}
