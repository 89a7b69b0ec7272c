//go:build monitoring

package monitoring

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"initbox/e2e/internal/engine"
	"initbox/e2e/internal/lab"
)

// raiseAll returns each alert as Prometheus words it for the container "plugin" of the pod "repo-server".
func raiseAll(t *testing.T) []alert {
	const series = `label_replace(label_replace(vector(3), "pod", "repo-server", "", ""), "container", "plugin", "", "")`
	file := engine.Document(t, ruleFile(t), "")
	rules := engine.Items(file, "groups/0/rules")
	for _, rule := range rules {
		rule.(engine.Object)["expr"] = series
	}
	p := startPrometheus(t, encode(t, file))
	p.await(t, fmt.Sprint("count(ALERTS) == ", len(rules)))
	return p.alerts(t)
}

func TestAlertsNameTheContainerAndAdviseWithCare(t *testing.T) {
	t.Parallel()
	manual := lab.Read(t, lab.Source("docs/monitoring.md"))
	restarts := regexp.MustCompile(`(?i)(restart|replac|delet)\w* (the|that) (pod|container)`)
	for _, alert := range raiseAll(t) {
		name, summary, advice := alert.Labels["alertname"], alert.Annotations["summary"], alert.Annotations["description"]
		t.Run(name, func(t *testing.T) {
			lab.Contains(t, manual, "`"+name+"`")
			if aboutANode := name == "InitboxInspectIsBlind"; !aboutANode && !strings.HasPrefix(summary, "repo-server/plugin ") {
				t.Errorf("the summary does not begin with the container: %s", summary)
			}
			if strings.Contains(summary+advice, "error expanding") {
				t.Errorf("%s\n%s", summary, advice)
			}
			if restarts.MatchString(advice) {
				lab.Contains(t, advice, "Argo CD prune")
			}
			if strings.Contains(advice, "--max-orphan-age") {
				lab.Contains(t, advice, "also ends a detached job")
			}
		})
	}
}
