package healthz

import "testing"

// layout is what a container sees of its cgroups. Each has two zombies of its own, under PID 1,
// and sees one under PID 20, which is in the cgroup called neighbour.
type layout struct {
	own, neighbour, mountinfo string
	// cgroups gives "pids.current pids.max" by directory.
	cgroups map[string]string
	want    string
}

func v1(path string) string {
	return "12:memory:/elsewhere\n7:pids:" + path + "\n1:name=systemd:/elsewhere\n0::/elsewhere\n"
}

func v2(path string) string { return "0::" + path + "\n" }

func v1Mounts(root string) string {
	return "700 690 0:60 / /sys/fs/cgroup ro - tmpfs tmpfs rw,mode=755\n" +
		"701 700 0:30 /elsewhere /sys/fs/cgroup/memory ro master:9 - cgroup cgroup rw,memory\n" +
		"702 700 0:31 " + root + " /sys/fs/cgroup/pids ro master:10 - cgroup cgroup rw,pids\n" +
		"703 700 0:32 / /sys/fs/cgroup/unified ro - cgroup2 cgroup2 rw\n"
}

const v2Mount = "700 690 0:27 / /sys/fs/cgroup ro,nosuid - cgroup2 cgroup rw,nsdelegate\n"

const (
	pod       = "/kubepods/burstable/pod1"
	podSlice  = "/kubepods.slice/kubepods-pod1.slice"
	crioScope = podSlice + "/crio-aaa.scope"
)

var layouts = map[string]layout{
	"Docker, v1": {
		v1("/docker/aaa"), v1("/docker/aaab"), v1Mounts("/docker/aaa"),
		map[string]string{"pids": "30 100"}, "30 of 100 tasks in use (30%)",
	},
	"Docker, v1, cgroup namespace": {
		v1("/"), v1("/../bbb"), v1Mounts("/"),
		map[string]string{"pids": "30 100"}, "30 of 100 tasks in use (30%)",
	},
	"Docker, v2": {
		v2("/"), v2("/../docker-bbb.scope"), v2Mount,
		map[string]string{"": "30 100"}, "30 of 100 tasks in use (30%)",
	},
	"Docker, v2, the host's cgroup namespace": {
		v2("/system.slice/docker-aaa.scope"), v2("/system.slice/docker-bbb.scope"), v2Mount,
		map[string]string{"system.slice": "900 max", "system.slice/docker-aaa.scope": "30 100"}, "30 of 100 tasks in use (30%)",
	},
	"containerd, v1": {
		v1(pod + "/aaa"), v1(pod + "/bbb"), v1Mounts(pod + "/aaa"),
		map[string]string{"pids": "30 max"}, "30 tasks in use, limit unknown",
	},
	"containerd, v2": {
		v2("/"), v2("/../bbb"), v2Mount,
		map[string]string{"": "30 max"}, "30 tasks in use, limit unknown",
	},
	"containerd, v2, privileged": {
		v2(pod + "/aaa"), v2(pod + "/bbb"), v2Mount,
		map[string]string{"kubepods": "5000 4194304", pod: "45 60", pod + "/aaa": "30 1000"}, "45 of 60 tasks in use (75%)",
	},
	"CRI-O, v1": {
		v1(crioScope), v1(podSlice + "/crio-bbb.scope"), v1Mounts(crioScope),
		map[string]string{"pids": "30 1024"}, "30 of 1024 tasks in use (3%)",
	},
	"CRI-O, v2, with systemd's TasksMax": {
		v2("/"), v2("/../../crio-bbb.scope/container"), v2Mount,
		map[string]string{"": "30 204459"}, "30 of 204459 tasks in use (0.1%)",
	},
	"CRI-O, v1, a probe's own cgroup": {
		v1(crioScope + "/exec"), v1(podSlice + "/crio-bbb.scope"), v1Mounts(crioScope),
		map[string]string{"pids": "30 1024", "pids/exec": "5 max"}, "30 of 1024 tasks in use (3%)",
	},
	"CRI-O, v2, a probe's own cgroup": {
		v2("/exec"), v2("/../../crio-bbb.scope/container"), v2Mount,
		map[string]string{"": "30 max"}, "30 tasks in use, limit unknown",
	},
	"v2, without the pids controller": {
		v2("/"), v2("/../bbb"), v2Mount, nil, "6 tasks in use, limit unknown",
	},
	"a mount of another cgroup": {
		v1("/docker/aaa"), v1("/docker/bbb"), v1Mounts("/docker/a"),
		map[string]string{"pids": "99 100"}, "6 tasks in use, limit unknown",
	},
	"no cgroup mount": {
		v2("/aaa"), v2("/bbb"), "", nil, "6 tasks in use, limit unknown",
	},
}

func (l layout) files() files {
	f := files{"proc/self": "-> 1", "proc/1/mountinfo": l.mountinfo, "proc/30/gone": ""} // That, before its stat could be read.
	f.add(live(1, 0, "server", 4), l.own)
	f.add(zombie(10, 1), "")
	f.add(zombie(11, 1), "")
	f.add(live(20, 0, "neighbour", 9), l.neighbour)
	f.add(zombie(21, 20), "")
	for dir, figures := range l.cgroups {
		f.limit(dir, figures)
	}
	return f
}

func TestLayouts(t *testing.T) {
	for name, l := range layouts {
		t.Run(name, func(t *testing.T) {
			options := Defaults()
			options.MinFreePIDs = Off
			m := l.files().monitor(t, options)
			want := "healthy: 2 zombies, " + l.want + `; not counting 1 zombie of other containers, which "initbox inspect" shows`
			if err := m.Check(); err != nil || page(m.server, "/healthz") != want {
				t.Errorf("%v; the page is %q, want %q", err, page(m.server, "/healthz"), want)
			}
		})
	}
}
