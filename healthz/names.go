package healthz

import (
	"os"
	"strings"

	"initbox/internal/text"
)

type podName struct{ namespace, pod string }

type containerName struct {
	podName
	container string
}

// names are what the names of kubelet's log files tell. No file is opened.
type names struct {
	byID  map[string]containerName
	byUID map[string]podName
}

func readNames(root string) names {
	n := names{map[string]containerName{}, map[string]podName{}}
	for pod, rest := range triples(root + "/var/log/containers") { // POD_NAMESPACE_CONTAINER-ID.log
		if dash := strings.LastIndexByte(rest, '-'); dash >= 0 {
			n.byID[strings.TrimSuffix(rest[dash+1:], ".log")] = containerName{podName{pod[1], pod[0]}, rest[:dash]}
		}
	}
	for pod, uid := range triples(root + "/var/log/pods") { // NAMESPACE_POD_UID
		n.byUID[uid] = podName{pod[0], pod[1]}
	}
	return n
}

// triples yields the first two parts, and the third, of each name in dir that has three.
func triples(dir string) func(yield func([]string, string) bool) {
	entries, _ := os.ReadDir(dir) // Names are best effort.
	return func(yield func([]string, string) bool) {
		for _, entry := range entries {
			if parts := strings.Split(text.Printable(entry.Name()), "_"); len(parts) == 3 && !yield(parts[:2], parts[2]) {
				return
			}
		}
	}
}

// apply names the containers, and returns how many pods are left without a name.
func (n names) apply(containers []Container) (unnamed int) {
	for i := range containers {
		c := &containers[i]
		if name, known := n.byID[c.ID]; known && c.ID != "" {
			c.Namespace, c.Pod, c.Name = name.namespace, name.pod, name.container
			n.byUID[c.PodUID] = name.podName // For its sandbox, which has no log.
		}
	}
	missing := map[string]bool{}
	for i := range containers {
		if c := &containers[i]; c.Pod == "" && c.PodUID != "" {
			name, known := n.byUID[c.PodUID]
			c.Namespace, c.Pod = name.namespace, name.pod
			if !known {
				missing[c.PodUID] = true
			}
		}
	}
	return len(missing)
}
