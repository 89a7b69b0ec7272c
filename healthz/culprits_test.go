package healthz

import (
	"encoding/json"
	"testing"

	"initbox/healthz/internal/measure"
)

// userFrom returns a User of ssh processes, two from each of the origins.
func userFrom(origins ...string) User {
	holder := measure.Holder{Kind: measure.Orphans, Share: measure.Share{Name: "ssh", Size: measure.Size{Trees: 9, Processes: 9, Tasks: 9}}}
	for _, origin := range origins {
		holder.ByOrigin = append(holder.ByOrigin, measure.Share{Name: "ssh", Origin: origin, Size: measure.Size{Trees: 2, Tasks: 2}})
	}
	return usersOf(&measure.Container{Culprits: measure.Culprits{Holders: []measure.Holder{holder}}})[0]
}

func TestUsersAreComparedByValue(t *testing.T) {
	seen := map[User]bool{userFrom("a", "b"): true}
	if !seen[userFrom("a", "b")] || seen[userFrom("a", "c")] || seen[userFrom()] {
		t.Errorf("only a User with the same origins may be equal to the one in %v", seen)
	}
}

func TestUsersJSONHasOnlyTheOriginsThatThereAre(t *testing.T) {
	const start = `{"name":"ssh","tasks":9,"processes":9,"zombies":false`
	entry := func(origin string) string { return `{"name":"ssh","origin":"` + origin + `","count":2,"tasks":2}` }
	for user, want := range map[User]string{
		userFrom():              start + "}",
		userFrom("a"):           start + `,"origins":[` + entry("a") + "]}",
		userFrom("a", "b", "c"): start + `,"origins":[` + entry("a") + "," + entry("b") + "," + entry("c") + "]}",
	} {
		encoded, err := json.Marshal(user)
		if err != nil || string(encoded) != want {
			t.Errorf("got %s (%v), want %s", encoded, err, want)
		}
		var decoded User
		if err := json.Unmarshal(encoded, &decoded); err != nil || decoded.Origins != user.Origins {
			t.Errorf("%s was decoded as %#v (%v)", encoded, decoded, err)
		}
	}
}
