package cgroup

import "strings"

// Container is what a cgroup's name tells.
type Container struct {
	// ID and PodUID are empty where the name holds none.
	ID, PodUID string
	// Cgroup is the name, less any cgroups inside the container.
	Cgroup string
}

// Identify knows the names that containerd, CRI-O, Docker and podman give, with either driver:
//
//	/kubepods/burstable/podUID/ID
//	/kubepods.slice/kubepods-podUID.slice/crio-ID.scope/container
//	/system.slice/containerd.service/kubepods-podUID.slice:cri-containerd:ID
//	/docker/ID
//	/machine.slice/libpod-ID.scope
//
// Of a container inside a container, it returns the inner one.
func Identify(name string) Container {
	found := Container{Cgroup: name}
	end := 0 // Where in name the present part ends.
	for part := range strings.SplitSeq(name, "/") {
		end += len(part)
		if uid := podUID(part); uid != "" {
			found = Container{PodUID: uid, Cgroup: name}
		}
		if id := containerID(part); id != "" {
			found.ID, found.Cgroup = id, name[:end]
		}
		end++
	}
	return found
}

func containerID(part string) string {
	const length = 64
	part = strings.TrimSuffix(part, ".scope")
	id := part[strings.LastIndexAny(part, "-:")+1:]
	// The monitor of a container carries its ID, and is no part of it.
	if len(id) != length || !isHex(id) || strings.Contains(part, "conmon") {
		return ""
	}
	return id
}

func podUID(part string) string {
	const digits = 32 // The digits are counted without dashes, which a static pod's uid lacks.
	part, _, _ = strings.Cut(part, ".slice")
	uid, found := strings.CutPrefix(part, "pod")
	if !found {
		_, uid, _ = strings.Cut(part, "-pod")
	}
	uid = strings.ReplaceAll(uid, "_", "-") // In a slice's name a dash means a level, so the uid's dashes are underscores.
	bare := strings.ReplaceAll(uid, "-", "")
	if len(bare) != digits || !isHex(bare) {
		return ""
	}
	return uid
}

func isHex(s string) bool { return strings.Trim(s, "0123456789abcdef") == "" }
