package healthz

import (
	"maps"
	"slices"
	"sort"

	"initbox/internal/inits"
	"initbox/internal/procfs"
	"initbox/internal/text"
)

// mostNamed is how many culprits of one kind a report lists.
const mostNamed = 3

// role is what a process does about orphans.
type role int

const (
	// ordinary gets none.
	ordinary role = iota
	// firstProcess is PID 1 of its namespace, and so gets them all, but is no init that we know.
	firstProcess
	// anInit reaps them.
	anInit
	// ourInit can also end them.
	ourInit
)

// Each "initbox wrap" is a front and its child, the keeper. Together they are one user, wrapName.
const keeperName, wrapName = "initbox-keeper", "initbox wrap"

func (c *census) roleOf(pid int) role {
	p, visible := c.find(pid)
	var isInit, isInitbox bool
	if visible {
		isInit, isInitbox = inits.Recognize(c.fs, p)
	}
	switch {
	case p.Name == keeperName:
		return ordinary
	case isInitbox:
		return ourInit
	case isInit:
		return anInit
	case pid == 1 || visible && c.fs.InnerPID(pid) == 1:
		return firstProcess
	}
	return ordinary
}

// parents groups zombies by parent and name, and returns the few largest groups.
func (c *census) parents(zombies []procfs.Process) []Parent {
	counts := map[int]map[string]int{}
	for _, zombie := range zombies {
		if counts[zombie.Parent] == nil {
			counts[zombie.Parent] = map[string]int{}
		}
		counts[zombie.Parent][zombie.Name]++
	}
	parents := []Parent{}
	for _, pid := range slices.Sorted(maps.Keys(counts)) {
		p, byName := Parent{PID: pid}, counts[pid]
		for _, name := range slices.Sorted(maps.Keys(byName)) {
			p.Count += byName[name]
			p.Children = append(p.Children, Children{text.Printable(name), byName[name]})
		}
		p.Children = largestFew(p.Children, func(c Children) int { return c.Count })
		parents = append(parents, p)
	}
	parents = largestFew(parents, func(p Parent) int { return p.Count })
	for i := range parents {
		p := &parents[i]
		process, visible := c.find(p.PID)
		p.Name, p.role, p.neverReaped, p.busy = text.Printable(process.Name), c.roleOf(p.PID), visible && !process.HasReaped, c.hasLiveChild(p.PID)
	}
	return parents
}

// byParentName counts zombies under the names of their parents, and returns the few highest counts.
func (c *census) byParentName(zombies []procfs.Process) (counts []Children) {
	byName := map[string]int{}
	for _, zombie := range zombies {
		parent, _ := c.find(zombie.Parent)
		byName[text.Printable(parent.Name)]++
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		counts = append(counts, Children{name, byName[name]})
	}
	return largestFew(counts, func(c Children) int { return c.Count })
}

// largestFew keeps the order of equals. Package slices would add a sort to the binary for each T.
func largestFew[T any](all []T, size func(T) int) []T {
	sort.SliceStable(all, func(i, j int) bool { return size(all[i]) > size(all[j]) })
	return all[:min(len(all), mostNamed)]
}

func (c *census) hasLiveChild(pid int) bool {
	if c.liveParents == nil {
		c.liveParents = map[int]bool{}
		for _, p := range c.live {
			c.liveParents[p.Parent] = c.liveParents[p.Parent] || p.Name != probeName
		}
	}
	return c.liveParents[pid]
}

// users returns the few groups that hold the most of a container's tasks.
func (c *census) users(live []procfs.Process, parents []Parent) []User {
	var users []User
	for _, p := range parents {
		users = append(users, User{Name: p.Name, Tasks: p.Count, Processes: p.Count, Zombies: true, parent: p})
	}
	fronts := map[int]bool{}
	for _, p := range live {
		if p.Name == keeperName {
			fronts[p.Parent] = true
		}
	}
	groups := map[string][]*procfs.Process{}
	for i, p := range live {
		if fronts[p.PID] || p.Name == keeperName {
			p.Name = wrapName
		}
		groups[p.Name] = append(groups[p.Name], &live[i])
	}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		u := User{Name: name, Processes: len(groups[name]), pid: groups[name][0].PID}
		for _, p := range groups[name] {
			u.Tasks += p.Threads
		}
		users = append(users, u)
	}
	users = largestFew(users, func(u User) int { return u.Tasks })
	for i := range users {
		if u := &users[i]; !u.Zombies {
			u.Name, u.parent.role = text.Printable(u.Name), c.roleOfMost(groups[u.Name])
		}
	}
	return users
}

// roleOfMost returns the role of the process that is the parent of most of group, if one is.
func (c *census) roleOfMost(group []*procfs.Process) role {
	children := map[int]int{}
	for _, p := range group {
		children[p.Parent]++
		if children[p.Parent] > len(group)/2 {
			return c.roleOf(p.Parent)
		}
	}
	return ordinary
}
