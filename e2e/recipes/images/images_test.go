//go:build images

// Package images tests the image recipes, the deployment pieces and the release. Use "make test-images".
package images

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"initbox/e2e/internal/engine"
	"initbox/e2e/internal/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// server stands in for Argo CD and Kargo. Like them, it does not reap what git leaves.
const server = `#!/bin/sh
echo "role ${0##*/}, uid $(id -u), $FROM_HOOK"
exec actor "exit-on 15 0" "say serving" sleep
`

// upstream is an image that we extend.
type upstream struct {
	// commands are the ways in which charts and operators start it, as flags and arguments of podman.
	commands [][2]string
	greeting string
}

var upstreams = map[string]upstream{
	"argocd": {
		commands: [][2]string{
			{"", "/usr/local/bin/argocd-repo-server"},
			{"", "entrypoint.sh argocd-repo-server"},
			{"--entrypoint=uid_entrypoint.sh", "argocd-repo-server"},
		},
		greeting: "role argocd-repo-server, uid 999, hooked",
	},
	"kargo": {
		commands: [][2]string{{"", ""}, {"--entrypoint=/sbin/tini", "-- /usr/local/bin/kargo controller"}},
		greeting: "role kargo, uid 65532, hooked",
	},
}

// startLockedDown starts a container as a hardened pod would, and waits until it serves.
func startLockedDown(t *testing.T, args ...string) (id string) {
	hooks := lab.Dir(t, map[string]string{"10-hook.sh": `echo the hook ran; echo FROM_HOOK=hooked >>"$INITBOX_ENV"`})
	id = strings.TrimSpace(engine.Podman(t, append([]string{
		"run", "--detach", "--read-only", "--read-only-tmpfs=false", "--tmpfs=/scratch:mode=1777", "--cap-drop=ALL",
		"--security-opt=no-new-privileges", "--pids-limit=200", "--health-interval=disable", "--volume=" + hooks + ":/etc/initbox/pre-start.d:ro",
	}, args...)...))
	lab.Eventually(t, "it serves", func() bool { return strings.Contains(engine.Podman(t, "logs", id), "serving") })
	return id
}

func inside(t *testing.T, id string, args ...string) lab.Result {
	return lab.Host(t, append([]string{"podman", "exec", id}, args...)...)
}

func failClones(t *testing.T, id string) {
	inside(t, id, "sh", "-c", "for i in 1 2 3 4 5 6 7 8 9 10; do git clone ssh://git@127.0.0.1:1/x /scratch/x; done").Exits(128).Says("Connection refused")
}

func zombies(t *testing.T, id string) int {
	return strings.Count(inside(t, id, "ps", "-o", "stat").Exits(0).Stdout, "Z")
}

func TestRecipes(t *testing.T) {
	engine.Setup(t)
	for name, u := range upstreams {
		t.Run(name, func(t *testing.T) {
			engine.StandIn(t, name, "upstream-"+name, server)
			engine.Podman(t, "build", "--format=docker", "--build-arg", strings.ToUpper(name)+"_IMAGE=upstream-"+name, "-t", name, lab.Source("images/"+name))
			const config = "--format={{.Config.User}} {{.Config.Entrypoint}} {{.Config.Cmd}}"
			if got, want := engine.Podman(t, "inspect", config, name), engine.Podman(t, "inspect", config, "upstream-"+name); got != want {
				t.Errorf("ours runs as %s, and upstream as %s", got, want)
			}

			sick := startLockedDown(t, "--entrypoint=actor", "upstream-"+name, "say serving", "sleep")
			failClones(t, sick)
			if zombies(t, sick) == 0 {
				t.Error("without an init, the clones left no zombie")
			}
			for _, command := range u.commands {
				id := startLockedDown(t, slices.Concat(strings.Fields(command[0]), []string{name}, strings.Fields(command[1]))...)
				checkLife(t, id)
				if logs := lab.Host(t, "podman", "logs", id).Prints(u.greeting + "\nserving\n"); logs.Stderr != "the hook ran\n" {
					t.Errorf("stderr: %q", logs.Stderr)
				}
			}
		})
	}
}

func checkLife(t *testing.T, id string) {
	failClones(t, id)
	lab.Eventually(t, "no zombie is left", func() bool { return zombies(t, id) == 0 })
	inside(t, id, "initbox", "health").Exits(0).Shows("of 200 tasks")
	lab.Host(t, "podman", "healthcheck", "run", id).Exits(0)

	engine.Podman(t, "exec", "--detach", id, "actor", "zombies 101 git", "sleep")
	lab.Eventually(t, "a living parent has its zombies", func() bool { return zombies(t, id) == 101 })
	inside(t, id, "initbox", "health").Exits(1).Shows("101 git under PID")
	lab.Host(t, "podman", "healthcheck", "run", id).Exits(1)
	lab.Contains(t, engine.Podman(t, "inspect", id), "unhealthy: 101 zombies")

	// Were the stop not prompt, podman would end it with SIGKILL, and status 137.
	engine.Podman(t, "stop", "--time=3", id)
	if status := engine.Podman(t, "inspect", "--format={{.State.ExitCode}}", id); status != "0\n" {
		t.Errorf("status %s", status)
	}
}

// dockerfiles returns the Dockerfiles that a page of the manual shows.
func dockerfiles(t *testing.T, page string) (shown []string) {
	for _, rest := range strings.Split(lab.Read(t, lab.Source(page)), "```dockerfile\n")[1:] {
		snippet, _, _ := strings.Cut(rest, "```")
		shown = append(shown, snippet)
	}
	return shown
}

func TestOneCopyIsTheWholeRecipe(t *testing.T) {
	engine.Setup(t)
	for name, args := range map[string][]string{"argocd": {"/usr/local/bin/argocd-repo-server"}, "kargo": nil} {
		engine.StandIn(t, name, "upstream-"+name, "#!/bin/sh\noutput=$(sleep 1000); echo resumed")
		recipe := regexp.MustCompile(`FROM .*`).ReplaceAllString(dockerfiles(t, "docs/"+name+".md")[0], "FROM upstream-"+name)
		engine.Podman(t, "build", "--pull=never", "-t", "one-copy", lab.Dir(t, map[string]string{"Dockerfile": recipe}))
		run := []string{"podman", "run", "--rm", "--read-only", "--cap-drop=ALL", "--env=INITBOX_VERBOSE=1", "--env=INITBOX_STUCK_AFTER=200ms", "one-copy"}
		lab.Host(t, append(run, args...)...).Exits(0).Prints("resumed\n").Says("initbox: preset "+name, "has made no progress")
	}
}

func TestCarrier(t *testing.T) {
	engine.Setup(t)
	lab.Contains(t, engine.Podman(t, "run", "--rm", "initbox", "--version"), "initbox ")
	lab.Contains(t, engine.Podman(t, "inspect", "--format={{.Labels}}", "initbox"), "org.opencontainers.image.title:initbox", "org.opencontainers.image.version:")
	root := strings.TrimSpace(engine.Podman(t, "image", "mount", "initbox"))
	lab.Host(t, "ls", root).Prints("NOTICES\ninitbox\n")
	engine.Podman(t, "image", "unmount", "initbox")

	// A runtime's own init, as "docker run --init" mounts it.
	engine.Base(t, "plain", nil, nil, "")
	lab.Contains(t, engine.Podman(t, "run", "--rm", "--volume="+lab.Bin+"/initbox:/sbin/docker-init:ro", "plain", "/sbin/docker-init", "--", "cat", "/proc/1/comm"), "docker-init")
	lab.Contains(t, engine.Podman(t, "run", "--rm", "--init", "--init-path="+lab.Bin+"/initbox", "plain", "/proc/1/exe", "--version"), "initbox ")
}

// These are the first lines that a new user tries.
func TestREADME(t *testing.T) {
	engine.Setup(t)
	engine.Base(t, "plain", nil, nil, "")
	build := func(name, dockerfile string) {
		dockerfile = regexp.MustCompile(`FROM .*`).ReplaceAllString(dockerfile, "FROM plain") // No base image can be pulled here.
		engine.Podman(t, "build", "--pull=never", "--format=docker", "-t", name, lab.Dir(t, map[string]string{"Dockerfile": dockerfile}))
	}
	shown := dockerfiles(t, "README.md")
	build("over-tini", shown[0])
	lab.Contains(t, engine.Podman(t, "run", "--rm", "over-tini", "/usr/bin/tini", "--", "/proc/1/exe", "--version"), "initbox ")

	build("no-script", shown[1])
	secret := lab.Dir(t, map[string]string{"password": "s3cret\n"}) + "/password"
	const server = `echo "$DB_PASSWORD $(id -u) $(cat /proc/1/comm)" >/data/healthz && exec busybox httpd -f -p 8080 -h /data`
	engine.Podman(t, "run", "--detach", "--name=readme", "--health-interval=disable", "--volume="+secret+":/password", "--env=DB_PASSWORD_FILE=/password", "no-script", "sh", "-c", server)
	isHealthy := func() bool { return lab.Host(t, "podman", "healthcheck", "run", "readme").Status == 0 }
	lab.Eventually(t, "the HEALTHCHECK passes", isHealthy)
	lab.Host(t, "podman", "exec", "readme", "cat", "/data/healthz").Prints("s3cret 1000 initbox\n")
	engine.Podman(t, "kill", "--signal=TSTP", "readme") // initbox forwards it, and so freezes the server.
	lab.Eventually(t, "the HEALTHCHECK fails", func() bool { return !isHealthy() })
}
