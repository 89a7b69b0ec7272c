package measure

import (
	"os"
	"path"
	"strings"

	"initbox/internal/text"
)

// PodName is empty where it is not known.
type PodName struct{ Namespace, Pod string }

// loggedContainer is what the name of one of kubelet's links tells.
type loggedContainer struct {
	PodName
	name string
	// idStart is as much of the container's id as the name has room for.
	idStart string
}

// names are what kubelet's directories of logs tell. No log is opened.
type names struct {
	byID map[string]loggedContainer
	// cut are the containers whose ids kubelet has cut short, by their pod's uid.
	cut   map[string][]loggedContainer
	byUID map[string]PodName
}

func readNames(root string) names {
	const longestFileName = 255
	n := names{map[string]loggedContainer{}, map[string][]loggedContainer{}, map[string]PodName{}}
	links := root + "/var/log/containers/"
	for _, link := range list(links) {
		if len(link) == longestFileName {
			target, _ := os.Readlink(links + link)
			n.addCutLink(link, target)
		}
		parts := strings.Split(text.Printable(strings.TrimSuffix(link, ".log")), "_") // POD_NAMESPACE_CONTAINER-ID
		if dash := strings.LastIndexByte(parts[len(parts)-1], '-'); len(parts) == 3 && dash >= 0 {
			n.byID[parts[2][dash+1:]] = loggedContainer{PodName: PodName{parts[1], parts[0]}, name: parts[2][:dash]}
		}
	}
	for _, dir := range list(root + "/var/log/pods") {
		n.addPod(dir)
	}
	return n
}

func list(dir string) (names []string) {
	entries, _ := os.ReadDir(dir) // Names are best effort.
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// addPod reads NAMESPACE_POD_UID, and returns the uid.
func (n names) addPod(dir string) (uid string) {
	parts := strings.Split(text.Printable(dir), "_")
	if len(parts) != 3 {
		return ""
	}
	n.byUID[parts[2]] = PodName{parts[0], parts[1]}
	return parts[2]
}

// addCutLink takes the names from the link's target, .../NAMESPACE_POD_UID/CONTAINER/0.log.
func (n names) addCutLink(link, target string) {
	dir := path.Dir(target)
	uid := n.addPod(path.Base(path.Dir(dir)))
	if uid == "" {
		return
	}
	c := loggedContainer{PodName: n.byUID[uid], name: text.Printable(path.Base(dir))}
	if idStart, found := strings.CutPrefix(strings.TrimSuffix(link, ".log"), c.Pod+"_"+c.Namespace+"_"+c.name+"-"); found && idStart != "" {
		c.idStart = idStart
		n.cut[uid] = append(n.cut[uid], c)
	}
}

// find returns the container with an id.
func (n names) find(id, podUID string) (loggedContainer, bool) {
	const shortestStart = 6 // A shorter one might be another container's too.
	for _, c := range n.cut[podUID] {
		if len(c.idStart) >= shortestStart && strings.HasPrefix(id, c.idStart) {
			return c, true
		}
	}
	c, known := n.byID[id]
	return c, known && id != ""
}

// apply names the containers, and returns how many pods are left without a name.
func (n names) apply(containers []Listed) (unnamed int) {
	for i := range containers {
		c := &containers[i]
		if logged, known := n.find(c.ID, c.PodUID); known {
			c.PodName, c.Name = logged.PodName, logged.name
			n.byUID[c.PodUID] = logged.PodName // For its sandbox, which has no log.
		}
	}
	missing := map[string]bool{}
	for i := range containers {
		if c := &containers[i]; c.Pod == "" && c.PodUID != "" {
			c.PodName = n.byUID[c.PodUID]
			if c.Pod == "" {
				missing[c.PodUID] = true
			}
		}
	}
	return len(missing)
}
