package healthz

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"initbox/internal/procfs"
)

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

func (l layout) write(t *testing.T) string {
	root := t.TempDir()
	files := map[string]string{"proc/1/mountinfo": l.mountinfo, "proc/1/cgroup": l.own, "proc/20/cgroup": l.neighbour}
	process := func(pid int, state string, parent, threads int) {
		files[fmt.Sprintf("proc/%d/stat", pid)] = fmt.Sprintf("%d (name) %s %d 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 %d 0 100 0\n", pid, state, parent, threads)
	}
	process(1, "S", 0, 4)
	process(10, "Z", 1, 1)
	process(11, "Z", 1, 1)
	process(20, "S", 0, 9)
	process(21, "Z", 20, 1)
	files["proc/30/gone"] = "" // Before its stat could be read.
	for dir, figures := range l.cgroups {
		var current, limit string
		_, _ = fmt.Sscan(figures, &current, &limit)
		files["sys/fs/cgroup/"+dir+"/pids.current"], files["sys/fs/cgroup/"+dir+"/pids.max"] = current+"\n", limit+"\n"
	}
	for name, content := range files {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink("1", root+"/proc/self"); err != nil {
		t.Fatal(err)
	}
	return root
}

func TestLayouts(t *testing.T) {
	for name, l := range layouts {
		t.Run(name, func(t *testing.T) {
			options := Defaults()
			options.MinFreePIDs = Off
			c, err := newChecker(options, &procfs.FS{Root: l.write(t)})
			if err != nil {
				t.Fatal(err)
			}
			c.userLimit = func(*procfs.FS) int { return Off } // The real one is no part of the fixture.
			c.locate()
			c.check()
			if got, want := c.report().String(), "healthy: 2 zombies, "+l.want+`; not counting 1 zombie of other containers, which "initbox inspect" shows`; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}
