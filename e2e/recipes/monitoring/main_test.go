//go:build monitoring

// Package monitoring tests images/monitoring with Prometheus' own programs.
package monitoring

import (
	"errors"
	"io"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"initbox/e2e/internal/engine"
	"initbox/e2e/internal/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

func source(t *testing.T, name string) string {
	return lab.Read(t, lab.Source("images/monitoring/"+name))
}

// object returns one of those in a YAML stream.
func object(t *testing.T, stream, kind, name string) map[string]any {
	t.Helper()
	for decoder := yaml.NewDecoder(strings.NewReader(stream)); ; {
		var document map[string]any
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			t.Fatalf("no %s %s in:\n%s", kind, name, stream)
		}
		if lab.Must(t, err); document["kind"] == kind && engine.At(document, "metadata/name") == name {
			return document
		}
	}
}

func encode(t *testing.T, value any) string {
	text, err := yaml.Marshal(value)
	lab.Must(t, err)
	return string(text)
}

// ruleFile is the alerts as the operator would hand them to Prometheus.
func ruleFile(t *testing.T) string {
	return encode(t, object(t, source(t, "alerts.yaml"), "PrometheusRule", "initbox")["spec"])
}

func TestAlertsFireOnLeaksAndNotOnWork(t *testing.T) {
	t.Parallel()
	promtool := lab.Which(t, "promtool")
	dir := lab.Dir(t, map[string]string{"rules.yaml": ruleFile(t), "test.yaml": source(t, "alerts_test.yaml")})
	lab.Host(t, promtool, "check", "rules", "--lint-fatal", dir+"/rules.yaml").Exits(0)
	lab.Host(t, promtool, "test", "rules", dir+"/test.yaml").Exits(0)
}

func TestKustomizationHoldsTogether(t *testing.T) {
	t.Parallel()
	built := lab.Host(t, lab.Which(t, "kustomize"), "build", lab.Source("images/monitoring")).MustSucceed().Quietly().Stdout
	object(t, built, "PrometheusRule", "initbox")
	pod, monitor := engine.At(object(t, built, "DaemonSet", "initbox-inspect"), "spec/template"), object(t, built, "PodMonitor", "initbox-inspect")
	quota := object(t, built, "ResourceQuota", "initbox-inspect")
	for what, pair := range map[string][2]any{
		"labels":    {engine.At(pod, "metadata/labels"), engine.At(monitor, "spec/selector/matchLabels")},
		"port":      {engine.At(pod, "spec/containers/0/ports/0/name"), engine.At(monitor, "spec/podMetricsEndpoints/0/port")},
		"quota":     {engine.At(pod, "spec/priorityClassName"), engine.At(quota, "spec/scopeSelector/matchExpressions/0/values/0")},
		"dashboard": {engine.At(object(t, built, "ConfigMap", "initbox-dashboard"), "data/initbox.json"), source(t, "dashboard.json")},
	} {
		if pair[0] == nil || encode(t, pair[0]) != encode(t, pair[1]) {
			t.Errorf("%s: %v, but %v", what, pair[0], pair[1])
		}
	}
}
