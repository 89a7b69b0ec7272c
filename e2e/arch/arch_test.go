//go:build arch

// Package arch runs the end-to-end tests on the other architectures' own kernels, under qemu.
// The signal handler and the forks are written for each, and qemu-user would emulate them away.
//
// E2E_ARCH picks architectures, as in E2E_ARCH=arm64,s390x. E2E_RUN picks other tests of package e2e,
// as "go test -run" does.
package arch

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"initbox/e2e/lab"
)

// files hold the tests of what depends on the architecture.
var files = []string{"init", "signal*", "stop", "wrap*", "health", "watchdog", "listen"}

// tooSlow repeat the same thing hundreds of times, or need a machine that keeps pace with the clock.
var tooSlow = []string{
	"AtEachMomentOfStartUp", "^TestCrowd", "UnderACrowd", "Thousand",
	"TestGitShimOfTheManual",
	"TestIdleInitSleeps",
	"TestListenAddresses",
	"TestListenAloneChecksEveryTenSeconds",
	"TestOrphansAreReaped$",
	"TestOutputIsWholeOrTheStatusIsNotZero",
	"TestProbesAtOnceDoNotFailEachOther",
	"TestThreadsAreFewAndConstant/one_processor", "TestThreadsAreFewAndConstant/^8$", "TestThreadsAreFewAndConstant/eager",
	"TestUnusableStandardError",
	"TestWhatIsNoLingeringZombie",
	"TestWritersGetToFinish",
}

var chatter = regexp.MustCompile(`(?m)^=== (RUN|PAUSE|CONT).*\n`)

func TestOnEachKernel(t *testing.T) {
	flags := []string{"-test.run=" + defaultTests(t), "-test.skip=" + strings.Join(tooSlow, "|")}
	if pattern := os.Getenv("E2E_RUN"); pattern != "" {
		flags = []string{"-test.run=" + pattern}
	}
	// One at a time, since a guest that is short of processors misses the tests' deadlines.
	for name := range strings.SplitSeq(cmp.Or(os.Getenv("E2E_ARCH"), "arm64,ppc64le,s390x"), ",") {
		t.Run(name, func(t *testing.T) { runOn(t, name, flags) })
	}
}

func runOn(t *testing.T, goarch string, flags []string) {
	m, known := machines[goarch]
	if !known {
		t.Fatalf("E2E_ARCH has %q; use arm64, ppc64le or s390x", goarch)
	}
	console := m.boot(t, goarch, flags)
	t.Log(chatter.ReplaceAllString(console, ""))
	if !strings.Contains(console, "guest: exit status 0\n") || strings.Contains(console, "no tests to run") || strings.Contains(console, "--- SKIP") {
		t.Error("a test failed or skipped, or none ran")
	}
}

func defaultTests(t *testing.T) string {
	var names []string
	for _, file := range files {
		paths, _ := filepath.Glob(lab.Source("e2e/" + file + "_test.go"))
		for _, path := range paths {
			for _, match := range regexp.MustCompile(`(?m)^func (Test\w+)\(`).FindAllStringSubmatch(lab.Read(t, path), -1) {
				names = append(names, match[1])
			}
		}
	}
	return "^(" + strings.Join(names, "|") + ")$"
}
