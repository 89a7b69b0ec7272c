//go:build images

package images

import (
	"path/filepath"
	"strings"
	"testing"

	"initbox/e2e/internal/engine"
	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/recipes"
)

func TestRecipesOnStandInCharts(t *testing.T) {
	recipes.Test(t, recipes.Sources{ArgoChart: "testdata/argo-cd", ArgoManifests: "testdata/repo-server.yaml", KargoChart: "testdata/kargo"})
}

func TestKargosComponentOnAManifestWithoutLabels(t *testing.T) {
	deployment := engine.Document(t, engine.Kustomize(t, "testdata/kargo-controller.yaml", "images/kargo/controller"), "Deployment")
	engine.Expect(t, engine.At(deployment, "spec/template/spec/containers/0"), engine.Object{
		"env/INITBOX_LISTEN/value": ":18100", "env/1/name": "GOMAXPROCS", "command/0": "/sbin/tini",
	})
}

func TestValuesNameTheListsThatTheyReplace(t *testing.T) {
	files, _ := filepath.Glob(lab.Source("images/*/values*.yaml"))
	if len(files) == 0 {
		t.Fatal("no values")
	}
	for _, file := range files {
		content := lab.Read(t, file)
		var header string
		for line := range strings.Lines(content) {
			if !strings.HasPrefix(line, "#") {
				break
			}
			header += line
		}
		_, warning, _ := strings.Cut(header, "Helm replaces lists")
		for _, section := range engine.Document(t, content, "") {
			for key, value := range section.(engine.Object) {
				if _, isList := value.([]any); isList && !strings.Contains(warning, key) {
					t.Errorf("%s replaces %s without a word", file, key)
				}
			}
		}
	}
}
