package healthz

import (
	"fmt"

	"initbox/internal/text"
)

const noProc = "/proc cannot be read, so processes cannot be counted; mount it in the container"

// account is all that it takes to put a finding into words.
type account struct {
	Options
	adviser
	found   *measurement
	parents []Parent
	users   []User
}

// describe says what crossed which threshold, who is responsible, and what to do.
func (a account) describe(f finding) string {
	m := a.found
	switch f.check {
	case procCheck:
		if outOfDescriptors(m.err) {
			return fmt.Sprintf("processes cannot be counted: %v; %s", m.err, raiseDescriptors)
		}
		return fmt.Sprintf("%s (%v)", noProc, m.err)
	case zombiesCheck:
		return fmt.Sprintf("%s (limit %d)%s: %s", text.Count(m.zombies, "zombie"), a.MaxZombies, a.butFor(m.youngZombies), blame(a.parents, a.onParent))
	case httpCheck, connectCheck:
		verb, advice := "GET", "look at that server's log"
		if f.check == connectCheck {
			verb = "connect to"
		}
		if outOfDescriptors(f.answer.Err) {
			advice = raiseDescriptors
		}
		f.answer.Redirect = short(f.answer.Redirect)
		return fmt.Sprintf("%s %s: %v; %s", verb, short(f.answer.Name), f.answer.Failure(), advice)
	}
	return a.shortage(f) + a.butFor(m.youngTasks) + ": " + a.holders(f)
}

func (a account) shortage(f finding) string {
	u := f.usage
	switch f.check {
	case percentCheck:
		return fmt.Sprintf("%d of %d tasks in use, %g%% of %s (limit %g%%)", u.tasks, u.limit, u.shownPercent(), u.setting, a.MaxPIDPercent)
	case tasksCheck:
		return fmt.Sprintf("%s in use (limit %d)", text.Count(a.found.tasks, "task"), a.MaxPIDs)
	}
	limit := "a limit that the container cannot see"
	if u.source != (source{}) {
		limit = fmt.Sprintf("%s of %d", u.setting, u.limit)
	}
	return fmt.Sprintf("only %s free (need %d) with %d in use, under %s", text.Count(u.free(), "PID"), a.need(a.found.limits), u.tasks, limit)
}

func (a account) holders(f finding) string {
	const advice = `so restarting it would not help; look at them with "initbox inspect" on the node, or raise the limit`
	switch {
	case !f.neighbours:
		return blame(a.users, a.onUser)
	case f.usage.others > 0:
		return fmt.Sprintf("other containers hold %d and this one %d, %s", f.usage.others, f.usage.tasks-f.usage.others, advice)
	}
	return "other containers of the pod may hold the rest, and this one shows no leak, " + advice
}

func (a account) butFor(young int) string {
	if young == 0 {
		return ""
	}
	return fmt.Sprintf(", not counting %d younger than %v", young, a.MinAge)
}

func short(name string) string { return text.Truncate(name, 200) }
