package cli_test

import (
	"io/fs"
	"os"
	"testing"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
)

func TestSetuidOrSetgidBinaryRefusesToRun(t *testing.T) {
	Cases(t, map[string]fs.FileMode{"setuid": fs.ModeSetuid, "setgid": fs.ModeSetgid}, func(t *testing.T, bit fs.FileMode) {
		lab.NeedRoot(t)
		dir := lab.Dir(t, map[string]string{"initbox*": lab.Read(t, lab.Bin+"/initbox")})
		lab.Must(t, os.Chmod(dir+"/initbox", 0o755|bit))
		lab.Must(t, os.Symlink("initbox", dir+"/tini"))
		for _, spec := range []lab.Spec{
			{Args: Argv(dir + "/initbox init echo ran")},
			{Args: Argv(dir + "/initbox entrypoint --user 0 echo ran"), Setup: protocol.Setup{UID: 1000}},
			{Args: Argv(dir + "/tini echo ran"), Setup: protocol.Setup{UID: 1000, NoProc: true}},
			{Args: Argv(dir + "/initbox wrap echo ran"), Env: Argv("INITBOX_INTERNAL_TAKEOVER=caller=1&grace=1s&level=0&tree=0")},
		} {
			lab.Run(t, spec).Exits(125).Prints("").Says("chmod ug-s")
		}
	})
}
