//go:build images

package images

import (
	"debug/elf"
	"regexp"
	"slices"
	"strings"
	"testing"

	"initbox/e2e/internal/engine"
	"initbox/e2e/internal/lab"
)

// "make test-arch" runs the binaries of the other architectures.
var machines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64, "ppc64le": elf.EM_PPC64, "s390x": elf.EM_S390}

// "make test-kubelet" gives the archive to containerd and kubelet.
func TestDist(t *testing.T) {
	engine.Setup(t)
	const version, tag = "v1.2.3+ours", "v1.2.3_ours"
	dist := lab.Dir(t, nil)
	engine.Make(t, "dist", "VERSION="+version, "DIST="+dist)
	lab.Host(t, "sh", "-c", `cd "$0" && sha256sum -c SHA256SUMS`, dist).Exits(0).Shows("initbox-oci.tar: OK", "initbox-oci-arm64.tar: OK", "initbox-linux-s390x: OK")

	t.Run("a tarball elsewhere gives the same bytes", func(t *testing.T) {
		elsewhere := t.TempDir()
		output(t, "sh", "-c", `cd "$0" && cp -R Makefile go.* cmd entrypoint healthz images internal reaper "$1"`, lab.Source("."), elsewhere)
		output(t, "make", "-C", elsewhere, "dist", "VERSION="+version)
		lab.Host(t, "diff", "-r", dist, elsewhere+"/dist").Exits(0)
	})
	t.Run("the amd64 binary keeps to its size", func(t *testing.T) {
		const mostBytes = 11_000_000
		if size := len(lab.Read(t, dist+"/initbox-linux-amd64")); size > mostBytes {
			t.Errorf("it has %d bytes, and may have %d", size, mostBytes)
		}
	})
	t.Run("the SBOM", func(t *testing.T) {
		sbom := lab.Read(t, dist+"/initbox.cdx.json")
		lab.Contains(t, sbom, "pkg:golang/stdlib@1.", "pkg:golang/github.com/urfave/cli/v2@")
		if !regexp.MustCompile(`"serialNumber": "urn:uuid:[0-9a-f]{8}-[0-9a-f]{4}-5[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"`).MatchString(sbom) {
			t.Errorf("no valid serial number in %s", sbom)
		}
	})
	for architecture := range machines {
		t.Run(architecture, func(t *testing.T) {
			binary := dist + "/initbox-linux-" + architecture
			checkBinary(t, binary, architecture, version)
			checkStatic(t, binary)
			single := dist + "/initbox-oci-" + architecture + ".tar"
			for _, source := range []string{"oci-archive:" + dist + "/initbox-oci.tar", "oci-archive:" + single, "docker-archive:" + single} {
				id := strings.Fields(engine.Podman(t, "pull", "--quiet", "--arch="+architecture, source))[0]
				lab.Host(t, "cmp", imageFiles(t, id, architecture)+"/initbox", binary).Exits(0)
				engine.Podman(t, "rmi", id) // Else podman would not read the next archive's layer.
			}
		})
	}
	t.Run("podman loads it by its name, with the configuration that make image gives", func(t *testing.T) {
		engine.Podman(t, "load", "--input", dist+"/initbox-oci.tar")
		lab.Contains(t, engine.Podman(t, "run", "--rm", "initbox:"+tag, "--version"), "initbox "+version)
		sameConfiguration(t, "initbox:"+tag)
	})
}

func TestReleaseOfATagIsReproducibleAndScannersFindItsVersion(t *testing.T) {
	lab.Need(t, "syft", "unshare")
	repo := newRepository(t)
	output(t, "git", "--git-dir="+repo.dir, "tag", "v1.2.3")
	first, second := repo.clone(t), repo.clone(t)
	output(t, "make", "-C", first, "dist", "ARCHITECTURES=amd64 arm64")
	output(t, "sh", "-c", `umask 077 && make -C "$0" dist ARCHITECTURES="amd64 arm64" DIST=not-ignored`, second)
	lab.Host(t, "diff", "-r", first+"/dist", second+"/not-ignored").Exits(0)
	lab.Contains(t, lab.Read(t, first+"/dist/initbox-oci.tar"), "docker.io/library/initbox:v1.2.3")

	t.Setenv("SYFT_CHECK_FOR_APP_UPDATE", "false")
	for _, format := range []string{"oci-archive", "docker-archive"} {
		lab.Host(t, "unshare", "--net", "syft", "scan", "--from="+format, "--output=purls", first+"/dist/initbox-oci-amd64.tar").
			Exits(0).Shows("initbox@v1.2.3", "pkg:golang/golang.org/x/sys@")
	}
}

func checkStatic(t *testing.T, binary string) {
	file, err := elf.Open(binary)
	lab.Must(t, err)
	lab.Must(t, file.Close())
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Errorf("%s is not static", binary)
	}
}
