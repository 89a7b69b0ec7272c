//go:build kubelet

package kubelet

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"initbox/e2e/internal/engine"
	"initbox/e2e/internal/kube"
	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/recipes"
)

type object = engine.Object

const failureThreshold = 2

// The probes have default flags. Only their time limits are longer, for the emulator.
func probe(kind string, action object) object {
	return object{kind: action, "initialDelaySeconds": 10, "periodSeconds": 6, "timeoutSeconds": 60, "failureThreshold": failureThreshold}
}

var (
	execProbe = probe("exec", object{"command": []string{"initbox", "health"}})
	// pacingProbe also tells the workload that a probe is over, so a leak keeps its pace however slow the guest is.
	pacingProbe = probe("exec", object{"command": []string{"sh", "-c", "initbox health; status=$?; echo >/out/probed; exit $status"}})
	httpProbe   = probe("httpGet", object{"host": "127.0.0.1", "port": 9105, "path": "/healthz"})
)

// fills takes every PID, also those that a check held at first.
const fills = `actor fill "say full" "insist zombies 1000"`

// holdsChecks asks a server of run.sh that answers only once the container is full, so the later checks all find it so.
const holdsChecks = "--http=127.0.0.1:9111 --http-timeout=1h"

// whenFull holds a liveness probe back until run.sh has seen the container fill, and opens this port.
var whenFull = object{"tcpSocket": object{"host": "127.0.0.1", "port": 9110}, "periodSeconds": 3, "failureThreshold": 1000}

// workloads are a command line for each container, and a probe for the first. A pod's limit is 120
// (boot.sh), so a check fails at 89 tasks. All pods share the guest's ports.
var workloads = map[string]struct {
	probe    object
	commands []string
}{
	"slow":      {pacingProbe, []string{`actor "zombies 66" "leak-on-input 4" <>/out/probed`}},
	"unwatched": {execProbe, []string{`initbox init -- ` + fills}},
	"watched":   {nil, []string{`initbox init --watch=2s --min-age=0 ` + holdsChecks + ` -- ` + fills}},
	"served":    {httpProbe, []string{`initbox init --listen=127.0.0.1:9105 --min-age=0 -- ` + fills}},
	"busy":      {execProbe, []string{`initbox init --watch=2s --min-age=0 -- sh -c 'while :; do actor "orphans 20" "zombies 20" "nap 500"; done'`}},
	"crowded":   {nil, []string{`initbox init --watch=2s --min-age=0 -- actor "insist sleepers 90" sleep`}},
	"rendering": {nil, []string{`initbox init --watch=2s --min-age=1h --listen=127.0.0.1:9101 -- actor "sleepers 90" "say full" sleep`}},
	"leaky":     {nil, []string{`actor "zombies 70 git" sleep`}},
	"neighbour": {nil, []string{
		`initbox init --watch=2s --min-age=0 --listen=127.0.0.1:9102 -- sh -c 'echo ready; exec sleep 100000'`,
		`sh -c 'until grep -q ready /out/$POD; do sleep 1; done; exec actor "insist zombies 90" "say full" sleep'`,
	}},
}

// release is the version that "make dist" is given.
const release = "v1.2.3"

// imageInGuest returns the name under which the guest has an image. initbox's is the one that
// docs/install.md gives for the archive of "make dist". podman has built the others.
func imageInGuest(name string) string {
	if name == "initbox" {
		return "initbox:" + release
	}
	return "localhost/" + name
}

// staticPod fits a pod to a guest with no network, no registry and no API server. Since kubelet removes
// a dead container's log, each container may write to /out/$POD on the host.
func staticPod(t *testing.T, name string, template object) string {
	spec := template["spec"].(object)
	spec["hostNetwork"] = true
	spec["volumes"] = append(engine.Items(spec, "volumes"), object{"name": "out", "hostPath": object{"path": "/out"}})
	for _, container := range slices.Concat(engine.Items(spec, "initContainers"), engine.Items(spec, "containers")) {
		c := container.(object)
		c["image"] = imageInGuest(c["image"].(string))
		c["imagePullPolicy"] = "Never"
		c["env"] = append(engine.Items(c, "env"), object{"name": "POD", "value": name})
		c["volumeMounts"] = append(engine.Items(c, "volumeMounts"), object{"name": "out", "mountPath": "/out"})
		delete(c, "ports") // On the host's network, kubelet admits only one pod for each.
	}
	metadata := object{"name": name, "annotations": engine.At(template, "metadata/annotations")}
	manifest, err := json.Marshal(object{"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
	lab.Must(t, err)
	return string(manifest)
}

func workloadPods() map[string]object {
	pods := map[string]object{}
	for name, w := range workloads {
		var containers []any
		for i, command := range w.commands {
			containers = append(containers, object{
				"name": fmt.Sprint("app", i), "image": "app",
				"command": []string{"sh", "-c", "exec >>/out/$POD 2>&1; echo started; exec " + command},
			})
		}
		containers[0].(object)["livenessProbe"] = w.probe
		if w.probe != nil && strings.HasSuffix(w.commands[0], fills) {
			containers[0].(object)["startupProbe"] = whenFull
		}
		pods[name] = object{"spec": object{"containers": containers}}
	}
	return pods
}

// templateOf returns the pod template of the first object of a kind, and its first container.
func templateOf(t *testing.T, stream, kind string) (template, container object) {
	template = engine.At(engine.Document(t, stream, kind), "spec/template").(object)
	return template, engine.At(template, "spec/containers/0").(object)
}

// change sets variables, whether or not a recipe has them.
func change(container object, values map[string]string) {
	for name, value := range values {
		if variable, isSet := engine.At(container, "env/INITBOX_"+name).(object); isSet {
			variable["value"] = value
		} else {
			container["env"] = append(engine.Items(container, "env"), object{"name": "INITBOX_" + name, "value": value})
		}
	}
}

// recipePods are the recipes as helm and kustomize render them, with thresholds that a test can reach.
func recipePods(t *testing.T) map[string]object {
	const standIns = "../../recipes/images/testdata/"
	sidecar, c := templateOf(t, engine.Kustomize(t, standIns+"repo-server.yaml",
		"images/argocd/repo-server", "images/argocd/health-probe", "images/argocd/plugin-sidecar"), "Deployment")
	change(c, map[string]string{"LISTEN": "127.0.0.1:9106"})

	argocd, c := templateOf(t, engine.Helm(t, standIns+"argo-cd", engine.Values("images/argocd/values.yaml"), "--show-only=templates/repo-server.yaml"), "Deployment")
	change(c, map[string]string{"LISTEN": "127.0.0.1:9103", "WATCH": "2s", "MIN_AGE": "5s", "MAX_PIDS": "18"})
	delete(c, "livenessProbe") // In this role the stand-in serves no HTTP.

	kargo, c := templateOf(t, engine.Overlay(t, engine.Helm(t, standIns+"kargo"), "", "images/kargo/controller"), "Deployment")
	change(c, map[string]string{"LISTEN": "127.0.0.1:9104", "WATCH": "2s", "MIN_AGE": "5s", "MAX_PIDS": "18", "WATCH_FAILURES": "off"})
	c["securityContext"].(object)["readOnlyRootFilesystem"] = true

	operator := engine.At(recipes.OperatorsDeployment(t), "spec/template").(object)
	change(engine.At(operator, "spec/containers/0").(object), map[string]string{"LISTEN": "127.0.0.1:9107", "STUCK_AFTER": "8s"})

	inspect, c := templateOf(t, lab.Read(t, lab.Source("images/monitoring/daemonset.yaml")), "DaemonSet")
	delete(c, "readinessProbe") // It needs a pod address, and the guest has none.

	return map[string]object{"sidecar": sidecar, "argocd": argocd, "kargo": kargo, "operator": operator, "policy": changedByPolicy(t), "inspect": inspect}
}

// awkwardSidecar has what the policy can trip over: it runs as root by the pod's order, it has a mount
// where initbox would go, and its arguments go to a tini that takes any flag for its own.
const awkwardSidecar = `
apiVersion: v1
kind: Pod
metadata: {name: policy}
spec:
  securityContext: {runAsUser: 0}
  volumes: [{name: var-files, emptyDir: {}}, {name: own, emptyDir: {}}]
  initContainers:
    - name: copyutil
      image: argocd
      command: [cp, /usr/local/bin/argocd, /var/run/argocd/argocd-cmp-server]
      volumeMounts: [{name: var-files, mountPath: /var/run/argocd}]
  containers:
    - name: plugin
      image: tini-alone
      args: [/var/run/argocd/argocd-cmp-server]
      volumeMounts: [{name: var-files, mountPath: /var/run/argocd}, {name: own, mountPath: /var/run/initbox}]
`

// changedByPolicy returns that pod as a real API server admits it.
func changedByPolicy(t *testing.T) (pod object) {
	t.Run("the API server applies the policy", func(t *testing.T) { // So that the server has gone when the guest starts.
		api := kube.Start(t)
		recipes.ApplyPolicy(t, api)
		pod = api.MustCreate(t, "default", kube.DryRun, engine.Document(t, awkwardSidecar, ""))
	})
	if pod == nil {
		t.FailNow()
	}
	return pod
}

// myPlugin leaves a process behind at each step.
const myPlugin = "#!/bin/sh\nsleep 1000 >/dev/null 2>&1 &\necho \"output of $1\"\n"

func prepareGuest(t *testing.T) (dir string) {
	files := map[string]string{"run": lab.Read(t, "run.sh"), "first-step": firstStep(t)}
	for _, pods := range []map[string]object{workloadPods(), recipePods(t)} {
		for name, template := range pods {
			place := "pods/"
			if name == "slow" || name == "watched" {
				place = "later/"
			}
			files[place+name+".json"] = staticPod(t, name, template)
		}
	}
	for name, template := range runbookPods(t) {
		files["runbook/"+name+".json"] = staticPod(t, name, template)
	}
	dir = lab.Dir(t, files)

	engine.Base(t, "pause", nil, nil, `ENTRYPOINT ["/bin/sleep", "100000"]`)
	engine.Base(t, "my-plugin", map[string]string{"/bin/bash": lab.Which(t, "bash"), "/bin/actor": lab.Bin + "/actor"}, map[string]string{"bin/my-plugin*": myPlugin}, "")
	engine.Base(t, "app", map[string]string{"/bin/initbox": lab.Bin + "/initbox", "/bin/actor": lab.Bin + "/actor"}, nil, "")
	engine.StandIn(t, "argocd", "argocd", lab.Read(t, "server.sh"))
	engine.StandIn(t, "kargo", "kargo", lab.Read(t, "server.sh"))
	engine.Base(t, "tini-alone", map[string]string{"/bin/tini": lab.Which(t, "tini")}, nil, `ENTRYPOINT ["/bin/tini"]`)
	for _, image := range []string{"pause", "my-plugin", "tini-alone", "app", "argocd", "kargo"} {
		engine.Podman(t, "save", "-o", dir+"/"+image+".tar", "localhost/"+image)
	}
	dist := t.TempDir()
	engine.Make(t, "dist", "VERSION="+release, "DIST="+dist)
	lab.Host(t, "cp", dist+"/initbox-oci.tar", dir).MustSucceed()
	return dir
}
