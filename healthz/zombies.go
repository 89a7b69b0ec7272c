package healthz

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"initbox/internal/text"
)

// settleTime is how long a parent has to reap a zombie before that counts as lingering.
const settleTime = 100 * time.Millisecond

func (c *checker) checkZombies() {
	tooMany := func() bool { return c.MaxZombies != Off && len(c.zombies) > c.MaxZombies }
	// If none has gone by the first of these, enough have lingered and we need not wait for the rest.
	for _, seen := range []time.Time{c.crossed, c.ended} {
		before := len(c.zombies)
		if !tooMany() {
			return
		}
		time.Sleep(time.Until(seen.Add(settleTime)))
		if c.zombies = slices.DeleteFunc(c.zombies, c.gone); len(c.zombies) == before {
			break
		}
	}
	if !tooMany() {
		return
	}
	parents := c.parents()
	var others []string
	for _, p := range parents[1:] {
		others = append(others, p.String())
	}
	c.fail("%s (limit %d): %v, %s%s", text.Count(len(c.zombies), "zombie"), c.MaxZombies, parents[0], parents[0].advice(), also(others))
}

// parent is a process with zombies.
type parent struct {
	PID   int    `json:"pid"`
	Name  string `json:"name"`
	Count int    `json:"count"`
	// Children are its most common zombies.
	Children []namedCount `json:"children"`
}

type namedCount struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
}

// parents groups the zombies by parent and name, and returns the few largest groups.
func (c *checker) parents() []parent {
	names := map[int]string{}
	counts := map[int]map[string]int{}
	for _, zombie := range c.zombies {
		if counts[zombie.Parent] == nil {
			names[zombie.Parent], counts[zombie.Parent] = "(not visible)", map[string]int{}
		}
		counts[zombie.Parent][zombie.Name]++
	}
	for _, p := range c.live {
		if counts[p.PID] != nil {
			names[p.PID] = text.Printable(p.Name)
		}
	}
	parents := []parent{}
	for pid, byName := range counts {
		p := parent{PID: pid, Name: names[pid]}
		for _, name := range slices.Sorted(maps.Keys(byName)) {
			p.Count += byName[name]
			p.Children = append(p.Children, namedCount{text.Printable(name), byName[name]})
		}
		slices.SortStableFunc(p.Children, func(a, b namedCount) int { return b.Count - a.Count })
		p.Children = p.Children[:min(len(p.Children), mostNamed)]
		parents = append(parents, p)
	}
	slices.SortFunc(parents, func(a, b parent) int { return cmp.Or(b.Count-a.Count, a.PID-b.PID) })
	return parents[:min(len(parents), mostNamed)]
}

func (p parent) String() string {
	var children []string
	rest := p.Count
	for _, child := range p.Children {
		children = append(children, fmt.Sprintf("%d %s", child.Count, child.Name))
		rest -= child.Count
	}
	if rest > 0 {
		children = append(children, text.Count(rest, "other"))
	}
	return fmt.Sprintf("%s under PID %d %s", strings.Join(children, ", "), p.PID, p.Name)
}

func (p parent) advice() string {
	if p.PID == 1 {
		return `which does not reap; start it with "initbox init --"`
	}
	return "which is alive and never waits for them, so no init can help; fix that program to wait for its children"
}
