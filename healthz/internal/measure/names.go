package measure

import (
	"os"
	"path"
	"strings"

	"initbox/internal/text"
)

// PodName names a pod. Its fields are empty where the name is not known.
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
		if len(parts) != 3 {
			continue
		}
		pod, namespace, nameAndID := parts[0], parts[1], parts[2]
		if dash := strings.LastIndexByte(nameAndID, '-'); dash >= 0 {
			n.byID[nameAndID[dash+1:]] = loggedContainer{PodName: PodName{namespace, pod}, name: nameAndID[:dash]}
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

// addPod records the pod of a directory called NAMESPACE_POD_UID. It returns the uid, or "" for any other name.
func (n names) addPod(dir string) (uid string) {
	parts := strings.Split(text.Printable(dir), "_")
	if len(parts) != 3 {
		return ""
	}
	n.byUID[parts[2]] = PodName{parts[0], parts[1]}
	return parts[2]
}

// addCutLink records a container whose link kubelet has cut short. The whole names are in the link's
// target, .../NAMESPACE_POD_UID/CONTAINER/0.log.
func (n names) addCutLink(link, target string) {
	dir := path.Dir(target)
	uid := n.addPod(path.Base(path.Dir(dir)))
	if uid == "" {
		return
	}
	c := loggedContainer{PodName: n.byUID[uid], name: text.Printable(path.Base(dir))}
	idStart, found := strings.CutPrefix(strings.TrimSuffix(link, ".log"), c.Pod+"_"+c.Namespace+"_"+c.name+"-")
	if found && idStart != "" {
		c.idStart = idStart
		n.cut[uid] = append(n.cut[uid], c)
	}
}

// find returns the container with an id.
// If the names of pod, namespace and container have over 242 bytes together, kubelet's link holds too little of the
// id to match. The container then goes by its id, and the alert InitboxForksRefused takes it for a sandbox.
func (n names) find(id, podUID string) (loggedContainer, bool) {
	const shortestStart = 6 // A shorter start might match another container's id too.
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
			n.byUID[c.PodUID] = logged.PodName // This names the pod's sandbox too, which has no log.
		}
	}
	missing := map[string]bool{}
	for i := range containers {
		c := &containers[i]
		if c.Pod == "" && c.PodUID != "" {
			c.PodName = n.byUID[c.PodUID]
			if c.Pod == "" {
				missing[c.PodUID] = true
			}
		}
	}
	return len(missing)
}
