package measure

import (
	"maps"
	"slices"

	"initbox/internal/procfs"
	"initbox/internal/text"
)

// parents groups the zombies that count by parent and name, and returns the few largest groups.
func (a *analysis) parents() []Parent {
	parents := []Parent{} // JSON is to have [] for none, and not null.
	counts := map[int]map[string]int{}
	for _, zombie := range a.zombies {
		if counts[zombie.Parent] == nil {
			counts[zombie.Parent] = map[string]int{}
		}
		counts[zombie.Parent][zombie.Name]++
	}
	for _, pid := range slices.Sorted(maps.Keys(counts)) {
		p := Parent{PID: pid}
		for _, zombies := range counts[pid] {
			p.Count += zombies
		}
		parents = append(parents, p)
	}
	parents = Few(LargestFirst(parents, func(p Parent) int { return p.Count }))
	for i := range parents {
		p := &parents[i]
		process, visible := a.snapshot.find(p.PID)
		p.Name = text.Printable(process.Name)
		p.Children = highestCounts(counts[p.PID])
		p.Role = a.roleOf(p.PID)
		p.NeverReaped = visible && process.ChildFaults == 0
		p.Busy = len(a.tree.Children[p.PID]) > 0
	}
	return parents
}

// zombiesByParent counts the zombies of any age under the names of their parents.
func (a *analysis) zombiesByParent() []Count {
	byName := map[string]int{}
	for _, zombies := range [][]procfs.Process{a.zombies, a.youngZombies} {
		for _, zombie := range zombies {
			parent, _ := a.snapshot.find(zombie.Parent)
			byName[parent.Name]++
		}
	}
	return highestCounts(byName)
}

// highestCounts returns the few names with the most zombies. It merges names that print alike, since a name
// may become the label of a metric, and two series must not have the same labels.
func highestCounts(byName map[string]int) (counts []Count) {
	printable := map[string]int{}
	for name, zombies := range byName {
		printable[text.Printable(name)] += zombies
	}
	for _, name := range slices.Sorted(maps.Keys(printable)) {
		counts = append(counts, Count{name, printable[name]})
	}
	return Few(LargestFirst(counts, func(c Count) int { return c.Count }))
}
