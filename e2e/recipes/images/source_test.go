//go:build images

package images

import (
	"debug/buildinfo"
	"debug/elf"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"initbox/e2e/internal/engine"
	"initbox/e2e/internal/lab"
)

// foreign is an architecture that this machine cannot run.
var foreign = map[bool]string{true: "amd64", false: "arm64"}[runtime.GOARCH == "arm64"]

// output runs a program that must succeed, and returns what it printed, without the last line end.
func output(t *testing.T, args ...string) string {
	t.Helper()
	return strings.TrimSpace(lab.Host(t, args...).MustSucceed().Stdout)
}

// repository is a bare git repository with one commit, which holds the project's files as they are now.
type repository struct {
	dir string
	// commitVersion and filesVersion are what a build is to call that commit, with .git and without.
	commitVersion, filesVersion string
}

func newRepository(t *testing.T) repository {
	lab.Need(t, "git")
	t.Setenv("GIT_CONFIG_GLOBAL", "/dev/null")
	t.Setenv("GIT_COMMITTER_DATE", "2026-01-02T05:04:05+02:00")
	dir := t.TempDir() + "/initbox.git"
	output(t, "git", "init", "--bare", dir)
	git := func(args ...string) string {
		return output(t, append([]string{"git", "-C", lab.Source("."), "--git-dir=" + dir, "--work-tree=.", "-c", "user.name=lab", "-c", "user.email=lab@localhost"}, args...)...)
	}
	git("add", "--all")
	git("commit", "--message=all")
	return repository{dir, "v0.0.0-20260102030405-" + git("rev-parse", "HEAD")[:12], "v0.0.0-tree-" + git("rev-parse", "HEAD^{tree}")[:12]}
}

func (r repository) clone(t *testing.T) (dir string) {
	dir = t.TempDir() + "/a clone"
	output(t, "git", "clone", r.dir, dir)
	return dir
}

// serve returns a URL of the repository on loopback.
func (r repository) serve(t *testing.T) (url string) {
	port := lab.FreePort(t)
	// "git daemon" would run the server as a child, which would outlive the test.
	t.Setenv("PATH", os.Getenv("PATH")+":"+output(t, "git", "--exec-path"))
	lab.Daemon(t, "", "git-daemon", "--listen=127.0.0.1", "--port="+port, "--export-all", "--base-path="+filepath.Dir(r.dir))
	lab.Eventually(t, "git listens", func() bool {
		connection, err := net.Dial("tcp", "127.0.0.1:"+port)
		return err == nil && connection.Close() == nil
	})
	return "git://127.0.0.1:" + port + "/initbox.git"
}

// checkBinary checks a binary's architecture, and its version. Scanners see only a version that Go has stamped.
func checkBinary(t *testing.T, path, architecture, version string) {
	t.Helper()
	file, err := elf.Open(path)
	lab.Must(t, err)
	lab.Must(t, file.Close())
	if file.Machine != machines[architecture] {
		t.Errorf("the binary is for %v, want %s", file.Machine, architecture)
	}
	info, err := buildinfo.ReadFile(path)
	lab.Must(t, err)
	if stamped := info.Main.Version; stamped != version && (stamped != "(devel)" || !strings.Contains(lab.Read(t, path), version)) {
		t.Errorf("the build information has the version %q, and the binary lacks %q", stamped, version)
	}
	if architecture == runtime.GOARCH {
		lab.Host(t, path, "--version").Shows("initbox " + version + " (")
	}
}

// imageFiles checks the architecture that an image claims, and returns a copy of its files.
func imageFiles(t *testing.T, image, architecture string) (root string) {
	t.Helper()
	lab.Host(t, "podman", "image", "inspect", "--format={{.Os}}/{{.Architecture}}", image).Prints("linux/" + architecture + "\n")
	root = t.TempDir() + "/root"
	output(t, "cp", "-a", output(t, "podman", "image", "mount", image), root)
	engine.Podman(t, "image", "unmount", image)
	return root
}

func TestVersionOfEachKindOfSource(t *testing.T) {
	repo := newRepository(t)
	for name, c := range map[string]struct {
		change, version string
		needsRoot       bool
	}{
		"a commit with no version tag":    {change: "git tag main", version: repo.commitVersion},
		"a tag":                           {change: "git tag v1.3.4", version: "v1.3.4"},
		"a changed tag":                   {change: "git tag v1.3.4 && echo >>README.md", version: "v1.3.4+dirty"},
		"a .git that is a file":           {change: "git init -q --separate-git-dir ../elsewhere", version: repo.filesVersion},
		"a checkout as on Windows":        {change: "rm -r ./* && git -c core.autocrlf=true checkout .", version: repo.commitVersion},
		"a tarball":                       {change: "rm -rf .git", version: repo.filesVersion},
		"a tarball in another repository": {change: "mv .git ..", version: repo.filesVersion},
		"another user's checkout":         {change: "chown -R 54321 .", version: repo.filesVersion, needsRoot: true},
	} {
		t.Run(name, func(t *testing.T) {
			if c.needsRoot {
				lab.NeedRoot(t)
			}
			dir := repo.clone(t)
			output(t, "sh", "-c", `cd "$0" && `+c.change, dir)
			lab.Host(t, "make", "-C", dir, "build").MustSucceed().Quietly()
			checkBinary(t, dir+"/bin/initbox", runtime.GOARCH, c.version)
		})
	}
}

func TestVersionAfterATagSortsAfterIt(t *testing.T) {
	dir := newRepository(t).clone(t)
	output(t, "sh", "-c", `cd "$0" && git tag v1.3.4 && git -c user.name=lab -c user.email=lab@localhost commit --allow-empty -m later && make build`, dir)
	lab.Host(t, dir+"/bin/initbox", "--version").Shows("initbox v1.3.5-0.20260102030405-")
}

// sameConfiguration checks that an image has the user, the entrypoint and the labels that "make image" gives, the version aside.
func sameConfiguration(t *testing.T, image string) {
	t.Helper()
	const config = `--format={{.Config.User}} {{.Config.Entrypoint}} {{index .Labels "org.opencontainers.image.title"}} {{index .Labels "org.opencontainers.image.description"}}`
	lab.Host(t, "podman", "inspect", config, image).Prints(engine.Podman(t, "inspect", config, "initbox:latest"))
}

func TestMakeImageForAnotherArchitecture(t *testing.T) {
	engine.Setup(t)
	t.Setenv("GOARCH", foreign)
	engine.Make(t, "image", "ENGINE=podman", "IMAGE=foreign", "VERSION=v1.2.3", "OUTPUT="+t.TempDir()+"/initbox")
	checkBinary(t, imageFiles(t, "foreign", foreign)+"/initbox", foreign, "v1.2.3")
}

// goStandIn builds an image "go-stand-in", and returns a function that runs "podman build" with
// this machine's Go, make and git mounted into it. The modules come from this machine's cache.
func goStandIn(t *testing.T) (build func(t *testing.T, args ...string)) {
	goEnv := func(name string) string { return output(t, "go", "env", name) }
	root, modules, cache := goEnv("GOROOT"), goEnv("GOMODCACHE"), goEnv("GOCACHE")
	engine.Base(t, "go-stand-in", nil, map[string]string{"lib": "-> usr/lib", "lib64": "-> usr/lib64"},
		"ENV PATH=/go/bin:/usr/bin:/bin GOMODCACHE=/modules GOCACHE=/cache GOPROXY=off GOTOOLCHAIN=local")
	return func(t *testing.T, args ...string) {
		engine.Podman(t, append([]string{
			"build", "--format=docker", "--network=host", "--pull=never",
			"--volume=/usr:/usr:ro", "--volume=" + root + ":/go:ro", "--volume=" + modules + ":/modules:ro", "--volume=" + cache + ":/cache",
		}, args...)...)
	}
}

func TestBuildFromSource(t *testing.T) {
	engine.Setup(t)
	repo := newRepository(t)
	url := repo.serve(t)
	build := goStandIn(t)

	t.Run("from the git URL", func(t *testing.T) {
		build(t, "--build-arg=GO_IMAGE=go-stand-in", "-t", "from-url", url)
		root := imageFiles(t, "from-url", runtime.GOARCH)
		lab.Host(t, "ls", root).Prints("NOTICES\ninitbox\n")
		sameConfiguration(t, "from-url")
		checkBinary(t, root+"/initbox", runtime.GOARCH, repo.commitVersion)
		lab.Contains(t, engine.Podman(t, "run", "--rm", "from-url", "--version"), repo.commitVersion)
	})
	t.Run("from a clone, for another platform, to the same bytes as make", func(t *testing.T) {
		clone := repo.clone(t)
		output(t, "make", "-C", clone, "build", "GOARCH="+foreign, "VERSION=v1.2.3")
		build(t, "--build-arg=GO_IMAGE=go-stand-in", "--build-arg=VERSION=v1.2.3", "--platform=linux/"+foreign,
			"--build-arg=BUILDPLATFORM=linux/"+runtime.GOARCH, // podman 4.3 needs this, as the Dockerfile says.
			"-t", "from-clone", clone)
		root := imageFiles(t, "from-clone", foreign)
		checkBinary(t, root+"/initbox", foreign, "v1.2.3")
		lab.Host(t, "cmp", root+"/initbox", clone+"/bin/initbox").Exits(0)
		lab.Contains(t, engine.Podman(t, "inspect", "--format={{.Labels}}", "from-clone"), "org.opencontainers.image.version:v1.2.3")
	})
	t.Run("in a user's own Dockerfile", func(t *testing.T) {
		engine.Base(t, "plain", nil, nil, "")
		recipe := strings.NewReplacer("golang:1.26", "go-stand-in", "GIT-URL", url, "YOUR_BASE_IMAGE", "plain").Replace(dockerfiles(t, "docs/install.md")[0])
		build(t, "-t", "own", lab.Dir(t, map[string]string{"Dockerfile": recipe}))
		lab.Host(t, "podman", "run", "--rm", "--health-interval=disable", "own", "/proc/1/exe", "--version").Shows("initbox " + repo.commitVersion)
	})
}
