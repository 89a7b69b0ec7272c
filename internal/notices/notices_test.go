package notices

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"testing"
)

func TestNoticesAreCurrent(t *testing.T) {
	fresh := t.TempDir() + "/NOTICES"
	if output, err := exec.Command("./generate.sh", fresh).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	if want, _ := os.ReadFile(fresh); string(want) != Text {
		t.Error("run go generate ./internal/notices")
	}
}

func TestBinaryHasOnlyTheAgreedDependencies(t *testing.T) {
	var modules []string
	for _, heading := range regexp.MustCompile(`(?m)^== (\S+) v\S+ ==$`).FindAllStringSubmatch(Text, -1) {
		modules = append(modules, heading[1])
	}
	// errwrap is go-multierror's own.
	if !slices.Equal(modules, []string{"github.com/hashicorp/errwrap", "github.com/hashicorp/go-multierror", "github.com/urfave/cli/v2", "golang.org/x/sys", "golang.org/x/text"}) {
		t.Errorf("modules: %v", modules)
	}
}
