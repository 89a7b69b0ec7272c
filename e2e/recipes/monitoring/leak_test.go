//go:build monitoring

package monitoring

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"initbox/e2e/internal/engine"
	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
)

// containerID is unlike that of any other run on this machine.
var containerID = fmt.Sprintf("%064x", os.Getpid())

// startBarePod leaks without initbox, to 90% of a limit that it cannot see.
func startBarePod(t *testing.T) {
	pod := lab.NewCgroup(t, "pids").Named(fmt.Sprintf("pod%032x", os.Getpid()))
	pod.Set("pids.max", 200)
	box := lab.Serve(t, lab.Spec{Setup: pod.Named(containerID).Inside()})
	box.Do(fmt.Sprint("zombies ", 180-pod.Tasks(), " git"))
}

// startDaemonSet runs inspect with the DaemonSet's user, arguments and mounts, and nothing else of the node's.
func startDaemonSet(t *testing.T) target {
	pod := engine.At(object(t, source(t, "daemonset.yaml"), "DaemonSet", "initbox-inspect"), "spec/template/spec")
	container, site := engine.At(pod, "containers/0"), lab.NewSite(t)
	root := lab.Dir(t, map[string]string{"proc/.keep": "", "bin/.keep": ""})
	spec := lab.Spec{Args: []string{"/bin/initbox"}, Setup: protocol.Setup{
		Root: root, ReadOnly: true, UID: engine.At(container, "securityContext/runAsUser").(int),
		Mounts: []protocol.Mount{{Source: lab.Bin, Target: root + "/bin", Flags: syscall.MS_BIND}},
	}}
	for i, mount := range engine.At(container, "volumeMounts").([]any) {
		from, to := engine.At(pod, fmt.Sprint("volumes/", i, "/hostPath/path")).(string), root+engine.At(mount, "mountPath").(string)
		if from == "/var/log/containers" {
			from = lab.Dir(t, map[string]string{"repo-server_argocd_plugin-" + containerID + ".log": "-> /var/log/pods/0.log"})
		}
		lab.Must(t, os.MkdirAll(to, 0o755))
		spec.Mounts = append(spec.Mounts, protocol.Mount{Source: from, Target: to, Flags: syscall.MS_BIND | syscall.MS_REC})
	}
	for _, arg := range engine.At(container, "args").([]any) {
		spec.Args = append(spec.Args, strings.Replace(arg.(string), ":9100", site.Address, 1))
	}
	lab.Start(t, spec)
	site.Await("/metrics", containerID)
	return target{"initbox-inspect", site, labels{
		"namespace": "monitoring", "pod": "initbox-inspect-x", "container": "inspect", "__meta_kubernetes_pod_node_name": "worker",
	}}
}

// startWatchedPod leaks under an init with --listen, from a parent with a hostile name.
func startWatchedPod(t *testing.T) target {
	const hostile = "a\"} 1\n\\\xff"
	setup, _ := lab.Limited(t, 1000, false)
	site, dir := lab.NewSite(t), lab.Dir(t, map[string]string{hostile: "-> " + lab.Bin + "/actor"})
	lab.Start(t, lab.Spec{Setup: setup, Args: append(strings.Fields("initbox init --watch 100ms --min-age 0 --watch-failures off --listen "+site.Address),
		dir+"/"+hostile, "orphans 5", "zombies 120", "sleep")})
	site.Await("/healthz", "120 zombies")
	return target{"initbox", site, labels{
		"namespace": "argocd", "pod": "controller", "container": "initbox",
		"__meta_kubernetes_pod_container_init": "true", "__meta_kubernetes_pod_node_name": "worker", portName: "initbox",
	}}
}

// startBlockedPod has one fork refused, and then waits for the output of an orphan.
func startBlockedPod(t *testing.T) target {
	setup, _ := lab.Limited(t, 200, false)
	site := lab.NewSite(t)
	lab.Start(t, lab.Spec{Setup: setup, Args: append(
		strings.Fields("initbox init --watch 100ms --watch-failures off --min-age 100ms --max-pids 500 --origin APP --listen "+site.Address),
		"sh", "-c", "output=$(APP=payments sleep 1000 & exec actor fill)")})
	site.Await("/metrics", "initbox_blocking_orphans 1\n")
	site.Await("/metrics", "initbox_forks_refused_total 1\n")
	site.Await("/metrics", "initbox_zombies 1\n") // Only the actor is left, for which the shell has not waited yet.
	site.Await("/metrics", "initbox_healthy 1\n")
	return target{"initbox", site, labels{
		"namespace": "argocd", "pod": "renderer", "container": "helm", "__meta_kubernetes_pod_node_name": "worker", portName: "initbox-1",
	}}
}

const portName = "__meta_kubernetes_pod_container_port_name"

func TestPodMonitorPicksPortsByName(t *testing.T) {
	t.Parallel()
	site := lab.NewSite(t)
	lab.Start(t, lab.Spec{Args: strings.Fields("initbox init --listen " + site.Address + " sleep 1000")})
	var targets []target
	for _, name := range []string{"initbox", "initbox-1", "initbox-vault", "metrics", "initboxes", ""} {
		targets = append(targets, target{"initbox", site, labels{portName: name, "port": name}})
	}
	p := startPrometheus(t, ruleFile(t), targets...)
	p.await(t, `count(initbox_build_info{port=~"initbox|initbox-1|initbox-vault"}) == 3`)
	var found struct{ ActiveTargets []any }
	p.api(t, "targets", &found)
	if len(found.ActiveTargets) != 3 {
		t.Errorf("it scrapes %v", found.ActiveTargets)
	}
}

func TestPrometheusScrapesRealLeaks(t *testing.T) {
	t.Parallel()
	startBarePod(t)
	targets := []target{startDaemonSet(t), startWatchedPod(t), startBlockedPod(t)}
	p := startPrometheus(t, ruleFile(t), targets...)
	p.await(t, `count(count_over_time(initbox_build_info[1m]) >= 2) == 3`)

	t.Run("promtool finds nothing wrong with any exporter", func(t *testing.T) {
		for _, target := range targets {
			_, page := target.site.Get("/metrics")
			check := exec.Command(lab.Which(t, "promtool"), "check", "metrics")
			check.Stdin = strings.NewReader(page)
			if output, err := check.CombinedOutput(); err != nil || len(output) > 0 {
				t.Errorf("%s: %v\n%s", target.monitor, err, output)
			}
		}
	})
	t.Run("series name what they describe", func(t *testing.T) {
		for _, expression := range []string{
			`initbox_pid_limit{node="worker", namespace="argocd", pod="repo-server", container="plugin"} == 200`,
			`initbox_pid_limit{node="worker", source="node", namespace="", pod="", container=""}`,
			`initbox_zombies_by_parent{node="worker", pod="controller", container="", parent="a\"} 1\\n\\\\xff"} == 120`,
			`initbox_leftover_tasks_by_name{pod="renderer", container="helm", name="sleep", origin="payments"} == 1`,
			`initbox_pid_limit{pod="renderer", source="max-pids"} == 500 and initbox_pid_usage`,
			`initbox_leftover_tasks{pod="repo-server", container="plugin"}`,
			`initbox_forks_refused_total{pod="repo-server", container="plugin"} == 0`,
			`initbox_unreadable_processes{node="worker", pod=""} == 0`,
			`absent({namespace="monitoring"})`,
		} {
			if len(p.query(t, expression)) != 1 {
				t.Errorf("not one series: %s", expression)
			}
		}
	})
	t.Run("each series that the alerts or the dashboard use is served", func(t *testing.T) {
		names := regexp.MustCompile(`initbox_\w+`).FindAllString(ruleFile(t)+source(t, "dashboard.json"), -1)
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			if len(p.query(t, name)) == 0 {
				t.Errorf("nothing exports %s", name)
			}
		}
	})
	t.Run("alerts", func(t *testing.T) { testAlerts(t, p) })
	t.Run("dashboard", func(t *testing.T) { testDashboard(t, p) })
}

func testAlerts(t *testing.T, p prometheus) {
	want := []string{
		"controller keeps failing its check, and nothing restarts it",
		"renderer/helm is under a PID limit that has refused forks, about 1",
		"renderer/helm waits for an orphan that makes no progress",
		"repo-server/plugin uses 90% of its PID limit",
	}
	p.await(t, fmt.Sprint(`count(ALERTS{namespace="argocd"}) >= `, len(want)))
	var summaries []string
	for _, alert := range p.alerts(t) {
		if alert.Labels["namespace"] == "argocd" {
			summaries = append(summaries, alert.Annotations["summary"])
		}
	}
	if slices.Sort(summaries); !slices.Equal(summaries, want) {
		t.Errorf("pending: %q", summaries)
	}
}

func testDashboard(t *testing.T, p prometheus) {
	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	lab.Must(t, json.Unmarshal([]byte(source(t, "dashboard.json")), &dashboard))
	for _, variable := range dashboard.Templating.List {
		if parts := regexp.MustCompile(`^label_values\((\w+), (\w+)\)$`).FindStringSubmatch(variable.Query); variable.Type == "query" &&
			(parts == nil || len(p.query(t, fmt.Sprintf(`%s{%s!=""}`, parts[1], parts[2]))) == 0) {
			t.Errorf("no values for %s", variable.Query)
		}
	}
	shown := ""
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			for _, namespace := range []string{".*", "argocd"} {
				expression := strings.NewReplacer("$node", "worker", "$namespace", namespace, "$__rate_interval", "1m").Replace(target.Expr)
				samples := p.query(t, expression)
				if len(samples) == 0 {
					t.Errorf("%s is empty: %s", panel.Title, expression)
				}
				for _, s := range samples {
					shown += fmt.Sprintf("%s in %s: %s %s %v\n", panel.Title, namespace, s.Metric["pod"], s.Metric["parent"]+s.Metric["origin"], s.Value[1])
				}
			}
		}
	}
	lab.Contains(t, shown, "Fullest PID limit in argocd:   0.9\n", "Containers that fail their check in argocd:   1\n",
		"Zombies in argocd: controller  120\n", "Whose zombies they are in argocd: repo-server actor 1", "Tasks in argocd: repo-server  180\n",
		"Blocking orphans in argocd:   1\n", "Leftovers in argocd: renderer  1\n", "Whose leftovers they are in argocd: renderer payments 1\n")
}
