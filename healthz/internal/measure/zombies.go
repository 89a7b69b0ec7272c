package measure

import (
	"maps"
	"slices"

	"initbox/internal/procfs"
	"initbox/internal/text"
)

// parents groups the zombies that count by parent and name, and returns the few largest groups.
func (s *survey) parents() (parents []Parent) {
	counts := map[int]map[string]int{}
	for _, zombie := range s.zombies {
		if counts[zombie.Parent] == nil {
			counts[zombie.Parent] = map[string]int{}
		}
		counts[zombie.Parent][zombie.Name]++
	}
	for _, pid := range slices.Sorted(maps.Keys(counts)) {
		p := Parent{PID: pid}
		for _, zombies := range counts[pid] {
			p.Zombies += zombies
		}
		parents = append(parents, p)
	}
	sortLargestFirst(parents, func(p *Parent) int { return p.Zombies })
	parents = few(parents)
	for i := range parents {
		p := &parents[i]
		process, visible := s.census.find(p.PID)
		p.Name, p.Children, p.Role = text.Printable(process.Name), highestCounts(counts[p.PID]), s.roleOf(p.PID)
		p.NeverReaped, p.Busy = visible && !process.HasReaped, len(s.children[p.PID]) > 0
	}
	return parents
}

// zombiesByParent counts those of any age under the names of their parents.
func (s *survey) zombiesByParent() []Count {
	byName := map[string]int{}
	for _, zombies := range [][]procfs.Process{s.zombies, s.youngZombies} {
		for _, zombie := range zombies {
			parent, _ := s.census.find(zombie.Parent)
			byName[parent.Name]++
		}
	}
	return highestCounts(byName)
}

// highestCounts merges the names that print alike, since each may become a label.
func highestCounts(byName map[string]int) (counts []Count) {
	printable := map[string]int{}
	for name, zombies := range byName {
		printable[text.Printable(name)] += zombies
	}
	for _, name := range slices.Sorted(maps.Keys(printable)) {
		counts = append(counts, Count{name, printable[name]})
	}
	sortLargestFirst(counts, func(c *Count) int { return c.Zombies })
	return few(counts)
}
