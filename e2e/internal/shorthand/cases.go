package shorthand

import (
	"strings"
	"testing"
)

// Lacks checks that output holds none of the texts.
func Lacks(t *testing.T, output string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(output, text) {
			t.Errorf("%q is in:\n%s", text, output)
		}
	}
}

// Cases runs each case as a parallel subtest.
func Cases[Case any](t *testing.T, table map[string]Case, test func(*testing.T, Case)) {
	t.Parallel()
	for name, c := range table {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, c)
		})
	}
}

// BothRoles runs test as PID 1 and as a subreaper.
func BothRoles(t *testing.T, test func(t *testing.T, nested bool)) {
	Cases(t, map[string]bool{"PID 1": false, "subreaper": true}, test)
}

// BothLimits runs test with a PID limit that the container can see, and with one that it cannot.
func BothLimits(t *testing.T, test func(t *testing.T, hidden bool)) {
	Cases(t, map[string]bool{"visible limit": false, "hidden limit": true}, test)
}
