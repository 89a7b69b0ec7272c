package wording

import (
	"fmt"
	"strings"

	"initbox/healthz/internal/measure"
	"initbox/internal/origin"
	"initbox/internal/text"
)

// Parent names some zombies and their parent.
func Parent(p measure.Parent) string {
	var children []string
	rest := p.Zombies
	for _, child := range p.Children {
		children = append(children, fmt.Sprintf("%d %s", child.Zombies, child.Name))
		rest -= child.Zombies
	}
	return fmt.Sprintf("%s under PID %d %s", strings.Join(withOthers(children, rest), ", "), p.PID, p.Name)
}

// withOthers ends a list with the number of items that it leaves out, if there are any.
func withOthers(list []string, leftOut int) []string {
	if leftOut > 0 {
		return append(list, text.Count(leftOut, "other"))
	}
	return list
}

// Holder names a group of tasks. For zombies the text ends in their parent, so that advice on the parent can follow.
func Holder(h measure.Holder) string {
	switch {
	case h.Kind == measure.Zombies:
		return text.Count(h.Tasks, "zombie") + ": " + Parent(h.Parent)
	case h.Orphan == nil:
		return liveTasks(h)
	case h.Orphan.PID == h.PID:
		return liveTasks(h) + ", an orphan"
	}
	return liveTasks(h) + " below the orphan " + named(*h.Orphan)
}

func liveTasks(h measure.Holder) string {
	tasks := text.Count(h.Tasks, "task")
	switch {
	case h.Kind == measure.Threads:
		return text.Count(h.Tasks, "thread") + " of " + named(measure.Named{PID: h.PID, Name: h.Name, Origin: h.Origin})
	case h.Kind == measure.WrapRuns:
		return fmt.Sprintf("%s in %s of %s%s", tasks, text.Count(h.Trees, "run"), h.Name, origins(h))
	case h.Trees == 1:
		return fmt.Sprintf("%s in PID %d %s and its descendants%s", tasks, h.PID, h.Name, origins(h))
	case h.Processes > h.Trees:
		return fmt.Sprintf("%s in %d live %s processes and their descendants%s", tasks, h.Trees, h.Name, origins(h))
	}
	return fmt.Sprintf("%s in %d live %s processes%s", tasks, h.Trees, h.Name, origins(h))
}

// origins returns " (70 gpg-agent from payments, 2 others)", or "" if no origin is known.
func origins(h measure.Holder) string {
	if len(h.ByOrigin) == 0 {
		return ""
	}
	var parts []string
	rest := h.Trees
	for _, share := range h.ByOrigin {
		parts = append(parts, Share(share))
		rest -= share.Trees
	}
	return " (" + strings.Join(withOthers(parts, rest), ", ") + ")"
}

// Share returns "70 gpg-agent from payments".
func Share(s measure.Share) string {
	return fmt.Sprintf("%d %s", s.Trees, origin.Label(s.Name, s.Origin))
}

func named(p measure.Named) string {
	return fmt.Sprintf("PID %d %s", p.PID, origin.Label(p.Name, p.Origin))
}
