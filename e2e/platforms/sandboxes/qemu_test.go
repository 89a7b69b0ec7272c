//go:build sandboxes

package sandboxes

import (
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"testing"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
)

// arm64Programs is a rule of binfmt_misc, but for the interpreter and the flags: the start of an
// ELF header for arm64, and which of its bits count.
const arm64Programs = `:arm64:M::\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00:` +
	`\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff:`

// startEmulated gives the container of spec an initbox for arm64, which the kernel hands to qemu.
// All other programs run as they are, which is faster and makes no difference to initbox.
//
// The rule goes into a binfmt_misc that is mounted in the container's own user namespace, so it
// binds nothing else on the machine, and ends with the container.
func startEmulated(t *testing.T, qemu string, spec lab.Spec) container {
	if runtime.GOARCH == "arm64" {
		lab.Skip(t, "the emulated architecture is this machine's own")
	}
	dir, err := buildForARM64()
	lab.Must(t, err)
	rules := lab.Dir(t, nil)
	spec.UserNamespace = true
	spec.Mounts = append(spec.Mounts, protocol.Mount{Source: "binfmt_misc", Target: rules, Type: "binfmt_misc"})
	if mounted := lab.Run(t, lab.Spec{Setup: spec.Setup, UserNamespace: true, Args: argv("true")}); mounted.Status != 0 {
		lab.Skip(t, "cannot mount binfmt_misc in a user namespace, which needs Linux 6.7: "+mounted.Stderr)
	}
	const flagsOfDebian = ":OPF"
	register := shell("", `printf %s "$1" >"$0/register" && shift && exec "$@"`)
	spec.Args = slices.Concat(register, []string{rules, arm64Programs + qemu + flagsOfDebian}, spec.Args)
	spec.Env = append([]string{searchPath(dir)}, spec.Env...)
	box := lab.Start(t, spec)
	return container{Box: box, signal: box.Signal}
}

// buildForARM64 returns the directory that holds that build of initbox.
var buildForARM64 = sync.OnceValues(func() (string, error) {
	dir := lab.Bin + "/arm64"
	build := exec.Command("sh", "-ec", `GOARCH=arm64 make build OUTPUT="$0/initbox"; chmod -R a+rX "$0"`, dir)
	build.Dir = lab.Source(".")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot build initbox for arm64: %w\n%s", err, output)
	}
	return dir, nil
})
