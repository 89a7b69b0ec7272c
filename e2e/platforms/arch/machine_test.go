//go:build arch

package arch

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"initbox/e2e/internal/lab"
)

type machine struct {
	debian, kernel, console string
	qemu                    []string
}

// machines has Go's names for its keys.
var machines = map[string]machine{
	"arm64":   {"arm64", "linux-image-cloud-arm64", "ttyAMA0", strings.Fields("qemu-system-aarch64 -M virt -cpu cortex-a57")},
	"ppc64le": {"ppc64el", "linux-image-powerpc64le", "hvc0", strings.Fields("qemu-system-ppc64 -M pseries,x-vof=on -vga none")},
	"s390x":   {"s390x", "linux-image-s390x", "ttysclp0", strings.Fields("qemu-system-s390x")},
}

// boot runs the tests that match pattern, in a guest that has no network device, and returns its console.
func (m machine) boot(t *testing.T, goarch, pattern string) string {
	lab.Need(t, m.qemu[0], "cpio", "apt-get")
	system, work := m.fetch(t), t.TempDir()
	lab.Must(t, os.MkdirAll(work+"/root/lab", 0o755))
	lab.Must(t, os.WriteFile(work+"/root/lab/pattern", []byte(pattern), 0o644))
	// The kernel unpacks one archive after the other.
	lab.Host(t, "env", "-C", lab.Source("."), "GOARCH="+goarch, "CGO_ENABLED=0", "sh", "-ec", `
		make build OUTPUT="$1/root/lab/initbox"
		go build -o "$1/root/lab/actor" ./e2e/internal/actor
		go test -c -o "$1/root/lab/" ./e2e/init ./e2e/health ./e2e/wrap ./reaper/internal/inbox
		install e2e/platforms/arch/boot.sh "$1/root/init"
		cd "$1/root" && chmod -R a+rX .
		find . | cpio --quiet -o -H newc -R 0:0 | cat "$0/root.cpio" - >../initrd`, system, work).MustSucceed()

	// An emulator translates a library anew for each address that it is loaded at; hence norandmaps.
	result := lab.Host(t, slices.Concat([]string{"timeout", "--foreground", "20m"}, m.qemu,
		strings.Fields("-accel tcg -smp 2 -m 2G -nic none -no-reboot -display none -serial stdio -monitor none"),
		[]string{"-kernel", system + "/kernel", "-initrd", work + "/initrd", "-append", "console=" + m.console + " quiet panic=-1 mitigations=off norandmaps init_on_alloc=0"})...)
	return strings.ReplaceAll(result.Stdout, "\r", "") + result.Stderr
}

// fetch returns the directory that fetch.sh has filled, once for each version of that script.
func (m machine) fetch(t *testing.T) string {
	cache, err := os.UserCacheDir()
	lab.Must(t, err)
	script := lab.Source("e2e/platforms/arch/fetch.sh")
	version := sha256.Sum256([]byte(lab.Read(t, script)))
	dir := filepath.Join(cache, "initbox", "arch", fmt.Sprintf("%s-%x", m.kernel, version[:4]))
	if _, err := os.Stat(dir); err != nil {
		lab.Host(t, script, m.debian, m.kernel, dir).MustSucceed()
	}
	return dir
}
