package e2e

import (
	"io/fs"
	"os"
	"testing"

	"initbox/e2e/lab"
	"initbox/e2e/protocol"
)

func TestSetuidOrSetgidBinaryRefusesToRun(t *testing.T) {
	cases(t, map[string]fs.FileMode{"setuid": fs.ModeSetuid, "setgid": fs.ModeSetgid}, func(t *testing.T, bit fs.FileMode) {
		lab.NeedRoot(t)
		dir := lab.Dir(t, map[string]string{"initbox*": lab.Read(t, lab.Bin+"/initbox")})
		lab.Must(t, os.Chmod(dir+"/initbox", 0o755|bit))
		lab.Must(t, os.Symlink("initbox", dir+"/tini"))
		for _, spec := range []lab.Spec{
			{Args: argv(dir + "/initbox init echo ran")},
			{Args: argv(dir + "/initbox entrypoint --user 0 echo ran"), Setup: protocol.Setup{UID: 1000}},
			{Args: argv(dir + "/tini echo ran"), Setup: protocol.Setup{UID: 1000, NoProc: true}},
			{Args: argv(dir + "/initbox wrap echo ran"), Env: argv("INITBOX_INTERNAL_TAKEOVER=caller=1&grace=1s&level=0&tree=0")},
		} {
			lab.Run(t, spec).Exits(125).Prints("").Says("chmod ug-s")
		}
	})
}
