//go:build kubelet

// Package kubelet runs initbox under a real kubelet with a pod PID limit, in an emulated guest with
// cgroup v2. Use "make test-kubelet".
package kubelet

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"initbox/e2e/engine"
	"initbox/e2e/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

type object = map[string]any

// The probe has default flags. Only its time limit is longer, for the emulator.
var probe = object{
	"exec":                object{"command": []string{"initbox", "health"}},
	"initialDelaySeconds": 10, "periodSeconds": 6, "timeoutSeconds": 30, "failureThreshold": 2,
}

// workloads are a command line each. The limit is 120 (boot.sh), so the probe trips at 89 tasks.
var workloads = map[string]struct {
	probed  bool
	command string
}{
	"slow":      {true, `actor "zombies 66" "leak 4 12000"`},
	"unwatched": {true, `initbox init -- actor fill sleep`},
	"watched":   {false, `initbox init --watch=2s -- actor fill sleep`},
	"busy":      {true, `initbox init --watch=2s -- sh -c 'while :; do actor "orphans 20" "zombies 20" "nap 500"; done'`},
}

// cmpServer stands in for Argo CD's binary. As the plugin server, it runs the plugin of the recipe.
const cmpServer = `#!/bin/sh
[ "${0##*/}" = argocd-cmp-server ] || exec sleep 100000
cd /tmp
echo 'sleep 1000 >/dev/null & echo kind: Manifest' >generate.sh
field() { sed -n "s/^ *$1: \[\(.*\)\]/\1/p" /home/argocd/cmp-server/config/plugin.yaml | tr -d ,; }
$(field command) $(field args) | cat
(true &)
sleep 1
echo "PID 1 is $(cat /proc/1/comm), with $(pidof sleep | wc -w) leftovers"
/var/run/argocd/initbox health --max-zombies 0
echo finished
exec sleep 100000
`

func pod(t *testing.T, name string, spec object) string {
	spec["hostNetwork"], spec["terminationGracePeriodSeconds"] = true, 2
	for _, kind := range []string{"initContainers", "containers"} {
		containers, _ := spec[kind].([]any)
		for _, container := range containers {
			c := container.(object)
			c["image"], c["imagePullPolicy"] = fmt.Sprint("localhost/", c["image"]), "Never"
		}
	}
	manifest, err := json.Marshal(object{"apiVersion": "v1", "kind": "Pod", "metadata": object{"name": name}, "spec": spec})
	lab.Must(t, err)
	return string(manifest)
}

// sidecarPod is the recipe as kustomize renders it, but for what a static pod cannot have.
func sidecarPod(t *testing.T) (manifest, pluginConfig string) {
	rendered := engine.Kustomize(t, "../images/testdata/repo-server.yaml", "images/argocd/plugin-sidecar")
	spec := engine.At(engine.Document(t, rendered, "Deployment"), "spec/template/spec").(object)
	config := engine.At(spec, "volumes/2").(object)
	delete(config, "configMap")
	config["hostPath"] = object{"path": "/lab/config"}
	delete(engine.At(spec, "containers/0").(object), "livenessProbe") // The stand-in serves no HTTP.
	return pod(t, "sidecar", spec), engine.At(engine.Document(t, rendered, "ConfigMap"), "data/plugin.yaml").(string)
}

func prepareGuest(t *testing.T) (dir string) {
	files := map[string]string{"run": lab.Read(t, "run.sh")}
	files["pods/sidecar.json"], files["config/plugin.yaml"] = sidecarPod(t)
	for name, w := range workloads {
		// kubelet removes a dead container's log, so the output of all its lives goes to the host.
		container := object{
			"name": "app", "image": "app", "volumeMounts": []object{{"name": "out", "mountPath": "/out"}},
			"command": []string{"sh", "-c", fmt.Sprintf("exec >>/out/%s 2>&1; echo started; exec %s", name, w.command)},
		}
		if w.probed {
			container["livenessProbe"] = probe
		}
		volumes := []object{{"name": "out", "hostPath": object{"path": "/tmp"}}}
		files["pods/"+name+".json"] = pod(t, name, object{"containers": []any{container}, "volumes": volumes})
	}
	dir = lab.Dir(t, files)

	engine.Base(t, "pause", nil, nil, `ENTRYPOINT ["/bin/sleep", "100000"]`)
	engine.Base(t, "my-plugin", nil, nil, "")
	engine.Base(t, "app", map[string]string{"/bin/initbox": lab.Bin + "/initbox", "/bin/actor": lab.Bin + "/actor"}, nil, "")
	engine.Base(t, "argocd", nil, map[string]string{"usr/local/bin/argocd*": cmpServer, "usr/local/bin/argocd-repo-server": "-> argocd"}, "USER 999")
	for _, image := range []string{"pause", "my-plugin", "app", "argocd", "initbox"} {
		engine.Podman(t, "save", "-o", dir+"/"+image+".tar", "localhost/"+image)
	}
	return dir
}

type containerStatus struct {
	RestartCount int
	LastState    struct {
		Terminated struct {
			ExitCode int
			Message  string
		}
	}
}

// evidence is what run.sh prints, by section.
type evidence map[string]string

func (e evidence) status(t *testing.T, name string) containerStatus {
	var pods struct {
		Items []struct {
			Metadata struct{ Name string }
			Status   struct{ ContainerStatuses []containerStatus }
		}
	}
	lab.Must(t, json.Unmarshal([]byte(e["pods"]), &pods))
	for _, p := range pods.Items {
		if p.Metadata.Name == name+"-lab" && len(p.Status.ContainerStatuses) > 0 {
			return p.Status.ContainerStatuses[0]
		}
	}
	t.Fatalf("no status of %s in %s", name, e["pods"])
	return containerStatus{}
}

// probes returns kubelet's lines about the probes of a pod that did not succeed.
func (e evidence) probes(name string) string {
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(e["kubelet"])), func(line string) bool { return !strings.Contains(line, "/"+name+"-lab") })
	return strings.Join(lines, "")
}

func TestUnderKubelet(t *testing.T) {
	lab.Need(t, "qemu-system-x86_64", "containerd", "cpio", "apt-get")
	engine.Setup(t)
	e := evidence{}
	for section := range strings.SplitSeq(lab.Host(t, "./guest.sh", prepareGuest(t)).MustSucceed().Stdout, "== ") {
		name, content, _ := strings.Cut(section, "\n")
		e[name] = content
	}

	t.Run("health restarts a slow leak before any fork fails", func(t *testing.T) {
		lab.Contains(t, e.probes("slow"), "PIDs free (need 32)", "a limit that the container cannot see", "under PID 1 actor")
		lab.Contains(t, e["slow"], "started")
		if status := e.status(t, "slow"); status.RestartCount == 0 || strings.Contains(e["slow"], "fork failed") {
			t.Errorf("%+v\n%s", status, e["slow"])
		}
	})
	t.Run("the watchdog restarts a sudden leak, and says why", func(t *testing.T) {
		status := e.status(t, "watched")
		t.Log(status.LastState.Terminated.Message)
		lab.Contains(t, status.LastState.Terminated.Message, "watchdog", "only 0 PIDs free", "zombies")
		if status.RestartCount == 0 || status.LastState.Terminated.ExitCode != 123 {
			t.Errorf("%+v", status)
		}
	})
	t.Run("without it the same leak is never restarted", func(t *testing.T) {
		if status := e.status(t, "unwatched"); status.RestartCount != 0 || strings.Count(e.probes("unwatched"), "Probe errored") < 5 {
			t.Errorf("%+v\n%s", status, e.probes("unwatched"))
		}
	})
	t.Run("a healthy busy pod is left alone", func(t *testing.T) {
		lab.Contains(t, e["busy"], "started")
		if status := e.status(t, "busy"); status.RestartCount != 0 || e.probes("busy") != "" || strings.Contains(e["busy"], "initbox:") {
			t.Errorf("%+v\n%s%s", status, e["busy"], e.probes("busy"))
		}
	})
	t.Run("the sidecar recipe works with no rebuild", func(t *testing.T) {
		lab.Contains(t, e["sidecar"], "kind: Manifest", "PID 1 is initbox, with 0 leftovers", "F healthy: 0 zombies")
	})
}
