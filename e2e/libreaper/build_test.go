// Package libreaper tests package reaper as another module uses it. The program is testdata/importer.
package libreaper

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"initbox/e2e/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

var (
	staticImporter = sync.OnceValues(func() (string, error) { return buildImporter("0") })
	cgoImporter    = sync.OnceValues(func() (string, error) { return buildImporter("1") })
)

// bothBuilds runs test with the path of the importer, built without cgo and with it.
func bothBuilds(t *testing.T, test func(t *testing.T, importer string)) {
	t.Parallel()
	run := func(name string, build func() (string, error), tools ...string) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			lab.Need(t, tools...)
			importer, err := build()
			lab.Must(t, err)
			test(t, importer)
		})
	}
	run("static", staticImporter, "go")
	run("cgo", cgoImporter, "go", "gcc")
}

// buildImporter builds testdata/importer as a module of its own, offline, and returns the program's path.
func buildImporter(cgoEnabled string) (string, error) {
	dir := filepath.Join(lab.Bin, "module-cgo"+cgoEnabled)
	if err := os.CopyFS(dir, os.DirFS("testdata/importer")); err != nil {
		return "", err
	}
	for _, args := range [][]string{
		{"cp", lab.Source("go.sum"), "."},
		{"go", "mod", "init", "importer"},
		{"go", "mod", "edit", "-require=initbox@v0.0.0", "-replace=initbox=" + lab.Source(".")},
		{"go", "build", "-mod=mod"},
	} {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir = dir
		cmd.Env = append(cmd.Environ(), "CGO_ENABLED="+cgoEnabled, "GOPROXY=off", "GOWORK=off")
		if output, err := cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("cannot run %q: %w\n%s", args, err, output)
		}
	}
	return filepath.Join(dir, "importer"), nil
}
