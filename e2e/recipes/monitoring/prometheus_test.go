//go:build monitoring

package monitoring

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"initbox/e2e/internal/engine"
	"initbox/e2e/internal/lab"
)

type labels = map[string]string

// target is a pod's port as the operator finds it for a PodMonitor.
type target struct {
	monitor string
	site    lab.Site
	labels  labels
}

type prometheus struct{ site lab.Site }

func startPrometheus(t *testing.T, rules string, targets ...target) prometheus {
	ports := map[string][]any{}
	for _, target := range targets {
		ports[target.monitor] = append(ports[target.monitor], map[string]any{"targets": []string{target.site.Address}, "labels": target.labels})
	}
	var jobs []any
	for name := range ports {
		monitor := object(t, source(t, "podmonitor.yaml"), "PodMonitor", name)
		jobs = append(jobs, map[string]any{
			"job_name":        "monitoring/" + name,
			"static_configs":  ports[name],
			"relabel_configs": engine.At(monitor, "spec/podMetricsEndpoints/0/relabelings"),
		})
	}
	config := encode(t, map[string]any{
		"global": labels{"scrape_interval": "1s", "evaluation_interval": "1s"}, "rule_files": []string{"rules.yaml"}, "scrape_configs": jobs,
	})
	config = strings.NewReplacer("sourceLabels", "source_labels", "targetLabel", "target_label").Replace(config)
	p, dir := prometheus{lab.NewSite(t)}, lab.Dir(t, map[string]string{"config.yaml": config, "rules.yaml": rules})
	lab.Start(t, lab.Spec{Dir: dir, Args: []string{
		lab.Which(t, "prometheus"), "--config.file=config.yaml", "--storage.tsdb.path=data", "--web.listen-address=" + p.site.Address,
	}}).Await("ready to receive web requests")
	return p
}

type sample struct {
	Metric labels
	Value  [2]any
}

// api puts the data of an answer in into.
func (p prometheus) api(t *testing.T, path string, into any) {
	t.Helper()
	status, body := p.site.Get("/api/v1/" + path)
	if status != http.StatusOK {
		t.Fatalf("%s: %s", path, body)
	}
	lab.Must(t, json.Unmarshal([]byte(body), &struct{ Data any }{into}))
}

func (p prometheus) query(t *testing.T, expression string) []sample {
	t.Helper()
	var data struct{ Result []sample }
	p.api(t, "query?query="+url.QueryEscape(expression), &data)
	return data.Result
}

type alert struct{ Labels, Annotations labels }

// alerts returns those that are pending or firing.
func (p prometheus) alerts(t *testing.T) []alert {
	t.Helper()
	var data struct{ Alerts []alert }
	p.api(t, "alerts", &data)
	return data.Alerts
}

func (p prometheus) await(t *testing.T, expression string) {
	t.Helper()
	lab.Eventually(t, "Prometheus has "+expression, func() bool { return len(p.query(t, expression)) > 0 })
}
