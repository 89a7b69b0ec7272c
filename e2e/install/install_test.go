package install_test

import (
	"fmt"
	"os"
	"testing"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
)

func TestInstallNeedsNoShell(t *testing.T) {
	t.Parallel()
	spec := ScratchImage(t, map[string]string{})
	spec.Args = Argv("initbox install --link tini --link entrypoint.sh /new/dir")
	lab.Run(t, spec).Exits(0).Quietly().Prints("")
	if target, _ := os.Readlink(spec.Root + "/new/dir/tini"); target != "initbox" {
		t.Errorf("the link leads to %q", target)
	}
	Run(t, Argv(spec.Root+"/new/dir/entrypoint.sh echo ran")).Exits(0).Prints("ran\n")
}

func TestInstallAgainWhileTheOldCopyRuns(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, nil)
	Run(t, Shell("", "umask 077; initbox install --link tini "+dir)).Exits(0)
	old := Start(t, Shell(dir+"/tini --", "echo ready; read _; exit 3"))
	Run(t, Argv("initbox install --link tini "+dir)).Exits(0).Quietly()
	Run(t, Argv(dir+"/initbox install "+dir)).Exits(0).Quietly()
	old.Type("\n")
	old.Wait().Exits(3)
	Run(t, Shell("", "cd "+dir+"; ls -A; stat -c %a initbox")).Prints("initbox\ntini\n755\n")
}

func TestInstallOnAFullDiskLeavesTheOldCopyWhole(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, nil)
	roomForOne := fmt.Sprint("size=", len(lab.Read(t, lab.Bin+"/initbox"))*3/2)
	box := lab.Serve(t, lab.Spec{Dir: "/", Setup: protocol.Setup{Mounts: []protocol.Mount{{Source: "tmpfs", Target: dir, Type: "tmpfs", Data: roomForOne}}}})
	box.Run("initbox", "install", dir).Exits(0)
	box.Run("initbox", "install", dir).Exits(125).Says("no space left")
	box.Run(Shell("", "cmp "+lab.Bin+"/initbox "+dir+"/initbox && ls -A "+dir)...).Exits(0).Prints("initbox\n")
}

func TestInstallKeepsOtherProgramsFiles(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"tini*": Script, "initbox": "other", "dumb-init": "-> /bin/sh"})
	const install = "initbox install --link tini --link dumb-init --link wrap "
	Run(t, Argv(install+dir)).Exits(125).Says(dir+"/tini", dir+"/initbox", dir+"/dumb-init", "--force")
	if _, err := os.Lstat(dir + "/wrap"); err == nil || lab.Read(t, dir+"/tini") != Script {
		t.Error("something was changed")
	}
	Run(t, Argv(install+"--force "+dir)).Exits(0)
	Run(t, Argv(dir+"/tini --version")).Shows("initbox")
	Run(t, Argv("initbox install --link ../x "+dir)).Exits(125).Says("--link")
	Run(t, Argv("initbox install")).Exits(125).Says("one directory")
}

func TestInstallRefusesAVolumeWhereTheCopyCouldNotRun(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, nil)
	box := lab.Serve(t, lab.Spec{Setup: NoExec(t, dir)})
	box.Run("initbox", "install", dir).Exits(125).Says(dir, "noexec", "--force")
	box.Run("ls", "-A", dir).Prints("")
	box.Run("initbox", "install", "--force", dir).Exits(0)
	Run(t, Argv(dir+"/initbox --version")).Exits(0)
}

func TestInstallWarnsOfABinaryThatIsNotStatic(t *testing.T) {
	t.Parallel()
	built, dir := PlainGoBuild(t), lab.Dir(t, nil)
	Run(t, Argv(built+" install "+dir)).Exits(0).Says("warning: "+dir+"/initbox is not static", "CGO_ENABLED=0")
	Run(t, Argv(dir+"/initbox --version")).Exits(0)
}
