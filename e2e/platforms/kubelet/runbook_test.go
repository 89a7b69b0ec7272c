//go:build kubelet

package kubelet

import (
	"regexp"
	"strings"
	"testing"

	"initbox/e2e/internal/engine"
	"initbox/e2e/internal/lab"
)

// fromRunbook returns what the group of a pattern matches in the runbook.
func fromRunbook(t *testing.T, pattern string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(lab.Read(t, lab.Source("docs/incident.md")))
	if match == nil {
		t.Fatalf("the runbook has no %s", pattern)
	}
	return match[1]
}

// firstStep is the command that the runbook runs in the DaemonSet's pod.
func firstStep(t *testing.T) string { return fromRunbook(t, `kubectl .* exec \S+ -- (.*)`) }

// debugPod is what "kubectl debug node" makes, less its command. The runtime mounts the node's /
// recursively, so this container's own mounts, its cgroup's too, appear again below /host.
const debugPod = `
spec:
  hostIPC: true
  hostNetwork: true
  hostPID: true
  restartPolicy: Never
  tolerations: [{operator: Exists}]
  containers:
    - name: debugger
      image: initbox
      volumeMounts: [{name: host-root, mountPath: /host}]
  volumes: [{name: host-root, hostPath: {path: /}}]
`

// runbookPods are the two that the runbook starts on a node without the DaemonSet.
func runbookPods(t *testing.T) map[string]object {
	debug := engine.Document(t, debugPod, "")
	engine.At(debug, "spec/containers/0").(object)["command"] = strings.Fields(fromRunbook(t, `kubectl debug node/.* -- (.*)`))

	manifest := lab.Read(t, lab.Source("images/monitoring/inspect-once.yaml"))
	critical := engine.Document(t, strings.NewReplacer("NODE", "lab", "INITBOX-IMAGE", "initbox").Replace(manifest), "Pod")

	return map[string]object{"debug": debug, "critical": critical}
}

// To kubelet every static pod is critical, so this cannot show which pods it refuses under PID pressure.
func (e evidence) testRunbook(t *testing.T) {
	row := regexp.MustCompile(`default/leaky-lab/app0 +\d+ +70 +\d+/120 `)
	for way, section := range map[string]string{
		"first step": "first step", "debug pod": "debug", "critical pod": "critical",
	} {
		t.Run("the runbook's "+way+" names a leaking pod, its limit and the cure", func(t *testing.T) {
			if !row.MatchString(e[section]) {
				t.Errorf("no row like %s in:\n%s", row, e[section])
			}
			lab.Contains(t, e[section], "70 git", "initbox init")
		})
	}
}
