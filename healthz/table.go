package healthz

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"initbox/healthz/internal/judge"
	"initbox/healthz/internal/measure"
	"initbox/internal/text"
)

// Table is the inspection for a person, in lines of at most width columns where that can be done.
// A width that is not positive means 80. Unless all is set, the table has the ten worst containers, and
// advice on the three worst.
func (in Inspection) Table(width int, all bool) string {
	const mostRows, usualWidth = 10, 80
	if width <= 0 {
		width = usualWidth
	}
	shown := in.Containers
	if !all {
		shown = shown[:min(len(shown), mostRows)]
	}
	var out strings.Builder
	out.WriteString(in.Node.String() + "\n\n")
	writeRows(&out, shown, width)
	if hidden := len(in.Containers) - len(shown); hidden > 0 {
		fmt.Fprintf(&out, "and %d more; --all shows them\n", hidden)
	}
	for i, c := range shown {
		if c.Advice == "" {
			continue
		}
		if i >= measure.MostNamed && !all {
			out.WriteString("\n--all has advice on more.\n")
			break
		}
		out.WriteString("\n" + c.title() + "\n" + fold("  ", c.Advice, width))
	}
	if len(in.Notes) > 0 {
		out.WriteString("\n")
	}
	for _, line := range in.Notes {
		out.WriteString(fold(note, line, width))
	}
	return out.String()
}

func (n Node) String() string {
	if n.Limit == nil {
		return "node: " + text.Count(n.Tasks, "task") + " in use, limit unknown"
	}
	return fmt.Sprintf("node: %d of %d tasks in use (%g%%)", n.Tasks, *n.Limit, measure.Usage{Tasks: n.Tasks, Limit: *n.Limit}.ShownPercent())
}

// title returns the most telling name that is known for the container.
func (c *Container) title() string {
	const shortID = 12 // As the runtimes' own tools print and take it.
	id := c.ID[:min(len(c.ID), shortID)]
	switch {
	case c.Pod != "":
		return strings.TrimSuffix(c.Namespace+"/"+c.Pod+"/"+cmp.Or(c.Name, id), "/")
	case c.ID != "" && c.PodUID != "":
		return "pod " + c.PodUID + "/" + id
	}
	return cmp.Or(id, c.Cgroup, "(no cgroup)")
}

func (c *Container) cells() []string {
	limit := "-"
	if c.Limit != nil && c.Usage != nil {
		limit = fmt.Sprintf("%d/%d", *c.Usage, *c.Limit)
	}
	return []string{c.title(), strconv.Itoa(c.Tasks), strconv.Itoa(c.Zombies), limit, c.culprit()}
}

// culprit names the process behind the largest leak, or else whoever has the most tasks.
func (c *Container) culprit() string {
	if c.found == nil || len(c.found.Groups) == 0 { // A Container that was decoded from JSON has no c.found.
		return "-"
	}
	return append(judge.Leaks(c.found), c.found.Groups[0])[0].Name
}

// writeRows writes the table. The column of names gets the width that the other columns leave.
func writeRows(out *strings.Builder, containers []Container, width int) {
	const gap, narrowestName = 2, 16
	rows := [][]string{{"CONTAINER", "TASKS", "ZOMBIES", "USED/LIMIT", "PROCESS"}}
	for _, c := range containers {
		rows = append(rows, c.cells())
	}
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	widths[4] = min(widths[4], narrowestName)
	widths[0] = min(widths[0], max(narrowestName, width-widths[1]-widths[2]-widths[3]-widths[4]-4*gap))
	for _, row := range rows {
		fmt.Fprintf(out, "%-*s  %*s  %*s  %*s  %s\n",
			widths[0], shorten(row[0], widths[0]), widths[1], row[1], widths[2], row[2], widths[3], row[3], shorten(row[4], widths[4]))
	}
}

// shorten cuts from the middle, as names differ at both ends.
func shorten(name string, width int) string {
	const mark = ".."
	runes := []rune(name)
	if len(runes) <= width {
		return name
	}
	head := (width - len(mark)) / 2
	return string(runes[:head]) + mark + string(runes[len(runes)-(width-len(mark)-head):])
}

// fold breaks a sentence into lines. The first line begins with prefix, and the others are indented as far.
func fold(prefix, sentence string, width int) string {
	var folded, line string
	indent := strings.Repeat(" ", len(prefix))
	for _, word := range wordsOf(sentence) {
		switch {
		case line == "":
			line = prefix + word
		case utf8.RuneCountInString(line+" "+word) > width:
			folded += line + "\n"
			line = indent + word
		default:
			line += " " + word
		}
	}
	return folded + line + "\n"
}

// wordsOf splits a sentence at spaces, but keeps a quoted initbox command as one word, so that it can be copied.
func wordsOf(sentence string) (words []string) {
	quoted := false
	for word := range strings.SplitSeq(sentence, " ") {
		if quoted {
			words[len(words)-1] += " " + word
		} else {
			words = append(words, word)
		}
		if word == `"initbox` {
			quoted = true
		} else if strings.Contains(word, `"`) {
			quoted = false
		}
	}
	return words
}
