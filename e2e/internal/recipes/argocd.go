package recipes

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"initbox/e2e/internal/engine"
	"initbox/e2e/internal/lab"
)

// usersSidecar is a plugin as people add one. A strategic merge puts it before repo-server.
const usersSidecar = `
patches:
  - target: {kind: Deployment, labelSelector: app.kubernetes.io/component=repo-server}
    patch: |
      kind: Deployment
      metadata: {name: any}
      spec:
        template:
          spec:
            containers:
              - name: vault
                image: vault
                command: [/var/run/argocd/argocd-cmp-server]
                args: [--loglevel, debug]
                volumeMounts: [{name: var-files, mountPath: /var/run/argocd}]
                securityContext:
                  runAsNonRoot: true
                  allowPrivilegeEscalation: false
                  capabilities: {drop: [ALL]}
                  seccompProfile: {type: RuntimeDefault}
`

// installation is Argo CD as a user has it before any recipe.
type installation struct {
	stream, container, probePort string
}

func (s suite) argoChart(t *testing.T, flags ...string) string {
	return workloads(engine.Helm(t, s.ArgoChart, flags...))
}

// onEachInstallation tests on the manifests and on the chart, each with a sidecar in first place.
func (s suite) onEachInstallation(t *testing.T, test func(*testing.T, installation)) {
	for name, i := range map[string]installation{
		"manifests": {workloads(lab.Read(t, s.ArgoManifests)), "containers/argocd-repo-server", "8084"},
		"chart":     {s.argoChart(t, "--set=repoServer.containerPorts.metrics=7777"), "containers/repo-server", "7777"},
	} {
		t.Run(name, func(t *testing.T) {
			i.stream = engine.Overlay(t, i.stream, usersSidecar)
			engine.Expect(t, repoServer(t, i.stream), object{"spec/template/spec/containers/0/name": "vault"})
			test(t, i)
		})
	}
}

func repoServer(t *testing.T, stream string) object {
	return find(t, stream, "Deployment", "repo-server")
}

func checkArgoServer(t *testing.T, pod object, container string) {
	t.Helper()
	checkOverTini(t, pod, container, "/usr/bin/tini")
	checkPreset(t, at(pod, container), words(pod, container+"/args"), "argocd-")
	engine.Expect(t, pod, object{container + "/command": nil}) // So the image's ENTRYPOINT runs.
}

func (s suite) checkMetricsAreOpen(t *testing.T, policy, deployment object) {
	t.Helper()
	checkOnlyAdds(t, at(policy, "spec/podSelector/matchLabels"), at(deployment, "spec/template/metadata/labels"))
	ports := []any{object{"port": 18100}, object{"port": 18101}, object{"port": 18119}}
	checkOnlyAdds(t, []any{object{"ports": ports}}, at(s.api.MustCreate(t, "default", dryRun, policy), "spec/ingress"))
}

func (s suite) testRepoServer(t *testing.T) {
	t.Run("values", func(t *testing.T) {
		before, after := s.argoChart(t), s.argoChart(t, engine.Values("images/argocd/values.yaml"))
		checkOnlyAdds(t, repoServer(t, before), repoServer(t, after))
		checkOthersUntouched(t, before, after, "repo-server")
		checkArgoServer(t, s.admit(t, "restricted", repoServer(t, after)), "containers/repo-server")

		find(t, after, "NetworkPolicy", "repo-server") // As the only one, ours would cut repo-server off.
	})
	s.onEachInstallation(t, func(t *testing.T, i installation) {
		after := engine.Overlay(t, i.stream, "", "images/argocd/repo-server")
		checkOnlyAdds(t, repoServer(t, i.stream), repoServer(t, after))
		checkOthersUntouched(t, i.stream, after, "repo-server")
		s.checkMetricsAreOpen(t, find(t, after, "NetworkPolicy", "repo-server"), repoServer(t, after))
		s.checkMetricsAreOpen(t, engine.Document(t, lab.Read(t, lab.Source("images/argocd/network-policy.yaml")), ""), repoServer(t, after))
		pod := s.admit(t, "restricted", repoServer(t, after))
		checkArgoServer(t, pod, i.container)
		engine.Expect(t, pod, object{"containers/vault/env": nil, "containers/vault/volumeMounts/initbox": nil})
	})
	t.Run("nameOverride", func(t *testing.T) {
		after := engine.Overlay(t, s.argoChart(t, "--set=nameOverride=cd"), "", "images/argocd/repo-server")
		checkArgoServer(t, s.admit(t, "restricted", repoServer(t, after)), "containers/repo-server")
	})
}

// testCommitServer follows the page: the patch of repo-server, under the other container's name.
func (s suite) testCommitServer(t *testing.T) {
	patch := strings.ReplaceAll(lab.Read(t, lab.Source("images/argocd/repo-server/patch.yaml")), "argocd-repo-server", "commit-server")
	fields := strings.Replace(snippet(t, "docs/argocd.md", "For commit-server"), "path: commit-server.yaml", fmt.Sprintf("patch: %q", patch), 1)
	after := engine.Overlay(t, s.argoChart(t, "--set=commitServer.enabled=true"), fields)
	checkArgoServer(t, s.admit(t, "restricted", find(t, after, "Deployment", "commit-server")), "containers/commit-server")
}

func (s suite) testHealthProbe(t *testing.T) {
	const probe, mount = "images/argocd/health-probe", "images/argocd/repo-server"
	s.onEachInstallation(t, func(t *testing.T, i installation) {
		displaced := at(s.admit(t, "restricted", repoServer(t, i.stream)), i.container+"/livenessProbe")
		for _, components := range [][]string{{probe}, {probe, mount}, {mount, probe}} {
			pod := s.admit(t, "restricted", repoServer(t, engine.Overlay(t, i.stream, "", components...)))
			engine.Expect(t, pod, object{"containers/vault/livenessProbe": nil, "containers/vault/env": nil})
			engine.Expect(t, at(pod, i.container), object{
				"env/PROBE_PORT/value":              i.probePort,
				"env/PROBE_PATH/value":              "/healthz?full=true",
				"livenessProbe/exec/command/2":      "--http=http://localhost:$(PROBE_PORT)$(PROBE_PATH)",
				"livenessProbe/initialDelaySeconds": at(displaced, "initialDelaySeconds"),
				"livenessProbe/periodSeconds":       at(displaced, "periodSeconds"),
				"livenessProbe/failureThreshold":    at(displaced, "failureThreshold"),
			})

			command := words(pod, i.container+"/livenessProbe/exec/command")
			command[0], command[2] = "initbox", "--http="+lab.NewServer(t, 200).URL
			lab.Run(t, lab.Spec{Args: command}).Exits(0)
		}
	})
}

const sidecarsInitbox = "/var/run/initbox/initbox"

// checkSidecar checks that a container runs its old command under initbox.
func checkSidecar(t *testing.T, pod object, container string, old ...string) {
	t.Helper()
	command := slices.Concat(words(pod, container+"/command"), words(pod, container+"/args"))
	if len(command) < 2 || command[0] != sidecarsInitbox || !slices.Equal(command[slices.Index(command, "--")+1:], old) {
		t.Fatalf("%s runs %q, want %q under initbox", container, command, old)
	}
	checkCommand(t, command)
	checkInstalled(t, pod, container, sidecarsInitbox)
	checkIsLeftAlone(t, at(pod, container), old)
}

// checkIsLeftAlone checks that a sidecar outlasts repo-server in a stop, and that nothing restarts it or ends its daemons.
func checkIsLeftAlone(t *testing.T, sidecar any, args []string) {
	t.Helper()
	checkPreset(t, sidecar, args, "argocd-cmp-server: --watch-failures off --origin ARGOCD_APP_NAME --rewrite TERM:0\n")
	engine.Expect(t, sidecar, object{"livenessProbe": nil, "env/INITBOX_MAX_ORPHAN_AGE": nil})
}

// checkProbe runs a sidecar's startup probe in a container that crosses each threshold.
func checkProbe(t *testing.T, sidecar any) {
	t.Helper()
	const plugins = "/home/argocd/cmp-server/plugins"
	dir := lab.Dir(t, nil)
	probe := strings.Fields(strings.NewReplacer(sidecarsInitbox, "initbox", plugins, dir).Replace(strings.Join(words(sidecar, "startupProbe/exec/command"), " ")))
	setup, _ := lab.Limited(t, 700, false)
	box := lab.Serve(t, lab.Spec{Setup: setup, Env: []string{"INITBOX_MAX_PIDS=10", "INITBOX_MIN_FREE_PIDS=200", "INITBOX_MAX_ORPHANS=1", "INITBOX_MIN_AGE=0"}})
	box.Do("zombies 600")
	box.Run("sh", "-c", "setsid sh -c 'for _ in 1 2 3; do sleep 1000 >/dev/null 2>&1 & done'")
	box.Run("initbox", "health").Exits(1)
	box.Run(probe...).Exits(1).Shows("my-plugin.sock")
	listener, err := net.Listen("unix", dir+"/my-plugin.sock")
	lab.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	box.Run(probe...).Exits(0)
}

// checkPortsAreDistinct checks what the API server only warns of.
func checkPortsAreDistinct(t *testing.T, pod object) {
	t.Helper()
	seen := map[any]bool{}
	for _, container := range slices.Concat(engine.Items(pod, "initContainers"), engine.Items(pod, "containers")) {
		for _, port := range engine.Items(container, "ports") {
			for _, key := range []any{at(port, "name"), at(port, "containerPort")} {
				if key != nil && seen[key] {
					t.Errorf("two ports of one pod have %v", key)
				}
				seen[key] = true
			}
		}
	}
}

func (s suite) testOperator(t *testing.T) {
	pod := s.admit(t, "restricted", OperatorsDeployment(t))
	checkOverTini(t, pod, "containers/argocd-repo-server", "/usr/local/bin/tini")
	checkPreset(t, at(pod, "containers/0"), words(pod, "containers/0/command"), "argocd-repo-server")
}

const cmpServer = "/var/run/argocd/argocd-cmp-server"

func (s suite) testNewSidecar(t *testing.T) {
	file := lab.Read(t, lab.Source("images/argocd/plugin-sidecar/plugin.yaml"))
	plugin := engine.Document(t, file, "")
	engine.Expect(t, plugin, object{"spec/init": nil, "spec/discover": nil, "spec/generate/command/0": sidecarsInitbox})
	checkCommand(t, words(plugin, "spec/generate/command"))

	rendered := s.argoChart(t, engine.Values("images/argocd/values-plugin-sidecar.yaml"))
	fromValues := s.admit(t, "restricted", repoServer(t, rendered))
	checkSidecar(t, fromValues, "containers/my-plugin", cmpServer)
	checkProbe(t, at(fromValues, "containers/my-plugin"))
	config := at(fromValues, "volumes/my-plugin-config/configMap")
	engine.Expect(t, config, object{"items/0/path": "plugin.yaml"})
	inChart := text(find(t, rendered, "ConfigMap", text(config, "name")), "data/"+text(config, "items/0/key"))
	engine.Expect(t, engine.Document(t, inChart, ""), plugin)

	s.onEachInstallation(t, func(t *testing.T, i installation) {
		after := engine.Overlay(t, i.stream, "", "images/argocd/plugin-sidecar")
		checkOnlyAdds(t, repoServer(t, i.stream), repoServer(t, after))
		if added := len(engine.Documents(t, after)) - len(engine.Documents(t, i.stream)); added != 0 {
			t.Errorf("it adds %d objects, whose namespace it cannot know", added)
		}
		if annotations, _ := at(repoServer(t, after), "spec/template/metadata/annotations").(object); annotations["initbox/my-plugin"] != file {
			t.Errorf("the plugin is not among %v", annotations)
		}
		engine.Expect(t, s.admit(t, "restricted", repoServer(t, after)), object{
			"volumes/my-plugin-config/downwardAPI/items/0/fieldRef/fieldPath": "metadata.annotations['initbox/my-plugin']",

			"containers/my-plugin":           at(fromValues, "containers/my-plugin"),
			"initContainers/install-initbox": at(fromValues, "initContainers/install-initbox"),
		})
	})
}

// testExistingSidecar follows the page.
func (s suite) testExistingSidecar(t *testing.T) {
	s.onEachInstallation(t, func(t *testing.T, i installation) {
		edit := strings.ReplaceAll(snippet(t, "docs/argocd.md", "In your sidecar"), "\n", "\n                ")
		upToName, _, _ := strings.Cut(usersSidecar, "image:")
		pod := s.admit(t, "restricted", repoServer(t, engine.Overlay(t, i.stream, upToName+edit, "images/argocd/repo-server")))
		checkSidecar(t, pod, "containers/vault", cmpServer, "--loglevel", "debug")
		checkProbe(t, at(pod, "containers/vault"))
		checkPortsAreDistinct(t, pod)
	})
}
