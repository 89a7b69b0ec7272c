package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"initbox/e2e/internal/lab"
	. "initbox/e2e/internal/shorthand"
)

// flagsIn returns "--flag VALUE|VARIABLE|default" for each match of a pattern with those groups.
func flagsIn(text, pattern string) (flags []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		flags = append(flags, strings.Join(match[1:], "|"))
	}
	return flags
}

func TestReferenceListsEveryFlagAsTheBinaryHasIt(t *testing.T) {
	t.Parallel()
	var inBinary []string
	for _, command := range Argv("init entrypoint exec health wrap inspect install") {
		help := Run(t, Argv("initbox "+command+" --help")).Exits(0).Stdout
		inBinary = append(inBinary, flagsIn(help, `(?m)^  (--\S+(?: \S+)*?) +(INITBOX_\w+)\n.*?(?:\(default: (.*)\))?$`)...)
	}
	documented := flagsIn(lab.Read(t, lab.Source("docs/reference.md")), "(?m)^\\| `(--.*?)` \\| `(\\w+)` \\|(?: `(.*?)`)? \\|")
	slices.Sort(inBinary)
	slices.Sort(documented)
	if inBinary, documented = slices.Compact(inBinary), slices.Compact(documented); len(inBinary) == 0 || !slices.Equal(inBinary, documented) {
		t.Errorf("the binary has:\n%s\nthe reference has:\n%s", strings.Join(inBinary, "\n"), strings.Join(documented, "\n"))
	}
}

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
