package entrypoint_test

import (
	"os"
	"strings"
	"testing"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
)

func TestOptionalPathMayBeMissing(t *testing.T) {
	type setting struct{ variable, file, content string }
	Cases(t, map[string]setting{
		"env file":            {"INITBOX_ENV_FILE=-DIR/env", "env", "A=taken"},
		"hooks":               {"INITBOX_HOOKS=-DIR/hooks", "hooks/1.env", "A=taken"},
		"template":            {"INITBOX_TEMPLATE=-DIR/in:out", "in", "taken"},
		"template if missing": {"INITBOX_TEMPLATE_IF_MISSING=-DIR/in:out", "in", "taken"},
		"from a variable":     {"INITBOX_TEMPLATE=-${PWD}/in:out,-${UNSET:-}:out", "in", "taken"},
	}, func(t *testing.T, c setting) {
		start := func(files map[string]string, variable, flags string) lab.Result {
			dir := lab.Dir(t, files)
			env := Argv("INITBOX_EXPAND=1 PWD="+dir, strings.ReplaceAll(variable, "DIR", dir))
			return lab.Run(t, lab.Spec{Dir: dir, Env: env, Args: Shell("initbox entrypoint "+flags, "echo $A$(cat out 2>/dev/null)")})
		}
		start(nil, c.variable, "").Exits(0).Quietly().Prints("\n")
		start(nil, c.variable, "--dry-run").Exits(0).Quietly()
		start(map[string]string{c.file: c.content}, c.variable, "").Exits(0).Quietly().Prints("taken\n")
		start(map[string]string{c.file: "${"}, c.variable, "").Exits(125).Prints("")
		start(nil, strings.Replace(c.variable, "=-", "=", 1), "").Exits(125).Says("no such file")
	})
}

func TestOptionalFileThatCannotBeReadIsAnError(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	dir := lab.Dir(t, map[string]string{"env": "A=1"})
	lab.Must(t, os.Chmod(dir, 0o700))
	lab.Run(t, lab.Spec{Setup: protocol.Setup{UID: 1234}, Args: Argv("initbox entrypoint --env-file -" + dir + "/env true")}).Exits(125).Says("permission denied")
}

func TestOptionalDirMayBeUnusable(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	dir := lab.Dir(t, map[string]string{"old/file": "", "link": "-> old", "file": ""})
	dirs := strings.ReplaceAll("INITBOX_DIR=-DIR/new:700,-DIR/file,-${UNSET:-}", "DIR/", dir+"/")
	spec := lab.Spec{Dir: dir, Args: Argv("initbox entrypoint --expand --user-if-root 1234 echo ran")}
	spec.Env = Argv(dirs + ",-" + dir + "/old")
	for _, spec.Setup = range []protocol.Setup{{ReadOnly: true}, {UID: 1234}} {
		lab.Run(t, spec).Exits(0).Quietly().Prints("ran\n")
	}
	spec.Setup, spec.Env = protocol.Setup{}, Argv(dirs)
	lab.Run(t, spec).Exits(0).Quietly().Prints("ran\n")
	ownedBy(t, 1234, dir, "new")
	// A link is the same wherever the image runs, so it is a mistake and not a circumstance.
	lab.Must(t, os.Lchown(dir+"/link", 1234, 1234))
	spec.Env = Argv("INITBOX_DIR=-" + dir + "/link")
	lab.Run(t, spec).Exits(0).Prints("ran\n").Says("warning", "symbolic link")
	ownedBy(t, 0, dir, ". old old/file file")
}
