package healthz

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"initbox/internal/text"
)

// user is a group of tasks with one explanation: the processes of one name, or one parent's zombies.
type user struct {
	Name      string `json:"name"`
	Tasks     int    `json:"tasks"`
	Processes int    `json:"processes"`
	// Zombies says that the tasks are the zombies of the process called Name.
	Zombies bool `json:"zombies"`

	description, advice string
}

// largestUsers returns the few groups that hold the most of this container's tasks.
func (c *checker) largestUsers() []user {
	var users []user
	for _, p := range c.parents() {
		users = append(users, user{p.Name, p.Count, p.Count, true, "zombies (" + p.String() + ")", p.advice()})
	}
	index := map[string]int{}
	for p := range c.ourProcesses {
		if _, seen := index[p.Name]; !seen {
			index[p.Name] = len(users)
			users = append(users, user{Name: text.Printable(p.Name)})
		}
		u := &users[index[p.Name]]
		u.Tasks, u.Processes = u.Tasks+p.Threads, u.Processes+1
		if u.Processes == 1 {
			u.description = fmt.Sprintf("%s of PID %d %s", text.Count(u.Tasks, "thread"), p.PID, u.Name)
			u.advice = "the largest user; cap its threads, or raise the limit"
		} else {
			u.description = fmt.Sprintf("%d tasks in %d live %s processes", u.Tasks, u.Processes, u.Name)
			u.advice = `the largest user; run what leaves them behind under "initbox wrap --", or raise the limit`
		}
	}
	slices.SortStableFunc(users, func(a, b user) int { return cmp.Compare(b.Tasks, a.Tasks) })
	return users[:min(len(users), mostNamed)]
}

// blameFor records each problem with PIDs as a failure, with the largest users of tasks.
func (c *checker) blameFor(problems []string) {
	if len(problems) > 0 {
		c.users = c.largestUsers()
	}
	for _, problem := range problems {
		c.fail("%s: %s", problem, blame(c.users))
	}
}

// blame names the users, with advice on the first.
func blame(users []user) string {
	if len(users) == 0 {
		return "no process of this container is visible; look at the others in the pod, or raise the limit"
	}
	var others []string
	for _, u := range users[1:] {
		others = append(others, u.description)
	}
	return users[0].description + ", " + users[0].advice + also(others)
}

func also(others []string) string {
	if len(others) == 0 {
		return ""
	}
	return "; also " + strings.Join(others, "; ")
}
