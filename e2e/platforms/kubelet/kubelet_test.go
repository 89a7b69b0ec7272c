//go:build kubelet

// Package kubelet runs initbox under a real kubelet with a pod PID limit, in an emulated guest with
// cgroup v2. Use "make test-kubelet".
package kubelet

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"initbox/e2e/internal/engine"
	"initbox/e2e/internal/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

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
	lab.Must(t, json.Unmarshal([]byte(e["status of "+name]), &pods))
	for _, p := range pods.Items {
		if p.Metadata.Name == name+"-lab" && len(p.Status.ContainerStatuses) > 0 {
			return p.Status.ContainerStatuses[0]
		}
	}
	t.Fatalf("no status of %s in %s", name, e["status of "+name])
	return containerStatus{}
}

// probes returns kubelet's lines about the probes of a pod that did not succeed.
func (e evidence) probes(name string) string { return strings.TrimSpace(e["probes of "+name]) }

// metric checks that the page of a pod has a line that matches a pattern.
func (e evidence) metric(t *testing.T, name, pattern string) {
	t.Helper()
	if !regexp.MustCompile("(?m)^" + pattern + "$").MatchString(e["metrics of "+name]) {
		t.Errorf("no %s in:\n%s", pattern, e["metrics of "+name])
	}
}

// leftAlone checks that a pod's first container has lived only once.
func (e evidence) leftAlone(t *testing.T, name string) {
	t.Helper()
	if status := e.status(t, name); status.RestartCount != 0 || e.probes(name) != "" || strings.Contains(e[name], "stopping the workload") {
		t.Errorf("%+v\n%s%s", status, e[name], e.probes(name))
	}
}

// stoppedByWatchdog checks that a pod's first container was restarted, and what kubelet knows of the reason.
func (e evidence) stoppedByWatchdog(t *testing.T, name string, reason ...string) {
	t.Helper()
	status := e.status(t, name)
	t.Log(status.LastState.Terminated.Message)
	lab.Contains(t, status.LastState.Terminated.Message, append(reason, "watchdog")...)
	if status.RestartCount == 0 || status.LastState.Terminated.ExitCode != 123 {
		t.Errorf("%+v\n%s", status, e[name])
	}
}

func TestUnderKubelet(t *testing.T) {
	lab.Need(t, "qemu-system-x86_64", "containerd", "cpio", "apt-get")
	engine.Setup(t)
	e := evidence{}
	for section := range strings.SplitSeq(lab.Host(t, "./guest.sh", prepareGuest(t)).MustSucceed().Stdout, "== ") {
		name, content, _ := strings.Cut(section, "\n")
		e[name] = content
	}
	t.Log(e["events"])
	if e["missed"] != "" {
		t.Errorf("the guest gave up waiting for:\n%s", e["missed"])
	}
	e.testLeaks(t)
	e.testLoad(t)
	e.testRecipes(t)
	e.testRunbook(t)
}

func (e evidence) testLeaks(t *testing.T) {
	t.Run("health restarts a slow leak before any fork fails", func(t *testing.T) {
		lab.Contains(t, e.probes("slow"), "PIDs free (need 32)", "a limit that the container cannot see", "under PID 1 actor")
		lab.Contains(t, e["slow"], "started")
		if status := e.status(t, "slow"); status.RestartCount == 0 || strings.Contains(e["slow"], "fork failed") {
			t.Errorf("%+v\n%s", status, e["slow"])
		}
	})
	t.Run("the watchdog restarts a sudden leak, and says why", func(t *testing.T) {
		e.stoppedByWatchdog(t, "watched", "only 0 PIDs free", "zombies")
	})
	// Now and then runc does start a probe in a full container. That probe gets no thread and fails, which kubelet counts.
	t.Run("without it an exec probe that cannot start brings no restart", func(t *testing.T) {
		status, probes := e.status(t, "unwatched"), e.probes("unwatched")
		errored, failed := strings.Count(probes, "Probe errored"), strings.Count(probes, "Probe failed")
		if errored <= failureThreshold || status.RestartCount > failed/failureThreshold {
			t.Errorf("%+v\n%s", status, probes)
		}
	})
	t.Run("an httpGet probe restarts that same full container", func(t *testing.T) {
		lab.Contains(t, e.probes("served"), "Probe failed", "statuscode: 503")
		if status := e.status(t, "served"); status.RestartCount == 0 || status.LastState.Terminated.ExitCode != 143 {
			t.Errorf("%+v\n%s\n%s", status, e["served"], e.probes("served"))
		}
	})
	t.Run("the DaemonSet names a leaking pod that has no initbox, with its hidden limit", func(t *testing.T) {
		const leaky = `\{.*namespace="default".*pod="leaky-lab".*container="app0".*\} `
		e.metric(t, "inspect", `initbox_zombies`+leaky+"70")
		e.metric(t, "inspect", `initbox_zombies_by_parent`+leaky+"70")
		e.metric(t, "inspect", `initbox_pid_limit`+leaky+"120")
		e.leftAlone(t, "inspect")
	})
}

func (e evidence) testLoad(t *testing.T) {
	t.Run("a healthy busy pod is left alone", func(t *testing.T) {
		lab.Contains(t, e["busy"], "started")
		if status := e.status(t, "busy"); status.RestartCount != 0 || e.probes("busy") != "" || strings.Contains(e["busy"], "initbox:") {
			t.Errorf("%+v\n%s%s", status, e["busy"], e.probes("busy"))
		}
	})
	t.Run("work that nearly fills the pod is restarted with --min-age 0", func(t *testing.T) {
		e.stoppedByWatchdog(t, "crowded", "PIDs free", "--min-age")
	})
	t.Run("and left alone with a longer one", func(t *testing.T) {
		e.leftAlone(t, "rendering")
		e.metric(t, "rendering", "initbox_healthy 1")
		e.metric(t, "rendering", `initbox_tasks 1\d\d`)
	})
	t.Run("a neighbour's leak brings a warning, and no restart", func(t *testing.T) {
		lab.Contains(t, e["neighbour"], "other containers")
		e.leftAlone(t, "neighbour")
		e.metric(t, "neighbour", "initbox_healthy 1")
	})
}

func (e evidence) testRecipes(t *testing.T) {
	t.Run("the sidecar recipe works with no rebuild", func(t *testing.T) {
		lab.Contains(t, e["sidecar"], "output of init", "manifests: output of generate", "PID 1 is initbox, with 0 leftovers", "\nhealthy: 0 zombies")
		if strings.Contains(e["sidecar"], "manifests: output of init") {
			t.Error("what the first step printed is among the manifests")
		}
	})
	t.Run("the probe recipe makes the HTTP check that it displaced", func(t *testing.T) {
		lab.Contains(t, e["sidecar"], "url:/healthz", "response:200")
		e.leftAlone(t, "sidecar")
	})
	t.Run("a sidecar that the policy has changed runs under initbox", func(t *testing.T) {
		lab.Contains(t, e["policy"], "serving under /var/run/initbox-sidecars/initbox, with []")
		e.leftAlone(t, "policy")
		e.metric(t, "policy", "initbox_orphans_reaped_total 1")
	})
	t.Run("the operator's recipe ends the orphan that blocks the server", func(t *testing.T) {
		lab.Contains(t, e["operator"], " ssh, which has made no progress", "], under initbox")
		e.leftAlone(t, "operator")
	})
	for name, uid := range map[string]string{"argocd": "999", "kargo": "65532"} {
		t.Run("initbox takes tini's place in the stock image of "+name, func(t *testing.T) {
			lab.Contains(t, e[name], "started as uid "+uid+", under initbox "+release, "/usr/bin/tini: Read-only file system", "/file: Read-only file system",
				"Connection refused", "\nhealthy: 0 zombies")
		})
	}
	t.Run("a watchdog that only warns measures a git leak", func(t *testing.T) {
		lab.Contains(t, e["kargo"], "check failed", "live ssh processes")
		e.leftAlone(t, "kargo")
		e.metric(t, "kargo", "initbox_healthy 0")
		e.metric(t, "kargo", "initbox_leftover_tasks 14")
	})
	t.Run("one that restarts leaves the preset's time for the calls", func(t *testing.T) {
		e.stoppedByWatchdog(t, "argocd", "live ssh processes")
		lab.Contains(t, e["argocd"], "stopped gracefully")
	})
}
