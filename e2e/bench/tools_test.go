//go:build bench

package bench

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"initbox/e2e/internal/lab"
)

func TestCommands(t *testing.T) {
	contestTable(t,
		contest{"variables", "`init`: a start with N variables", "`tini`", []int{50, 5000}, startWithVariables},
		contest{"stop", "`init`: from SIGTERM to the end of N children", "`tini -g`", []int{10, 3000}, stop("init")},
		contest{"stop", "the same with `--group`", "`tini -g`", []int{10, 3000}, stop("init", "--group")},
		contest{"exec", "`exec --user`", "`gosu`", []int{1}, execAsUser},
		contest{"wrap", "`wrap` of a script that runs N programs", "`timeout`", []int{1, 100}, wrapPrograms},
		contest{"wrap", "`wrap`: from a script's exit to the end of its N leftovers", "`timeout`, `kill 0`", []int{1, 300}, wrapLeftovers},
		contest{"wrap", "`wrap` of one program among N processes", "`timeout`", []int{10_000}, wrapInACrowd},
		contest{"wrap", "`wrap`: N MB through a pipe", "`timeout`", []int{1000}, wrapOutput},
		contest{"health", "`health` among N live processes", "`ps`", []int{20, 10_000}, healthAmong("sleepers", 0)},
		contest{"health", "`health` that fails on N zombies", "`ps`", []int{200, 10_000}, healthAmong("zombies", 1)},
		contest{"health", "`health` that fails on N live processes", "`ps`", []int{200, 10_000}, healthAmong("sleepers", 1, "--max-pids=100")},
		contest{"health", "`health` with N `--http`", "`curl`", []int{1, 50}, healthOfServer},
		contest{"inspect", "`inspect` on N containers of 50 processes", "`ps`", []int{10, 200}, inspect},
		contest{"install", "`install`", "`cp`, `sync`, `mv`", []int{1}, install},
	)
}

// startWithVariables has the variables that Kubernetes sets for a namespace's Services.
func startWithVariables(t *testing.T, size int) (ours, theirs attempt) {
	env := numbered(size, "BACKEND_@_SERVICE_HOST=10.96.0.1")
	return onHost(t, []string{lab.Bin + "/initbox", "init", "--", "/bin/true"}, env...), onHost(t, []string{lab.Which(t, "tini"), "-s", "--", "/bin/true"}, env...)
}

// stop ends when the container has gone.
func stop(command ...string) func(*testing.T, int) (ours, theirs attempt) {
	return func(t *testing.T, size int) (ours, theirs attempt) {
		setup, _ := lab.Limited(t, size+100, false)
		under := func(init ...string) attempt {
			return func() time.Duration {
				box := lab.Start(t, lab.Spec{Setup: setup, Args: with(init, "--", "actor", fmt.Sprint("start ", size, " sleep 1000"), "say ready", "sleep")})
				box.Await("ready")
				began := time.Now()
				box.Signal(syscall.SIGTERM)
				box.Wait().Exits(143)
				return time.Since(began)
			}
		}
		return under(with([]string{"initbox"}, command...)...), under(lab.Which(t, "tini"), "-g")
	}
}

func execAsUser(t *testing.T, _ int) (ours, theirs attempt) {
	lab.NeedRoot(t)
	return onHost(t, []string{lab.Bin + "/initbox", "exec", "--user", user, "--", "/bin/true"}), onHost(t, []string{lab.Which(t, "gosu"), user, "/bin/true"})
}

var wrap, timeout = []string{"initbox", "wrap", "--timeout=60s", "--"}, []string{"timeout", "60"}

func wrapped(box *lab.Box, script string) (ours, theirs attempt) {
	return inside(box, 0, with(wrap, "sh", "-c", script)...), inside(box, 0, with(timeout, "sh", "-c", script)...)
}

func wrapPrograms(t *testing.T, size int) (ours, theirs attempt) {
	return wrapped(container(t, 0), lines(size, "/bin/true"))
}

func wrapInACrowd(t *testing.T, size int) (ours, theirs attempt) {
	box := container(t, size)
	box.Do(fmt.Sprint("sleepers ", size))
	return wrapped(box, "/bin/true")
}

func wrapOutput(t *testing.T, size int) (ours, theirs attempt) {
	box := container(t, 0)
	through := func(wrapper []string) attempt {
		return inside(box, 0, "sh", "-c", fmt.Sprintf("%s head -c %d000000 /dev/zero | cat >/dev/null", strings.Join(wrapper, " "), size))
	}
	return through(wrap), through(timeout)
}

// wrapLeftovers ends when the last leftover has closed standard error. timeout ends no leftover, so under
// it the script signals its own process group.
func wrapLeftovers(t *testing.T, size int) (ours, theirs attempt) {
	box := container(t, size, lab.Which(t, "tini"), "--")
	under := func(wrapper []string, lastLine string) attempt {
		script := lines(size, "sleep 1000 >/dev/null &") + "sleep 0.05; trap '' TERM; date +%s%N; " + lastLine
		return func() time.Duration { return sinceSaid(box.Run(with(wrapper, "sh", "-c", script)...).Exits(0)) }
	}
	return under(wrap, ""), under(timeout, "kill 0")
}

func healthAmong(kind string, status int, flags ...string) func(*testing.T, int) (ours, theirs attempt) {
	return func(t *testing.T, size int) (ours, theirs attempt) {
		box := container(t, size)
		box.Do(fmt.Sprint(kind, " ", size))
		return inside(box, status, with([]string{"initbox", "health"}, flags...)...), inside(box, 0, lab.Which(t, "ps"), "-eo", "stat,ppid,comm")
	}
}

func healthOfServer(t *testing.T, size int) (ours, theirs attempt) {
	box, url := container(t, 0), lab.NewServer(t, http.StatusOK).URL
	return inside(box, 0, with([]string{"initbox", "health"}, numbered(size, "--http="+url+"/@")...)...),
		inside(box, 0, with([]string{lab.Which(t, "curl"), "-sf"}, numbered(size, url+"/@")...)...)
}

// inspect makes one process in five a zombie.
func inspect(t *testing.T, size int) (ours, theirs attempt) {
	const each = 50
	kubepods := lab.NewCgroup(t, "pids")
	kubepods.Set("pids.max", 20_000)
	var containers []lab.Cgroup
	for i := range size {
		pod := kubepods.Named(fmt.Sprintf("pod%032x", i))
		pod.Set("pids.max", 4096)
		containers = append(containers, pod.Named(fmt.Sprintf("%064x", i)))
	}
	node := lab.Serve(t, lab.Spec{})
	for _, c := range containers {
		node.Run("sh", "-c", fmt.Sprintf(`echo 0 >%s/cgroup.procs; { actor "sleepers %d" "zombies %d" "say set" sleep 2>/dev/null & } | read _`,
			c.Dir, each*4/5-1, each/5)).Exits(0)
	}
	node.Run("initbox", "inspect").Exits(0).Shows(fmt.Sprintf("and %d more", size+1-10))
	return inside(node, 0, "initbox", "inspect"), inside(node, 0, lab.Which(t, "ps"), "-eo", "stat,ppid,comm,cgroup")
}

func install(t *testing.T, _ int) (ours, theirs attempt) {
	binary, dir := lab.Bin+"/initbox", lab.Dir(t, nil)
	return onHost(t, []string{binary, "install", dir}),
		onHost(t, []string{"/bin/sh", "-ec", `cp "$0" "$1.new"; sync "$1.new"; mv "$1.new" "$1"`, binary, dir + "/initbox"})
}
