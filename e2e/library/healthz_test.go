package library

import (
	"testing"

	"initbox/e2e/internal/lab"
)

func TestHealthzLeavesItsImporterAlone(t *testing.T) {
	t.Parallel()
	lab.Run(t, lab.Spec{Args: []string{healthzImporter.path(t)}, Nested: true}).Exits(0).Never("cannot listen").Prints(
		`descriptors that Probe has left: 0
forced collections: 0
GOGC: 150
GOMAXPROCS: 3
child: exit status 7
signal: user defined signal 1
`)
}
