package inspect_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
)

type inspected struct {
	ID, Namespace, Pod, Container, Cgroup, Advice string
	PodUID                                        string `json:"pod_uid"`
	Tasks, Zombies                                int
	ForksRefused                                  int `json:"forks_refused"`
	Limit                                         *int
	Parents                                       []struct{ PID, Count int }
}

// leakyPod is a pod as kubelet lays it out, with a limit of 200. Its one container has 30 zombies
// under a PID 1 that is no init.
type leakyPod struct {
	*lab.Box
	id, uid string
	cgroup  lab.Cgroup
	// root is where host mounts the node's /proc and /sys, beside kubelet's logs.
	root string
	host []protocol.Mount
}

func newLeakyPod(t *testing.T) leakyPod {
	kubepods := lab.NewCgroup(t, "pids")
	serial := lab.Number(strings.TrimPrefix(filepath.Base(kubepods.Dir), "initbox-test-"))
	p := leakyPod{id: fmt.Sprintf("%012x%052x", serial, 0), uid: fmt.Sprintf("00000000-0000-0000-0000-%012x", serial)}
	p.cgroup = kubepods.Named("pod" + p.uid)
	p.cgroup.Set("pids.max", 200)
	p.Box = lab.Serve(t, lab.Spec{Setup: p.cgroup.Named(p.id).Inside()})
	p.Do("zombies 30 git")
	p.root = lab.Dir(t, map[string]string{"proc/.keep": "", "sys/.keep": "", "var/log/containers/repo-server_argocd_plugin-" + p.id + ".log": ""})
	for _, dir := range []string{"/proc", "/sys"} {
		p.host = append(p.host, protocol.Mount{Source: dir, Target: p.root + dir, Flags: unix.MS_BIND | unix.MS_REC})
	}
	return p
}

func (p leakyPod) in(t *testing.T, result lab.Result) inspected {
	t.Helper()
	var all struct{ Containers []inspected }
	lab.Must(t, json.Unmarshal([]byte(result.Exits(0).Quietly().Stdout), &all))
	for _, c := range all.Containers {
		if c.ID == p.id {
			return c
		}
	}
	t.Fatalf("%s is not in %s", p.id, result.Stdout)
	return inspected{}
}

func TestInspectNamesThePodItsHiddenLimitAndTheCure(t *testing.T) {
	type viewer struct {
		setup  func(leakyPod) protocol.Setup
		prefix string
	}
	inSidecar := func(p leakyPod) protocol.Setup { return protocol.Setup{Cgroup: p.cgroup.Child().Dir} }
	Cases(t, map[string]viewer{
		"as root":               {setup: func(leakyPod) protocol.Setup { return protocol.Setup{} }},
		"as any user":           {setup: func(leakyPod) protocol.Setup { return protocol.Setup{UID: 40003, ReadOnly: true} }},
		"in a cgroup namespace": {setup: inSidecar, prefix: "unshare --cgroup "},
	}, func(t *testing.T, v viewer) {
		lab.Need(t, "unshare")
		pod := newLeakyPod(t)
		spec := lab.Spec{Setup: v.setup(pod), Args: Argv(v.prefix + "initbox inspect --all --root " + pod.root)}
		spec.Mounts = pod.host
		lab.Run(t, spec).Exits(0).Quietly().Shows("node: ", "argocd/repo-server/plugin\n  30 zombies: 30 git under PID", `"initbox init --"`)

		spec.Args = append(spec.Args, "--json")
		c := pod.in(t, lab.Run(t, spec))
		want := fmt.Sprint([]any{pod.uid, "argocd", "repo-server", "plugin", 40, 30, 200}, []struct{ PID, Count int }{{pod.PID(), 30}})
		if c.Limit == nil || fmt.Sprint([]any{c.PodUID, c.Namespace, c.Pod, c.Container, c.Tasks, c.Zombies, *c.Limit}, c.Parents) != want {
			t.Errorf("%+v, want %s", c, want)
		}
	})
}

func TestInspectInADebugContainerSaysWhatItCannotSee(t *testing.T) {
	t.Parallel()
	lab.Need(t, "unshare")
	pod := newLeakyPod(t)
	debug := pod.cgroup.Child()
	// It shares the target's PID namespace, and has a cgroup namespace whose root is all that is mounted.
	enter := fmt.Sprintf("exec 3>%s/cgroup.procs; exec nsenter -t %d --pid unshare --mount-proc sh -c 'echo 0 >&3; mount --bind %s %s; exec unshare --cgroup initbox inspect \"$@\"' - \"$@\"",
		debug.Dir, pod.PID(), debug.Dir, debug.Inside().Mounts[0].Target)
	inspect := func(flags ...string) lab.Result {
		return lab.Host(t, append([]string{"env", "PATH=" + lab.Bin + ":" + os.Getenv("PATH"), "sh", "-c", enter, "-"}, flags...)...)
	}
	inspect().Exits(0).Shows(pod.id[:12]+"\n  30 zombies: 30 git under PID 1 actor, which does not reap", "of the node's tasks are in view", "the limits of")
	if c := pod.in(t, inspect("--json")); c.Zombies != 30 || c.Limit != nil {
		t.Errorf("%+v", c)
	}
}

func TestInspectMindsNoProcessThatComesOrGoes(t *testing.T) {
	t.Parallel()
	pod := newLeakyPod(t)
	pod.Run(Shell("", "while :; do /bin/true; done >/dev/null 2>&1 &")...)
	for range 10 {
		if c := pod.in(t, pod.Run(Argv("initbox inspect --json")...)); c.Parents[0].Count != 30 {
			t.Errorf("%+v", c)
		}
	}
}

func TestInspectFitsItsTerminalAndKeepsNamesFromSteeringIt(t *testing.T) {
	t.Parallel()
	lab.Need(t, "stty")
	args := Shell("", `stty cols 60; { actor 'zombies 3 "\x1b[2J\n"' "say set" sleep & } | read _; exec initbox inspect`)
	box := lab.Start(t, lab.Spec{Args: args, Terminal: true})
	output := box.Wait().Exits(0).Shows(`3 \x1b[2J\n under PID`).Never("\x1b").Stdout
	for line := range strings.SplitSeq(output, "\r\n") {
		if len(line) > 60 {
			t.Errorf("too long: %s", line)
		}
	}
}

func TestInspectThatCannotLookExits125(t *testing.T) {
	t.Parallel()
	Run(t, Argv("initbox inspect --root /no/such")).Exits(125).Prints("").Says("/no/such", "--root")
	Run(t, Argv("initbox inspect --listen nine")).Exits(125).Says("--listen")
	Run(t, Argv("initbox inspect --listen 127.0.0.1:9100 --root /etc")).Exits(125).Says("cannot read /etc/proc")
	lab.Run(t, lab.Spec{Args: Argv("initbox inspect"), Setup: protocol.Setup{NoProc: true}}).Exits(125).Says("/proc shows no process")
	for limit := range 8 {
		if result := Run(t, Shell("", fmt.Sprintf("ulimit -n %d; exec initbox inspect", limit))); result.Status != 0 {
			result.Exits(125).Says("too many open files")
		}
	}
}

func TestInspectExportsUntilItIsStopped(t *testing.T) {
	t.Parallel()
	pod := newLeakyPod(t)
	site := lab.NewSite(t)
	taken, err := net.Listen("tcp", site.Address)
	lab.Must(t, err)
	spec := lab.Spec{Setup: protocol.Setup{Mounts: pod.host, UID: 40004}, Args: Argv("initbox inspect --root " + pod.root + " --listen " + site.Address)}
	lab.Run(t, spec).Exits(125).Says("address already in use")
	lab.Must(t, taken.Close())

	exporter := lab.Start(t, spec)
	labels := `{namespace="argocd",pod="repo-server",container="plugin",container_id="` + pod.id + `"`
	site.Await("/metrics", "initbox_zombies"+labels+"} 30\n")
	pod.Do("zombies 5")
	site.Await("/metrics", "initbox_pid_limit"+labels+`,source="parent-cgroup"} 200`)
	site.Await("/healthz", "node: ")
	site.Await("/metrics", "initbox_zombies_by_parent"+labels+`,parent="actor"} 35`)
	exporter.Signal(unix.SIGTERM)
	exporter.Wait().Exits(0)
}

func TestInspectIsNoExporterForTheInitsVariable(t *testing.T) {
	t.Parallel()
	Run(t, Argv("initbox inspect"), "INITBOX_LISTEN=127.0.0.1:9100").Exits(0).Shows("CONTAINER")
}

func TestInspectPutsTheLargerLeakFirstAndAdvisesBoth(t *testing.T) {
	t.Parallel()
	pod := newLeakyPod(t)
	id := "a" + pod.id[1:]
	agents := lab.Serve(t, lab.Spec{Setup: pod.cgroup.Named(id).Inside(), Args: Argv("initbox init --")})
	agents.Run("actor", "sleepers 70 gpg-agent").Exits(0)
	spec := lab.Spec{Setup: protocol.Setup{Mounts: pod.host}, Args: Argv("initbox inspect --all --root " + pod.root)}
	table := lab.Run(t, spec).Exits(0).Stdout
	first := strings.Index(table, id[:12]+"\n  70 tasks in 70 live gpg-agent processes; they are orphans")
	if second := strings.Index(table, "argocd/repo-server/plugin\n  30 zombies: 30 git"); first < 0 || second < 0 {
		t.Errorf("advice is missing:\n%s", table)
	}
	spec.Args = append(spec.Args, "--json")
	if all := lab.Run(t, spec).Stdout; strings.Index(all, `"id":"`+id) > strings.Index(all, `"id":"`+pod.id) {
		t.Errorf("the zombies come first:\n%s", all)
	}
}

func TestInspectCountsRefusedForks(t *testing.T) {
	t.Parallel()
	pod := newLeakyPod(t)
	pod.Do("burst children 200 1") // It has 40 of its 200 PIDs in use.
	spec := lab.Spec{Setup: protocol.Setup{Mounts: pod.host}, Args: Argv("initbox inspect --json --root " + pod.root)}
	if c := pod.in(t, lab.Run(t, spec)); c.ForksRefused != 40 || !strings.Contains(c.Advice, "has refused 40 forks") {
		t.Errorf("%+v", c)
	}
}

// The mount of the inspector's own cgroup shows below a recursive mount of the node's /, and is newer than the node's.
func TestInspectTakesNoContainersMountForTheNodes(t *testing.T) {
	t.Parallel()
	pod := newLeakyPod(t)
	own := pod.cgroup.Child().Inside()
	deep := pod.root + "/run/containerd/rootfs" + own.Mounts[0].Target
	lab.Must(t, os.MkdirAll(deep, 0o755))
	own.Mounts = slices.Concat(pod.host, []protocol.Mount{Bind(own.Cgroup, deep)}, own.Mounts)
	if c := pod.in(t, lab.Run(t, lab.Spec{Setup: own, Args: Argv("initbox inspect --json --root " + pod.root)})); c.Limit == nil || *c.Limit != 200 {
		t.Errorf("%+v", c)
	}
}

func TestBlindExporterSaysSo(t *testing.T) {
	Cases(t, map[string]string{"denied": "hidepid=1", "invisible": "hidepid=2"}, func(t *testing.T, option string) {
		lab.NeedRoot(t)
		site := lab.NewSite(t)
		box := lab.Serve(t, lab.Spec{Setup: protocol.Setup{ProcOptions: option}})
		box.Do("zombies 30", "start 1 initbox entrypoint --user 40006 initbox inspect --listen "+site.Address)
		site.Await("/healthz", "processes may not be read")
		status, page := site.Get("/healthz")
		Lacks(t, page, "run this on the node")
		if status != http.StatusServiceUnavailable || site.Metrics()["initbox_unreadable_processes"] < 31 {
			t.Errorf("status %d: %v", status, site.Metrics())
		}
	})
}

func TestExporterLivesWhenNoPIDIsFree(t *testing.T) {
	t.Parallel()
	pod := newLeakyPod(t)
	site := lab.NewSite(t)
	own := pod.cgroup.Child()
	spec := lab.Spec{Setup: protocol.Setup{Cgroup: own.Dir, Mounts: pod.host}, Args: Argv("initbox inspect --origin APP --root " + pod.root + " --listen " + site.Address)}
	exporter := lab.Start(t, spec)
	site.Await("/healthz", "node: ")
	own.Set("pids.max", 1)
	threads := own.Tasks()
	pod.Do("zombies 5")
	site.Await("/metrics", `container_id="`+pod.id+`",parent="actor"} 35`)
	if refused := lab.Read(t, own.Dir+"/pids.events"); refused != "max 0\n" || own.Tasks() != threads {
		t.Errorf("it has wanted a thread: %s", refused)
	}
	exporter.Signal(unix.SIGTERM)
	exporter.Wait().Exits(0)
}
