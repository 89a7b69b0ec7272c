package cli_test

import (
	"cmp"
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

// manual returns the path of each page.
func manual() []string {
	pages, _ := filepath.Glob(lab.Source("docs/*.md"))
	return append(pages, lab.Source("README.md"))
}

func TestREADMELinksToEachPage(t *testing.T) {
	t.Parallel()
	pages, _ := filepath.Glob(lab.Source("docs/*.md"))
	for _, page := range pages {
		lab.Contains(t, lab.Read(t, lab.Source("README.md")), "(docs/"+filepath.Base(page)+")")
	}
}

func TestLinksLeadToFilesAndHeadings(t *testing.T) {
	t.Parallel()
	for _, page := range append(manual(), lab.Source("CHANGELOG.md")) {
		for _, link := range regexp.MustCompile(`\]\(([^)#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(lab.Read(t, page), -1) {
			target, anchor := filepath.Join(filepath.Dir(page), cmp.Or(link[1], filepath.Base(page))), link[2]
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", filepath.Base(page), err)
			} else if anchor != "" && !slices.Contains(anchors(lab.Read(t, target)), anchor) {
				t.Errorf("%s: %s has no heading for #%s", filepath.Base(page), link[1], anchor)
			}
		}
	}
}

// anchors returns the name that GitHub gives to each heading.
func anchors(page string) (names []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}

func TestManualNamesOnlyVariablesThatExist(t *testing.T) {
	t.Parallel()
	// A test of cmd/initbox keeps the reference's tables equal to the commands.
	rows := regexp.MustCompile("(?m)^\\| `--.*").FindAllString(lab.Read(t, lab.Source("docs/reference.md")), -1)
	known := strings.Join(rows, "\n") + "`INITBOX_ENV` `INITBOX_DONE` `INITBOX_VERSION` `INITBOX_IMAGE`"
	for _, page := range manual() {
		for _, name := range regexp.MustCompile(`INITBOX_[A-Z_]+`).FindAllString(lab.Read(t, page), -1) {
			if !strings.Contains(known, "`"+name+"`") {
				t.Errorf("%s names %s", filepath.Base(page), name)
			}
		}
	}
}

// Each console block runs in a container and an empty directory of its own. In the output that it shows,
// "..." stands for any text, and a PID for any other.
func TestExamplesPrintWhatTheManualShows(t *testing.T) {
	blocks := map[string]string{}
	for _, page := range manual() {
		for i, block := range regexp.MustCompile("(?s)```console\n(.*?)```").FindAllStringSubmatch(lab.Read(t, page), -1) {
			blocks[fmt.Sprint(filepath.Base(page), " ", i+1)] = block[1]
		}
	}
	if len(blocks) == 0 {
		t.Fatal("the manual has no console block")
	}
	Cases(t, blocks, func(t *testing.T, block string) {
		if strings.Contains(block, "--user") {
			lab.NeedRoot(t)
		}
		script, shown := "exec 2>&1\n", ""
		for line := range strings.Lines(block) {
			if command, isCommand := strings.CutPrefix(line, "$ "); isCommand {
				script += command
			} else {
				shown += line
			}
		}
		pattern := strings.ReplaceAll(regexp.QuoteMeta(shown), `\.\.\.`, `.*`)
		pattern = regexp.MustCompile(`PID \d+`).ReplaceAllLiteralString(pattern, `PID \d+`)
		setup, _ := lab.Limited(t, 500, false)
		printed := lab.Run(t, lab.Spec{Setup: setup, Args: Argv("sh -c", script), Dir: lab.Dir(t, nil)}).Stdout
		if !regexp.MustCompile(`^` + pattern + `$`).MatchString(printed) {
			t.Errorf("the manual shows:\n%s\nbut the commands print:\n%s", block, printed)
		}
	})
}
