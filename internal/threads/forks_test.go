package threads

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// A fork has no other threads, so a call that grew its stack, allocated or met the scheduler could
// hang. The linker proves only that nosplit functions fit; this proves that they call nothing else.
// E2E_ARCH picks other architectures than this one, as in E2E_ARCH=arm64,s390x.
func TestNoCodeAfterAForkReachesTheRuntime(t *testing.T) {
	const fork = "initbox/reaper/internal/spawn.fork"
	for arch := range strings.SplitSeq(cmp.Or(os.Getenv("E2E_ARCH"), runtime.GOARCH), ",") {
		for build, gcflags := range map[string]string{"optimized": "", "debug": "all=-N -l"} {
			t.Run(arch+"/"+build, func(t *testing.T) {
				calls := callGraph(t, arch, gcflags)
				var reached []string
				for caller, callees := range calls {
					if slices.Contains(callees, fork) {
						reached = append(reached, caller)
					}
				}
				for i := 0; i < len(reached); i++ {
					for _, callee := range calls[reached[i]] {
						_, known := calls[callee]
						switch {
						case harmless.MatchString(callee), slices.Contains(reached, callee):
						case !known || strings.HasPrefix(callee, "runtime."):
							t.Errorf("%s runs after a fork, and calls %s", reached[i], callee)
						default:
							reached = append(reached, callee)
						}
					}
				}
				if !slices.Contains(reached, "initbox/reaper/internal/spawn.(*lastResort).signalChildren") {
					t.Errorf("the walk missed the keeper's code, and found only %s", reached)
				}
			})
		}
	}
}

// harmless are the runtime's routines that copy or clear memory, and the panics of checks that cannot fail.
var harmless = regexp.MustCompile(`^runtime\.(memmove|memclrNoHeapPointers|duff(zero|copy)|panic(Bounds|shift))\b`)

var (
	functionStart = regexp.MustCompile(`^TEXT (\S+)\(SB\)`)
	// A call through a register has no name, and counts as unknown.
	call = regexp.MustCompile(`\sCALL (\S+?)(?:\(SB\))?\s|\sJMP (\S+)\(SB\)`)
)

// callGraph builds initbox, and returns what each function of its own and of the system calls' packages calls.
func callGraph(t *testing.T, arch, gcflags string) map[string][]string {
	binary := filepath.Join(t.TempDir(), "initbox")
	build := exec.Command("go", "build", "-buildvcs=false", "-gcflags="+gcflags, "-o", binary, "initbox/cmd/initbox")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOARCH="+arch)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	listing, err := exec.Command("go", "tool", "objdump", "-s", `^(initbox/(internal/sys|reaper/internal/spawn)|syscall\.|internal/runtime/syscall)`, binary).Output()
	if err != nil {
		t.Fatal(err)
	}
	calls, caller := map[string][]string{}, ""
	for line := range strings.Lines(string(listing)) {
		if start := functionStart.FindStringSubmatch(line); start != nil {
			caller = start[1]
			calls[caller] = nil
		} else if callee := call.FindStringSubmatch(line); callee != nil {
			calls[caller] = append(calls[caller], callee[1]+callee[2])
		}
	}
	return calls
}
