//go:build images

package images

import (
	"debug/elf"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"initbox/e2e/engine"
	"initbox/e2e/lab"
)

var emulators = map[string]string{"amd64": "x86_64", "arm64": "aarch64", "ppc64le": "ppc64le", "s390x": "s390x"}

func TestDist(t *testing.T) {
	engine.Setup(t)
	dist, again, elsewhere := lab.Dir(t, nil), lab.Dir(t, nil), t.TempDir()
	engine.Make(t, "dist", "VERSION=v0", "DIST="+dist)
	lab.Host(t, "sh", "-c", `cd "$0" && cp -R Makefile go.* cmd entrypoint healthz images internal reaper "$1"`, lab.Source("."), elsewhere).MustSucceed()
	lab.Host(t, "make", "-C", elsewhere, "dist", "VERSION=v0", "DIST="+again).MustSucceed()
	lab.Host(t, "diff", "-r", dist, again).Exits(0)
	lab.Host(t, "sh", "-c", `cd "$0" && sha256sum -c SHA256SUMS`, dist).Exits(0).Shows("initbox-oci.tar: OK", "initbox-linux-s390x: OK")
	lab.Contains(t, lab.Read(t, dist+"/initbox.cdx.json"), "pkg:golang/stdlib@1.", "pkg:golang/github.com/urfave/cli/v2@")

	for architecture, emulator := range emulators {
		t.Run(architecture, func(t *testing.T) {
			binary := dist + "/initbox-linux-" + architecture
			file, err := elf.Open(binary)
			lab.Must(t, err)
			lab.Must(t, file.Close())
			if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
				t.Error("it is not static")
			}
			pulled := strings.Fields(engine.Podman(t, "pull", "--quiet", "--arch="+architecture, "oci-archive:"+dist+"/initbox-oci.tar"))[0]
			root := strings.TrimSpace(engine.Podman(t, "image", "mount", pulled))
			lab.Host(t, "cmp", root+"/initbox", binary).Exits(0)
			engine.Podman(t, "image", "unmount", pulled)
			if architecture == runtime.GOARCH {
				lab.Contains(t, engine.Podman(t, "run", "--rm", pulled, "--version"), "initbox v0")
			} else {
				smoke(t, []string{lab.Which(t, "qemu-"+emulator+"-static"), binary}, architecture)
			}
		})
	}
}

// smoke is what qemu-user allows. docs/limits.md says what it does not.
func smoke(t *testing.T, initbox []string, architecture string) {
	spec := func(args ...string) lab.Spec { return lab.Spec{Args: slices.Concat(initbox, args)} }
	lab.Run(t, spec("--version")).Exits(0).Shows("linux/" + architecture)
	lab.Run(t, spec("init", "sh", "-c", "sleep 1000 & exit 7")).Exits(7).Quietly()
	lab.Run(t, spec("init", "absent")).Exits(127).Says("not found")
	hooks := lab.Dir(t, map[string]string{"1.sh": `echo A=set >>"$INITBOX_ENV"`})
	lab.Run(t, spec("entrypoint", "--hooks", hooks, "printenv", "A")).Exits(0).Prints("set\n")

	box := lab.Serve(t, spec("init", "--"))
	box.Do("orphans 200")
	box.Until("the orphans are reaped", func() bool { return box.Count(lab.Zombie) == 0 })
	box.Do("zombies 3 git")
	box.Run(slices.Concat(initbox, []string{"health", "--max-zombies=2", "--http", lab.NewServer(t, 503).URL, "--http-timeout=1m"})...).
		Exits(1).Shows("3 git under", "status 503")
	box.Signal(unix.SIGTERM)
	box.Wait().Exits(143)
}
