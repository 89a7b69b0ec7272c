package healthz

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"
)

const (
	someID  = "3f9c2b7a1d04e6c5b8a79f0e1d2c3b4a5968778695a4b3c2d1e0f1a2b3c4d5e6"
	otherID = "0a1b2c3d4e5f60718293a4b5c6d7e8f900112233445566778899aabbccddeeff"
	someUID = "7d4e1c2a-93b5-4f60-8a17-c0ffee123456"
)

var spell = strings.NewReplacer("<id>", someID, "<other>", otherID, "<uid>", someUID,
	"<u_id>", strings.ReplaceAll(someUID, "-", "_"), "<static>", strings.ReplaceAll(someUID, "-", "")).Replace

// places gives the cgroup of a container's processes, and what is to be made of it. A * stands
// between the container's cgroup and one inside it.
var places = map[string]struct{ cgroup, id, uid string }{
	"containerd, cgroupfs":             {"/kubepods/burstable/pod<uid>/<id>", "<id>", "<uid>"},
	"containerd, cgroupfs, guaranteed": {"/kubepods/pod<uid>/<id>", "<id>", "<uid>"},
	"containerd, a static pod":         {"/kubepods/burstable/pod<static>/<id>", "<id>", "<static>"},
	"containerd, systemd":              {"/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod<u_id>.slice/cri-containerd-<id>.scope", "<id>", "<uid>"},
	"containerd, mixed drivers":        {"/system.slice/containerd.service/kubepods-besteffort-pod<u_id>.slice:cri-containerd:<id>", "<id>", "<uid>"},
	"containerd, in kind":              {"/docker/<other>/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-pod<u_id>.slice/cri-containerd-<id>.scope", "<id>", "<uid>"},
	"containerd alone":                 {"/default/<id>", "<id>", ""},
	"CRI-O, cgroupfs":                  {"/kubepods/besteffort/pod<uid>/crio-<id>", "<id>", "<uid>"},
	"CRI-O, systemd":                   {"/kubepods.slice/kubepods-pod<u_id>.slice/crio-<id>.scope*/container", "<id>", "<uid>"},
	"CRI-O's monitor":                  {"/kubepods.slice/kubepods-pod<u_id>.slice/crio-conmon-<id>.scope", "", "<uid>"},
	"Docker, cgroupfs":                 {"/docker/<id>", "<id>", ""},
	"Docker, systemd":                  {"/system.slice/docker-<id>.scope*/init.scope", "<id>", ""},
	"Docker under kubelet":             {"/kubepods.slice/kubepods-pod<u_id>.slice/docker-<id>.scope", "<id>", "<uid>"},
	"podman, cgroupfs":                 {"/libpod_parent/libpod-<id>", "<id>", ""},
	"podman, systemd":                  {"/machine.slice/libpod-<id>.scope*/container", "<id>", ""},
	"podman, rootless":                 {"/user.slice/user-1000.slice/user@1000.service/user.slice/libpod-<id>.scope*/container", "<id>", ""},
	"podman, in a pod of its own":      {"/machine.slice/machine-libpod_pod_<other>.slice/libpod-<id>.scope", "<id>", ""},
	"podman's monitor":                 {"/machine.slice/libpod-conmon-<id>.scope", "", ""},
	"a service":                        {"/system.slice/podman.service", "", ""},
}

// node has a container with three zombies, under a limit of 60 above it. The reader's cgroup
// namespace begins at origin.
func node(t *testing.T, cgroup string, onV1 bool, origin string) files {
	own, inner, _ := strings.Cut(cgroup, "*")
	membership, top, mount := v2, "", " - cgroup2 cgroup2 rw\n"
	if onV1 {
		membership, top, mount = v1, "/pids", " - cgroup cgroup rw,pids\n"
	}
	seen := func(name string) string {
		relative, err := filepath.Rel(origin, name)
		if err != nil {
			t.Fatal(err)
		}
		if relative == "." {
			return "/"
		}
		return "/" + relative
	}
	f := files{
		"proc/self": "-> 900", "proc/loadavg": "0.1 0.1 0.1 1/18 900\n", "proc/sys/kernel/pid_max": "32768\n", "proc/sys/kernel/threads-max": "20000\n",
		"proc/900/mountinfo": "1 0 0:27 / /sys/fs/cgroup" + top + " ro" + mount + "2 0 0:27 " + seen("/") + " ROOT/sys/fs/cgroup" + top + " ro" + mount,
		"proc/500/status":    "Name:\tserver\nNSpid:\t500\t1\n",

		"sys/fs/cgroup" + top + origin + "/cgroup.procs":                     fmt.Sprintln(os.Getpid()),
		spell("var/log/containers/repo-server-5d_argocd_my-plugin-<id>.log"): "-> /nowhere",
	}
	f.add(live(1, 0, "systemd", 1), membership(seen("/")))
	f.add(live(2, 0, "kthreadd", 1), membership(seen("/")))
	f.add(live(900, 0, "initbox", 4), membership("/"))
	f.add(live(500, 0, "server", 9), membership(seen(own+inner)))
	for pid := 501; pid <= 503; pid++ {
		f.add(zombie(pid, 500), membership(seen("/"))) // As on v1.
	}
	f.limit(top+own, "12 5000")
	f.limit(top+path.Dir(own), "13 60")
	return f
}

func inspect(t *testing.T, f files) Inspection {
	t.Helper()
	in, err := Inspector{Root: f.write(t)}.Inspect()
	if err != nil {
		t.Fatal(err)
	}
	return in
}

func TestInspectKnowsEachRuntimeOnEitherVersionFromAnyNamespace(t *testing.T) {
	for name, place := range places {
		cgroup := spell(place.cgroup)
		own, _, _ := strings.Cut(cgroup, "*")
		want := fmt.Sprint([]any{spell(place.id), spell(place.uid), own, 12, 3, 60})
		for _, onV1 := range []bool{false, true} {
			for _, origin := range []string{"/", "/elsewhere/debug", path.Dir(own) + "/debug"} {
				in := inspect(t, node(t, cgroup, onV1, origin))
				c := in.Containers[0]
				if c.Limit == nil || fmt.Sprint([]any{c.ID, c.PodUID, c.Cgroup, c.Tasks, c.Zombies, *c.Limit}) != want {
					t.Errorf("%s, v1 %v, from %s: %+v", name, onV1, origin, c)
				}
				if named := c.title() == "argocd/repo-server-5d/my-plugin"; named != (place.id != "") {
					t.Errorf("%s is called %s", name, c.title())
				}
			}
		}
	}
}

func TestInspectSeesALimitThatCrunSetsOnlyOnItsChild(t *testing.T) {
	f := node(t, spell(places["podman, systemd"].cgroup), false, "/")
	f.limit(spell("/machine.slice/libpod-<id>.scope/container"), "12 14")
	if c := inspect(t, f).Containers[0]; c.Limit == nil || *c.Limit != 14 || !strings.Contains(c.Advice, "of pids.max") {
		t.Errorf("%+v", c)
	}
}

func TestInspectNamesAPodWhoseLinkKubeletHasCut(t *testing.T) {
	for length, container := range map[int]string{175: "my-plugin", 220: "my-plugin", 230: someID[:12], 253: someID[:12]} {
		pod := strings.Repeat("p", length)
		f := without(node(t, spell(places["containerd, cgroupfs"].cgroup), false, "/"), "var/")
		link := (pod + "_argocd_my-plugin-" + someID)[:251] + ".log"
		f["var/log/containers/"+link] = "-> /var/log/pods/argocd_" + pod + "_" + someUID + "/my-plugin/0.log"
		if in := inspect(t, f); in.Containers[0].title() != "argocd/"+pod+"/"+container || len(in.Notes) > 0 {
			t.Errorf("a name of %d bytes: %s, %q", length, in.Containers[0].title(), in.Notes)
		}
	}
}

func TestInspectAddsUpRefusedForksAsEachKernelCountsThem(t *testing.T) {
	own := "sys/fs/cgroup" + spell(places["containerd, cgroupfs"].cgroup)
	pod, above := path.Dir(own), path.Dir(path.Dir(own))
	for name, c := range map[string]struct {
		events files
		want   string
	}{
		"where the fork was tried": {files{own + "/pids.events": "max 7\n", pod + "/pids.events": "max 0\n"}, "7"},
		"where the limit is": {files{
			own + "/pids.events": "max 2\n", own + "/pids.events.local": "max 2\n", pod + "/pids.events": "max 9\n", pod + "/pids.events.local": "max 5\n",
			above + "/pids.events": "max 900\n", above + "/pids.events.local": "max 800\n",
		}, "7"},
		"nowhere": {nil, "null"},
	} {
		f := node(t, strings.TrimPrefix(own, "sys/fs/cgroup"), false, "/")
		maps.Copy(f, c.events)
		if got, _ := json.Marshal(inspect(t, f).Containers[0].ForksRefused); string(got) != c.want {
			t.Errorf("%s: %s", name, got)
		}
	}
}

// A runtime's shims are many, start late and stay, and each has a container's first process as its child.
func TestInspectTakesNoServiceForALeak(t *testing.T) {
	f := node(t, spell(places["containerd, cgroupfs"].cgroup), false, "/")
	f.add(live(300, 1, "containerd", 20), v2("/system.slice/containerd.service"))
	for pid := 301; pid < 330; pid++ {
		shim := live(pid, 1, "containerd-shim", 11)
		shim.Started = 13000
		f.add(shim, v2("/system.slice/containerd.service"))
	}
	for _, c := range inspect(t, f).Containers[1:] {
		if c.Advice != "" || c.Leftovers.Tasks > 0 {
			t.Errorf("%+v", c)
		}
	}
}

func TestInspectFindsTheOrphansThatAPodsPauseHasAdopted(t *testing.T) {
	cgroup := spell(places["containerd, cgroupfs"].cgroup)
	f := node(t, cgroup, false, "/")
	f.add(live(400, 0, "pause", 1), v2(path.Dir(cgroup)+"/"+otherID))
	f.add(live(510, 400, "ssh", 1), v2(cgroup))
	f.add(live(511, 400, "ssh", 1), v2(cgroup))
	if c := inspect(t, f).Containers[0]; c.Leftovers.Tasks != 2 || !strings.Contains(c.Advice, "also 2 tasks in 2 live ssh processes; they are orphans") {
		t.Errorf("%+v", c)
	}
}

func without(f files, prefixes ...string) files {
	for _, prefix := range prefixes {
		maps.DeleteFunc(f, func(name, _ string) bool { return strings.HasPrefix(name, prefix) })
	}
	return f
}

func TestInspectSaysWhatItCannotRead(t *testing.T) {
	cgroup := spell(places["containerd, cgroupfs"].cgroup)
	for missing, want := range map[string]string{
		"nothing":            "[]",
		"proc/900/mountinfo": "[]",
		"sys/":               "[the limits of 3 cgroups are not in",
		"var/":               "[the names of 1 pod are not in",
		"proc/2/":            "[only 17 of the node's tasks are in view",
	} {
		in := inspect(t, without(node(t, cgroup, false, "/elsewhere/debug"), missing))
		if c := in.Containers[0]; !strings.HasPrefix(fmt.Sprint(in.Notes), want) || c.ID != someID || c.Zombies != 3 || (c.Limit == nil) != (missing == "sys/") {
			t.Errorf("without %s: %+v", missing, in)
		}
	}
	for _, root := range []string{"/no/such/directory", t.TempDir(), files{"proc/empty": ""}.write(t)} {
		if _, err := (Inspector{Root: root}).Inspect(); err == nil || !strings.Contains(err.Error(), "--root") {
			t.Errorf("%s: %v", root, err)
		}
	}
}

// busyNode adds a sandbox and a container that fills the pod, and services with awkward names.
func busyNode(t *testing.T, services int) files {
	pod := spell("/kubepods/pod<uid>")
	f := node(t, pod+"/"+someID, false, "/")
	f.limit(pod, "58 60")
	f.add(live(600, 0, "java", 46), v2(pod+"/"+otherID))
	f.limit(pod+"/"+otherID, "46 max")
	for i := range services {
		name := fmt.Sprintf("/system.slice/\"a\\x2d\x1b[2J-very-long-name-of-a-service-%d.service", i)
		f.add(live(1000+i, 0, "\x1b[2J\n\x1b[2J\n\x1b[2J\n", 1), v2(name))
		f.limit(name, "1 max")
	}
	return f
}

func TestTable(t *testing.T) {
	const want = `node: 64 of 20000 tasks in use (0.4%)

CONTAINER                           TASKS  ZOMBIES  USED/LIMIT  PROCESS
argocd/repo-server-5d/0a1b2c3d4e5f     46        0       58/60  java
argocd/repo-server-5d/my-plugin        12        3       58/60  server
/                                       6        0           -  initbox

argocd/repo-server-5d/0a1b2c3d4e5f
  58 of 60 tasks in use, 96.7% of a parent cgroup's pids.max (limit 80%): 46
  threads of PID 600 java, the largest user; cap its threads, or raise the limit

argocd/repo-server-5d/my-plugin
  3 zombies: 3 git under PID 500 server, which is PID 1 of its namespace and
  does not reap; start it with "initbox init --"
`
	if got := inspect(t, busyNode(t, 0)).Table(80, false); got != want {
		t.Errorf("got:\n%s", got)
	}
	in := inspect(t, busyNode(t, 20))
	few, all := in.Table(72, false), in.Table(72, true)
	if strings.Count(few, ".service") != 7 || !strings.Contains(few, "and 13 more") || strings.Count(all, ".service") != 20 || strings.Contains(all, "\x1b") {
		t.Errorf("ten:\n%s\nall:\n%s", few, all)
	}
	for line := range strings.SplitSeq(all, "\n") {
		if utf8.RuneCountInString(line) > 72 {
			t.Errorf("too long: %s", line)
		}
	}
}

func TestExportedSeriesAreDistinctAndBoundedAndKeepTheWorst(t *testing.T) {
	var p metricsPage
	p.addInspection(inspect(t, busyNode(t, mostExported)))
	got, distinct := series(p.text.String()), map[string]bool{}
	for line := range strings.Lines(got) {
		distinct[line[:strings.LastIndexByte(line, ' ')]] = true
	}
	if strings.Count(got, "initbox_tasks{") != mostExported || len(distinct) != strings.Count(got, "\n") {
		t.Errorf("%d distinct series in:\n%s", len(distinct), got)
	}
	const plugin = `{namespace="argocd",pod="repo-server-5d",container="my-plugin",container_id="` + someID + `"`
	for _, want := range []string{
		"initbox_zombies" + plugin + "} 3", "initbox_zombies_by_parent" + plugin + `,parent="server"} 3`,
		"initbox_pid_usage" + plugin + `,source="parent-cgroup"} 58`, "initbox_pid_limit" + plugin + `,source="cgroup"} 5000`,
		`initbox_pid_limit{source="node"} 20000`, "initbox_containers_omitted 3",
		`initbox_tasks{cgroup="/system.slice/\"a\\x2d\\x1b[2J-very-long-name-of-a-service-0.service"} 1`,
	} {
		if !strings.Contains(got, want+"\n") {
			t.Errorf("%s is missing", want)
		}
	}
}

// A container whose forks were refused for a neighbour's fault ranks high, and gets no advice.
func TestTableKeepsToAdviceOnThreeRowsWhenTheFourthHasNone(t *testing.T) {
	f := files{"proc/self": "-> 1", "proc/1/mountinfo": ""}
	for i, cgroup := range []string{"/a", "/b", "/c", "/full/victim", "/e"} {
		f.add(live(1+i, 0, "server", 1), v2(cgroup))
		f.limit(cgroup, "1 max")
		f["sys/fs/cgroup"+cgroup+"/pids.events"] = fmt.Sprintln("max", 100-i)
	}
	f.limit("/full", "99 100")
	in := inspect(t, f)
	if fourth := in.Containers[3]; fourth.Cgroup != "/full/victim" || fourth.Advice != "" {
		t.Fatalf("the fourth row is %+v", fourth)
	}
	if table := in.Table(1000, false); strings.Count(table, "has refused") != 3 || !strings.Contains(table, "--all has advice on more") {
		t.Error(table)
	}
}
