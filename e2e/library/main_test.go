// Package library tests the Go packages as a program in another module uses them.
package library

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"initbox/e2e/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// buildImporter puts testdata/importer on the lab's PATH. Its module has the project's own
// requirements, so the build needs no network.
var buildImporter = sync.OnceValue(func() error {
	dir := filepath.Join(lab.Bin, "importer-module")
	requirements, modErr := os.ReadFile(lab.Source("go.mod"))
	sums, sumErr := os.ReadFile(lab.Source("go.sum"))
	goMod := strings.Replace(string(requirements), "module initbox", "module example.com/importer", 1) +
		fmt.Sprintf("require initbox v0.0.0\nreplace initbox => %q\n", lab.Source("."))
	if err := errors.Join(modErr, sumErr,
		os.CopyFS(dir, os.DirFS(lab.Source("e2e/library/testdata/importer"))),
		os.WriteFile(dir+"/go.mod", []byte(goMod), 0o644),
		os.WriteFile(dir+"/go.sum", sums, 0o644),
	); err != nil {
		return err
	}
	build := exec.Command("go", "build", "-buildvcs=false", "-o", lab.Bin+"/importer", ".")
	build.Dir = dir
	build.Env = append(os.Environ(), "GOPROXY=off", "GOWORK=off")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build the importer: %w\n%s", err, output)
	}
	return os.Chmod(lab.Bin+"/importer", 0o755)
})

// importer returns a container whose PID 1 is the importer. options is an entrypoint.Options in JSON.
func importer(t *testing.T, call, options string, workload ...string) lab.Spec {
	t.Helper()
	lab.Need(t, "go")
	lab.Must(t, buildImporter())
	return lab.Spec{Args: append([]string{"importer", call, options}, workload...)}
}

// cases runs each case as a parallel subtest.
func cases[Case any](t *testing.T, table map[string]Case, test func(*testing.T, Case)) {
	t.Parallel()
	for name, c := range table {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, c)
		})
	}
}

// initOrExec runs test once as PID 1, where the importer stays as the init, and once nested, where it execs.
func initOrExec(t *testing.T, test func(t *testing.T, nested bool)) {
	cases(t, map[string]bool{"init": false, "exec": true}, test)
}
