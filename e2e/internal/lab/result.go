package lab

import (
	"os/exec"
	"strings"
	"testing"

	"initbox/e2e/internal/protocol"
)

// Result is the outcome of a command, with checks that can be chained.
type Result struct {
	t testing.TB
	protocol.Result
}

// Exits checks the status, and that no Go stack trace was printed.
func (r Result) Exits(status int) Result {
	r.t.Helper()
	if r.Status != status || strings.Contains(r.Stderr, "goroutine ") {
		r.t.Errorf("status %d, want %d\nstdout: %.2000s\nstderr: %.2000s", r.Status, status, r.Stdout, r.Stderr)
	}
	return r
}

// Prints checks the whole of standard output.
func (r Result) Prints(want string) Result {
	r.t.Helper()
	if r.Stdout != want {
		r.t.Errorf("stdout is %.2000q, want %.2000q\nstderr: %s", r.Stdout, want, r.Stderr)
	}
	return r
}

// Shows checks that standard output holds each text.
func (r Result) Shows(texts ...string) Result {
	r.t.Helper()
	Contains(r.t, r.Stdout, texts...)
	return r
}

// Says checks that standard error holds each text.
func (r Result) Says(texts ...string) Result {
	r.t.Helper()
	Contains(r.t, r.Stderr, texts...)
	return r
}

// Never checks that neither output holds any of the texts.
func (r Result) Never(texts ...string) Result {
	r.t.Helper()
	for _, text := range texts {
		if strings.Contains(r.Stdout, text) || strings.Contains(r.Stderr, text) {
			r.t.Errorf("the output holds %q\nstdout: %s\nstderr: %s", text, r.Stdout, r.Stderr)
		}
	}
	return r
}

// Quietly checks that standard error is empty.
func (r Result) Quietly() Result {
	r.t.Helper()
	if r.Stderr != "" {
		r.t.Errorf("stderr is not empty: %s", r.Stderr)
	}
	return r
}

// Contains checks that s holds each text.
func Contains(t testing.TB, s string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(s, text) {
			t.Errorf("%q is missing from:\n%s", text, s)
		}
	}
}

// MustSucceed ends the test unless the status is 0.
func (r Result) MustSucceed() Result {
	r.t.Helper()
	if r.Status != 0 {
		r.t.Fatalf("status %d\nstdout: %s\nstderr: %s", r.Status, r.Stdout, r.Stderr)
	}
	return r
}

// Host runs a tool, such as podman, outside any namespace.
func Host(t testing.TB, args ...string) Result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return Result{t, protocol.Result{Status: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}}
}
