package wording

import (
	"errors"
	"fmt"
	"io/fs"

	"initbox/healthz/internal/measure"
	"initbox/internal/text"
)

// Notes say what a check of one container could not see. A watchdog logs each distinct note once, so a
// note must hold no figure that changes.
func (d Describer) Notes() (notes []string) {
	if why := d.Found.Untried; why != nil {
		wayOut := "declare the limit with --pid-limit, and set --min-free-pids off"
		if d.PIDLimit > 0 {
			wayOut = "set --min-free-pids off to rely on --pid-limit alone"
		}
		notes = append(notes, fmt.Sprintf("cannot see whether a hidden limit leaves PIDs free: %v; %s", why, wayOut))
	}
	if d.Found.OriginErr != nil {
		notes = append(notes, unknownOrigins(d.Found.OriginErr, `"initbox inspect --origin NAME" reads it as root on the node`))
	}
	return notes
}

// LeftHost is the note on a URL that redirects to another host.
func LeftHost(url string) string {
	return "cannot see whether " + text.Printable(url) + " works: it redirects to another host, which counts as success; " +
		"ask a path that does not, or send what a proxy would, such as --http-header 'X-Forwarded-Proto: https'"
}

func unknownOrigins(why error, wayOut string) string {
	const cannot = "cannot see the origin of some processes: "
	if errors.Is(why, fs.ErrPermission) {
		return cannot + "they are another user's, or hide their environment as gpg-agent and ssh-agent may; " + wayOut
	}
	return cannot + why.Error()
}

// ViewNotes say what a look at the node below root could not see.
func ViewNotes(view measure.View, root string) (notes []string) {
	if view.Unreadable > 0 {
		notes = append(notes, fmt.Sprintf("%d of the processes may not be read, so a leak among them goes unseen; under hidepid run this as root or in the group of its gid=, "+
			"and under SELinux with a type such as spc_t", view.Unreadable))
	}
	if view.Partial {
		notes = append(notes, fmt.Sprintf("only %d of the node's tasks are in view; for all, run this on the node, or with its /proc below --root", view.InView))
	}
	if view.UnseenCgroups > 0 {
		notes = append(notes, fmt.Sprintf("the limits of %s are not in %s/sys/fs/cgroup; for them, mount the node's below --root", text.Count(view.UnseenCgroups, "cgroup"), root))
	}
	if view.UnnamedPods > 0 {
		notes = append(notes, fmt.Sprintf("the names of %s are not in %s/var/log/containers; for them, mount the node's below --root", text.Count(view.UnnamedPods, "pod"), root))
	}
	for _, c := range view.Containers {
		if c.OriginErr != nil {
			notes = append(notes, unknownOrigins(c.OriginErr, "run this as root, with CAP_SYS_PTRACE"))
			break
		}
	}
	for i, line := range notes {
		notes[i] = text.Printable(line)
	}
	return notes
}

// Elsewhere tells of the zombies of other containers.
func Elsewhere(zombies int) string {
	return fmt.Sprintf(`not counting %s of other containers, which "initbox inspect" shows`, text.Count(zombies, "zombie"))
}
