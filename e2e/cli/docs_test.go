package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"initbox/e2e/internal/lab"
	. "initbox/e2e/internal/shorthand"
)

func TestReferenceListsEveryStatusAsTheBinaryHasIt(t *testing.T) {
	t.Parallel()
	examples := regexp.MustCompile("(?m)^\\| (\\d+) \\|.*\\| `(.*)` \\|$").FindAllStringSubmatch(lab.Read(t, lab.Source("docs/reference.md")), -1)
	var statuses []int
	for _, example := range examples {
		statuses = append(statuses, Run(t, Shell("", example[2])).Exits(lab.Number(example[1])).Status)
	}
	if fmt.Sprint(statuses) != "[1 123 124 125 126 127]" {
		t.Errorf("statuses: %v", statuses)
	}
}

func TestDocsLinkToFilesThatExist(t *testing.T) {
	t.Parallel()
	pages, _ := filepath.Glob(lab.Source("docs/*.md"))
	readme := lab.Read(t, lab.Source("README.md"))
	for _, page := range pages {
		lab.Contains(t, readme, "(docs/"+filepath.Base(page)+")")
	}
	for _, page := range append(pages, lab.Source("README.md")) {
		for _, link := range regexp.MustCompile(`\]\(([^)#]+)`).FindAllStringSubmatch(lab.Read(t, page), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), link[1])); err != nil {
				t.Errorf("%s: %v", filepath.Base(page), err)
			}
		}
	}
}

func TestDocsShowThePluginOfTheRecipe(t *testing.T) {
	t.Parallel()
	lab.Contains(t, lab.Read(t, lab.Source("docs/wrap.md")), lab.Read(t, lab.Source("images/argocd/plugin-sidecar/plugin.yaml")))
}
