package healthz

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"initbox/healthz/internal/measure"
	"initbox/healthz/internal/wording"
	"initbox/internal/text"
)

// Zombies describes a container's zombies.
type Zombies struct {
	Count int `json:"count"`
	// Parents are the three processes with the most zombies.
	Parents []Parent `json:"parents"`
	// Young counts the zombies under Options.MinAge, and Elsewhere other containers' zombies. Neither is in Count.
	Young     int `json:"young,omitempty"`
	Elsewhere int `json:"elsewhere,omitempty"`
}

// Parent is a process with zombies.
type Parent struct {
	PID   int    `json:"pid"`
	Name  string `json:"name"`
	Count int    `json:"count"`
	// Children are the most common names among its zombies.
	Children []Children `json:"children"`
}

// Children are the zombies of one name.
type Children struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
}

func (p Parent) String() string {
	measured := measure.Parent{PID: p.PID, Name: p.Name, Zombies: p.Count}
	for _, child := range p.Children {
		measured.Children = append(measured.Children, measure.Count{Name: child.Name, Zombies: child.Count})
	}
	return wording.Parent(measured)
}

func parentsOf(c *measure.Container) []Parent {
	parents := []Parent{}
	for _, measured := range c.Parents {
		p := Parent{PID: measured.PID, Name: measured.Name, Count: measured.Zombies}
		for _, child := range measured.Children {
			p.Children = append(p.Children, Children{child.Name, child.Zombies})
		}
		parents = append(parents, p)
	}
	return parents
}

// User is a group of tasks with one explanation: the threads of a process, the trees below
// processes of one name, or one parent's zombies.
//
// Users can be compared with == and serve as keys of a map. Two Users from reports are equal when
// their fields and their Strings are, and a String may name a PID. The JSON form lacks the String, so a
// decoded User is equal only to another decoded one.
type User struct {
	Name      string `json:"name"`
	Tasks     int    `json:"tasks"`
	Processes int    `json:"processes"`
	// Zombies says that the tasks are the zombies of the process called Name.
	Zombies bool `json:"zombies"`
	// Origins says where the processes came from, if Options.Origin is set.
	Origins Origins `json:"origins,omitzero"`

	// description is empty in a User that the caller has made or decoded.
	description string
}

func (u User) String() string {
	switch {
	case u.description != "":
		return u.description
	case u.Zombies:
		return text.Count(u.Tasks, "zombie") + " under " + u.Name
	case u.Processes == 1:
		return text.Count(u.Tasks, "thread") + " of " + u.Name
	}
	return fmt.Sprintf("%s in %d live %s processes", text.Count(u.Tasks, "task"), u.Processes, u.Name)
}

func usersOf(c *measure.Container) (users []User) {
	for _, h := range c.Holders[:min(len(c.Holders), measure.MostNamed)] {
		user := User{Name: h.Name, Tasks: h.Tasks, Processes: h.Processes, Zombies: h.Kind == measure.Zombies, description: wording.Holder(h)}
		copy(user.Origins[:], treesOf(h.ByOrigin))
		users = append(users, user)
	}
	return users
}

// Origins are the largest parts of a User that have an origin, the largest first. Unused entries are
// zero. It is an array because a slice would keep Users from being compared.
type Origins [3]Trees

// MarshalJSON leaves out the unused entries.
func (o Origins) MarshalJSON() ([]byte, error) {
	return json.Marshal(slices.DeleteFunc(o[:], func(trees Trees) bool { return trees == Trees{} }))
}

// Leftovers are the live orphans of a container, and their descendants.
type Leftovers struct {
	Tasks int `json:"tasks"`
	// Largest are the three groups with the most tasks.
	Largest []Trees `json:"largest,omitempty"`
}

// Trees are Count processes of one name and origin, whose Tasks include those of their descendants.
type Trees struct {
	Name   string `json:"name"`
	Origin string `json:"origin,omitempty"`
	Count  int    `json:"count"`
	Tasks  int    `json:"tasks"`
}

func leftoversOf(c *measure.Container) Leftovers {
	return Leftovers{c.LeftoverTasks, treesOf(c.Leftovers)}
}

func treesOf(shares []measure.Share) (trees []Trees) {
	for _, share := range shares {
		trees = append(trees, Trees{share.Name, share.Origin, share.Trees, share.Tasks})
	}
	return trees
}

// summary describes the leftovers for the line of a healthy container.
func (l Leftovers) summary() string {
	var groups []string
	for _, trees := range l.Largest {
		groups = append(groups, wording.Share(measure.Share{Name: trees.Name, Origin: trees.Origin, Size: measure.Size{Trees: trees.Count}}))
	}
	return text.Count(l.Tasks, "task") + " in orphans: " + strings.Join(groups, ", ")
}
