//go:build images

package images

import (
	"debug/elf"
	"runtime"
	"slices"
	"strings"
	"testing"

	"initbox/e2e/engine"
	"initbox/e2e/lab"
)

// "make test-arch" runs the binaries of the other architectures.
var machines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64, "ppc64le": elf.EM_PPC64, "s390x": elf.EM_S390}

func TestDist(t *testing.T) {
	engine.Setup(t)
	dist, again, elsewhere := lab.Dir(t, nil), lab.Dir(t, nil), t.TempDir()
	engine.Make(t, "dist", "VERSION=v0", "DIST="+dist)
	lab.Host(t, "sh", "-c", `cd "$0" && cp -R Makefile go.* cmd entrypoint healthz images internal reaper "$1"`, lab.Source("."), elsewhere).MustSucceed()
	lab.Host(t, "make", "-C", elsewhere, "dist", "VERSION=v0", "DIST="+again).MustSucceed()
	lab.Host(t, "diff", "-r", dist, again).Exits(0)
	lab.Host(t, "sh", "-c", `cd "$0" && sha256sum -c SHA256SUMS`, dist).Exits(0).Shows("initbox-oci.tar: OK", "initbox-linux-s390x: OK")
	lab.Contains(t, lab.Read(t, dist+"/initbox.cdx.json"), "pkg:golang/stdlib@1.", "pkg:golang/github.com/urfave/cli/v2@")

	for architecture, machine := range machines {
		t.Run(architecture, func(t *testing.T) {
			binary := dist + "/initbox-linux-" + architecture
			file, err := elf.Open(binary)
			lab.Must(t, err)
			lab.Must(t, file.Close())
			if file.Machine != machine {
				t.Errorf("it is for %v", file.Machine)
			}
			if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
				t.Error("it is not static")
			}
			pulled := strings.Fields(engine.Podman(t, "pull", "--quiet", "--arch="+architecture, "oci-archive:"+dist+"/initbox-oci.tar"))[0]
			root := strings.TrimSpace(engine.Podman(t, "image", "mount", pulled))
			lab.Host(t, "cmp", root+"/initbox", binary).Exits(0)
			engine.Podman(t, "image", "unmount", pulled)
			if architecture == runtime.GOARCH {
				lab.Contains(t, engine.Podman(t, "run", "--rm", pulled, "--version"), "initbox v0")
			}
		})
	}
}
