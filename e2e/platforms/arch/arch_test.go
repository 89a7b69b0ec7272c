//go:build arch

// Package arch runs the end-to-end tests on the other architectures' own kernels, under qemu.
// The signal handler and the forks are written for each, and qemu-user would emulate them away.
//
// E2E_ARCH picks architectures, as in E2E_ARCH=arm64,s390x. E2E_RUN picks other tests of init, health and wrap,
// as "go test -run" does.
package arch

import (
	"cmp"
	"os"
	"regexp"
	"strings"
	"testing"
)

// chosen are the end-to-end tests that reach each piece of code that differs by architecture.
// Under an emulator the whole package would take far too long.
var chosen = []string{
	// The signal handler.
	"TestEverySignalIsForwardedOnce", "TestRewrite", "TestGroup", "TestSignalsThatGoKeepsAreForwardedToo",
	"TestRealTimeSignalsQueueInOrderWithTheirValues", "TestNoThreadTakesASignal", "TestFloodCrowdsOutNeitherAStopNorADeath",
	// The init, and its fork.
	"TestStatusIsTheWorkloads", "TestZombiesFromBeforeTheExecAreReaped", "TestFullCgroup", "TestStopTimeout",
	"TestParentDeathSignalSurvivesAChangeOfUser", "TestParentsAreEndedFirst", "TestCtrlCEndsTheWorkload",
	// The keeper of wrap.
	"TestWrapLeavesNothing", "TestKeeperIsOneTask", "TestKilledWrapStillEndsTheTree", "TestKilledKeeperLeavesTheTreeToTheFront",
	"TestWrapEndsATreeThatHasTakenEveryPID", "TestScriptSharesTheCallersGroupOnlyAtATerminal",
	// The PID trial, and the raw calls on sockets.
	"TestDefaultsUnderALimit", "TestWatchdogWorksWhenNoPIDIsFree", "TestHTTP", "TestListenServesTheVerdictAndTheMetrics",
}

var chatter = regexp.MustCompile(`(?m)^=== (RUN|PAUSE|CONT).*\n`)

func TestOnEachKernel(t *testing.T) {
	pattern, expected := os.Getenv("E2E_RUN"), []string(nil)
	if pattern == "" {
		pattern, expected = "^("+strings.Join(chosen, "|")+")$", chosen
	}
	// One at a time, since a guest that is short of processors misses the tests' deadlines.
	for name := range strings.SplitSeq(cmp.Or(os.Getenv("E2E_ARCH"), "arm64,ppc64le,s390x"), ",") {
		t.Run(name, func(t *testing.T) { runOn(t, name, pattern, expected) })
	}
}

func runOn(t *testing.T, goarch, pattern string, expected []string) {
	m, known := machines[goarch]
	if !known {
		t.Fatalf("E2E_ARCH has %q; use arm64, ppc64le or s390x", goarch)
	}
	console := m.boot(t, goarch, pattern)
	t.Log(chatter.ReplaceAllString(console, ""))
	if !strings.Contains(console, "guest: exit status 0\n") || strings.Count(console, "no tests to run") == 3 || strings.Contains(console, "--- SKIP") {
		t.Error("a test failed or skipped, or none ran")
	}
	for _, name := range expected {
		if !strings.Contains(console, "--- PASS: "+name+" ") {
			t.Errorf("%s has not passed", name)
		}
	}
}
