package init_test

import (
	"net"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
	. "initbox/e2e/internal/shorthand"
)

// known returns a directory in which sh has the name of each program that has a preset.
func known(t *testing.T) string {
	files := map[string]string{}
	for _, name := range Argv("argocd-repo-server argocd-commit-server argocd-cmp-server kargo") {
		files[name] = "-> " + lab.Which(t, "bash")
	}
	files["entrypoint.sh"] = "-> " + lab.Bin + "/initbox"
	return lab.Dir(t, files)
}

func TestDryRunShowsWhatAPresetSets(t *testing.T) {
	const onStuck = " --on-stuck (restart if /home/argocd/cmp-server/plugins holds a socket, and otherwise end)"
	const repoServer = "preset argocd-repo-server: --stuck-after 2m --grace 1m --min-age 5m0s" + onStuck
	const sidecar = "preset argocd-cmp-server: --watch-failures off --origin ARGOCD_APP_NAME"
	dir := known(t)
	Cases(t, map[string]struct{ args, env, want string }{
		"repo-server":             {"argocd-repo-server", "", repoServer},
		"by its path":             {dir + "/argocd-repo-server --port 1", "", repoServer},
		"behind an entrypoint":    {"entrypoint.sh argocd-repo-server", "", repoServer},
		"behind tini":             {"tini -s -- argocd-repo-server", "", repoServer},
		"behind options and env":  {"tini -p SIGTERM -e 143 -- env A=b argocd-repo-server", "", repoServer},
		"as the main program":     {"--program argocd-repo-server -- --port 1", "", repoServer},
		"by name":                 {"sh", "INITBOX_PRESET=Argocd-Repo-Server", repoServer},
		"a longer time limit":     {"argocd-repo-server", "ARGOCD_EXEC_TIMEOUT=10m", strings.Replace(repoServer, "5m0s", "13m30s", 1)},
		"one that Argo ignores":   {"argocd-repo-server", "ARGOCD_EXEC_TIMEOUT=600", repoServer},
		"the user's settings":     {"--grace 3s --on-stuck end argocd-repo-server", "INITBOX_STUCK_AFTER=off", "preset argocd-repo-server: --min-age 5m0s"},
		"commit-server":           {"argocd-commit-server", "", "preset argocd-commit-server: --stuck-after 2m"},
		"Kargo":                   {"kargo controller", "", "preset kargo: --stuck-after 2m"},
		"Kargo, by its command":   {"--program kargo controller", "", "preset kargo: --stuck-after 2m"},
		"a sidecar":               {"argocd-cmp-server", "", sidecar + " --rewrite TERM:0"},
		"with another rewrite":    {"--rewrite HUP:0 argocd-cmp-server", "", sidecar + " --rewrite TERM:0"},
		"with a stop of your own": {"--stop-delay 1m argocd-cmp-server", "", sidecar},
		"none":                    {"--preset none kargo", "", ""},
		"none, in YAML":           {"kargo", "INITBOX_PRESET=false", ""},
		"another program":         {"--program kargo sh", "", ""},
		"only an argument":        {"echo kargo", "", ""},
		"no init":                 {"--exec kargo", "", ""},
	}, func(t *testing.T, c struct{ args, env, want string }) {
		plan := Run(t, Argv("initbox entrypoint --dry-run "+c.args), Argv("PATH="+dir+":"+lab.Bin+":/usr/bin:/bin "+c.env)...).Exits(0).Stdout
		var got string
		for line := range strings.Lines(plan) {
			if line = strings.TrimSpace(line); strings.HasPrefix(line, "preset ") {
				got = line
			}
		}
		if got != c.want {
			t.Errorf("the plan is:\n%s", plan)
		}
		// A user could have typed the same.
		if _, flags, found := strings.Cut(strings.Replace(got, onStuck, "", 1), ": "); found {
			Run(t, Argv("initbox entrypoint --dry-run --watch 1h "+flags+" true")).Exits(0)
		}
	})
}

func TestPresetIsSilentAndOpensNoPort(t *testing.T) {
	t.Parallel()
	const script = `ls -l /proc/1/fd | grep socket; env | grep INITBOX; echo ran`
	for _, name := range Argv("argocd-repo-server argocd-commit-server argocd-cmp-server kargo") {
		args := Argv(lab.Link(t, "tini")+" -- "+known(t)+"/"+name+" -c", script)
		if log := Run(t, args).Exits(0).Prints("ran\n").Stderr; log != "" {
			t.Errorf("the log is:\n%s", log)
		}
		Run(t, args, "INITBOX_VERBOSE=1").Exits(0).Says("initbox: preset " + name + ": --")
	}
}

func TestRepoServerIsRestartedOnlyIfItHasAPlugin(t *testing.T) {
	Cases(t, map[string]struct {
		plugins string
		status  int
	}{
		"no directory": {"missing", 0},
		"no socket":    {"", 0},
		"a socket":     {"", 123},
		"unreadable":   {"file", 123},
	}, func(t *testing.T, c struct {
		plugins string
		status  int
	}) {
		dir := lab.Dir(t, map[string]string{"file": ""})
		args := Argv(lab.Link(t, "tini")+" -- "+known(t)+"/argocd-repo-server -c", "echo ready; read; output=$(sleep 1000 &)")
		box := Start(t, args, "INITBOX_STUCK_AFTER=200ms", "ARGOCD_PLUGINSOCKFILEPATH="+dir+"/"+c.plugins)
		if c.plugins == "" && c.status != 0 { // The plugin comes after the start.
			listener, err := net.Listen("unix", dir+"/plugin.sock")
			lab.Must(t, err)
			t.Cleanup(func() { _ = listener.Close() })
		}
		box.Type("\n")
		box.Wait().Exits(c.status).Says(stuckWarning)
	})
}

func TestPluginServerNeverGetsSIGTERMAndIsNeverRestarted(t *testing.T) {
	t.Parallel()
	args := Argv("initbox init --verbose --watch 10ms --min-age 0 --max-pids 1 -- "+known(t)+"/argocd-cmp-server -c", "echo ready; read; exit 3")
	box := Start(t, args).Await("still failing after 8 checks")
	box.Signal(unix.SIGTERM)
	box.Await("dropping SIGTERM").Type("\n")
	box.Wait().Exits(3)
}

func TestOnlyOneInitTakesAPreset(t *testing.T) {
	t.Parallel()
	dir := known(t)
	args := Argv(lab.Link(t, "tini")+" -- "+dir+"/entrypoint.sh "+dir+"/kargo -c", "echo $PPID")
	if log := Run(t, args, "INITBOX_VERBOSE=1").Exits(0).Prints("1\n").Stderr; strings.Count(log, "preset kargo") != 1 {
		t.Errorf("the log is:\n%s", log)
	}
}

func TestPresetNoneReachesAnInnerInit(t *testing.T) {
	t.Parallel()
	Run(t, Argv("initbox init --preset none -- initbox init --verbose -- "+known(t)+"/kargo -c :")).Exits(0).Never("preset")
}

// hungServer takes its time to stop, as repo-server does, and says when the end of its job has released it.
const hungServer = `trap 'echo asked; sleep 1; [ "$(pgrep -cx tail)" = 1 ] && echo outlived; exit' TERM
	exec 5< <(tail -f /dev/null &); echo ready; read -u 5; echo released`

func TestRepoServerBehindAShellIsStoppedBeforeItsStuckJob(t *testing.T) {
	lab.Need(t, "tini", "pgrep")
	Cases(t, map[string]struct{ init, env string }{
		"with its preset":     {"initbox init --preset argocd-repo-server --", ""},
		"under the name tini": {lab.Link(t, "tini") + " --", "INITBOX_PRESET=argocd-repo-server"},
		"with no preset":      {"initbox init --group --", ""},
		"and an inner tini":   {"initbox init -- tini -sg --", ""},
	}, func(t *testing.T, c struct{ init, env string }) {
		args := append(Shell(c.init, `"$@"; :`), "sh", known(t)+"/argocd-repo-server", "-c", hungServer)
		Run(t, args, Argv("INITBOX_STUCK_AFTER=300ms ARGOCD_PLUGINSOCKFILEPATH=/dev/null "+c.env)...).Exits(123).Prints("ready\nasked\noutlived\n")
	})
}

func TestRepoServerBehindAShellIsStoppedBeforeItsOtherLeftovers(t *testing.T) {
	t.Parallel()
	box := Start(t, append(Shell("initbox init --preset argocd-repo-server --", `"$@"; :`), "sh", known(t)+"/argocd-repo-server", "-c", hungServer))
	box.Signal(unix.SIGTERM)
	box.Wait().Exits(143).Prints("ready\nasked\noutlived\n")
}
