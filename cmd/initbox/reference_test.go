package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "write the tables of the reference")

const reference = "../../docs/reference.md"

// generatedTable is a marker that names a command, and all up to the next heading.
var generatedTable = regexp.MustCompile(`(?m)^<!-- flags: (\w+) -->\n[^#]*`)

func TestReferenceHasEachCommandsFlags(t *testing.T) {
	page, err := os.ReadFile(reference)
	if err != nil {
		t.Fatal(err)
	}
	missing := newCommands()
	shown := map[string]bool{}
	want := generatedTable.ReplaceAllStringFunc(string(page), func(old string) string {
		name := generatedTable.FindStringSubmatch(old)[1]
		at := slices.IndexFunc(missing, func(c *command) bool { return c.name == name })
		if at < 0 {
			t.Fatalf("%s is no command, or has two tables", name)
		}
		table := flagTable(missing[at], shown)
		missing = slices.Delete(missing, at, at+1)
		return "<!-- flags: " + name + " -->\n\n" + table
	})
	for _, c := range missing {
		if len(c.ownOptions()) > 0 {
			t.Errorf("the reference has no marker for %s", c.name)
		}
	}
	if *update {
		err = os.WriteFile(reference, []byte(want), 0o644)
	} else if want != string(page) {
		t.Error(`the reference is out of date; run "go generate ./cmd/initbox"`)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// flagTable has a row for each option that no earlier table has shown, and a sentence that names the others.
func flagTable(c *command, shown map[string]bool) string {
	c.defineOptions()
	var table string
	var repeated []string
	for _, o := range c.options {
		before, rest, _ := strings.Cut(o.usage(), "`")
		value, after, _ := strings.Cut(rest, "`")
		row := fmt.Sprintf("| `%s` | `%s` | %s | %s |\n", strings.TrimSpace("--"+o.name+" "+value), o.variable, asCode(o.byDefault), before+asCode(value)+after)
		switch {
		case o.isExplainedElsewhere:
		case shown[row]:
			repeated = append(repeated, asCode("--"+o.name))
		default:
			shown[row] = true
			table += row
		}
	}
	if table != "" {
		table = "| Flag | Variable | Default | Meaning |\n|---|---|---|---|\n" + table + "\n"
	}
	if len(repeated) > 0 {
		table += "As above: " + strings.Join(repeated, ", ") + ".\n\n"
	}
	return table
}

func asCode(s string) string {
	if s == "" {
		return ""
	}
	return "`" + s + "`"
}
