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

	"initbox/e2e/internal/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// An importer is a program in testdata, built as a module of its own.
type importer struct {
	// build returns the path of the program, whose name is "importer".
	build func() (string, error)
	needs []string
}

var (
	entrypointImporter   = newImporter("entrypoint", false)
	healthzImporter      = newImporter("healthz", true)
	staticReaperImporter = newImporter("reaper", false)
	cgoReaperImporter    = newImporter("reaper", true)
)

func newImporter(name string, cgo bool) importer {
	needs, cgoEnabled := []string{"go"}, "0"
	if cgo {
		needs, cgoEnabled = []string{"go", "gcc"}, "1"
	}
	return importer{sync.OnceValues(func() (string, error) { return buildModule(name, cgoEnabled) }), needs}
}

func (i importer) path(t *testing.T) string {
	t.Helper()
	lab.Need(t, i.needs...)
	path, err := i.build()
	lab.Must(t, err)
	return path
}

// buildModule gives the module the project's own requirements, so that the build needs no network.
func buildModule(name, cgoEnabled string) (string, error) {
	dir := filepath.Join(lab.Bin, name+"-cgo"+cgoEnabled)
	requirements, modErr := os.ReadFile(lab.Source("go.mod"))
	sums, sumErr := os.ReadFile(lab.Source("go.sum"))
	goMod := strings.Replace(string(requirements), "module initbox", "module example.com/importer", 1) +
		fmt.Sprintf("require initbox v0.0.0\nreplace initbox => %q\n", lab.Source("."))
	if err := errors.Join(modErr, sumErr,
		os.CopyFS(dir, os.DirFS(lab.Source("e2e/library/testdata/"+name))),
		os.WriteFile(dir+"/go.mod", []byte(goMod), 0o644),
		os.WriteFile(dir+"/go.sum", sums, 0o644),
	); err != nil {
		return "", err
	}
	build := exec.Command("go", "build", "-buildvcs=false")
	build.Dir = dir
	build.Env = append(os.Environ(), "CGO_ENABLED="+cgoEnabled, "GOPROXY=off", "GOWORK=off")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot build the importer of %s: %w\n%s", name, err, output)
	}
	// Some tests run the program as another user.
	return dir + "/importer", errors.Join(os.Chmod(dir, 0o755), os.Chmod(dir+"/importer", 0o755))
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
