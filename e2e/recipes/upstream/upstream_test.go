//go:build upstream

// Package upstream tests the recipes on copies of the real charts and manifests. Use
//
//	make test-upstream ARGO_CHART=DIR ARGO_MANIFESTS=FILE KARGO_CHART=DIR
package upstream

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"initbox/e2e/internal/engine"
	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/recipes"
)

func TestMain(m *testing.M) { lab.Main(m) }

func TestRecipes(t *testing.T) {
	recipes.Test(t, recipes.Sources{
		ArgoChart:     withoutSubcharts(t, source(t, "ARGO_CHART", "Chart.yaml", "charts/argo-cd of argoproj/argo-helm")),
		ArgoManifests: source(t, "ARGO_MANIFESTS", "", "manifests/install.yaml of argoproj/argo-cd"),
		KargoChart:    source(t, "KARGO_CHART", "Chart.yaml", "charts/kargo of akuity/kargo"),
	})
}

// source returns the path in a variable. It is a file, or a directory that holds one.
func source(t *testing.T, variable, file, what string) string {
	path := os.Getenv(variable)
	if info, err := os.Stat(filepath.Join(path, file)); err != nil || info.IsDir() {
		t.Fatalf("%s is %q; set it to the path of %s", variable, path, what)
	}
	return path
}

// withoutSubcharts returns a copy of a chart that helm renders without downloading redis-ha, which is
// off by default.
func withoutSubcharts(t *testing.T, chart string) string {
	dir := filepath.Join(t.TempDir(), "argocd")
	lab.Must(t, os.CopyFS(dir, os.DirFS(chart)))
	lab.Must(t, os.RemoveAll(dir+"/charts"))
	description := engine.Document(t, lab.Read(t, dir+"/Chart.yaml"), "")
	t.Logf("chart %v %v, for Argo CD %v", description["name"], description["version"], description["appVersion"])
	delete(description, "dependencies")
	content, err := json.Marshal(description)
	lab.Must(t, err)
	lab.Must(t, os.WriteFile(dir+"/Chart.yaml", content, 0o644))
	return dir
}
