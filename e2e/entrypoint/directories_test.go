package entrypoint_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
)

func lstat(t *testing.T, path string) (stat syscall.Stat_t) {
	t.Helper()
	lab.Must(t, syscall.Lstat(path, &stat))
	return stat
}

// ownedBy checks the uid of each of the paths, which are relative to dir.
func ownedBy(t *testing.T, uid int, dir, paths string) {
	t.Helper()
	for _, path := range Argv(paths) {
		if owner := lstat(t, dir+"/"+path).Uid; int(owner) != uid {
			t.Errorf("%s belongs to %d, want %d", path, owner, uid)
		}
	}
}

func TestDirIsCreatedForTheUser(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	args := Argv("initbox entrypoint --umask 077 --dir a/b/c --dir old:1750 --dir plain/ --user 1234:77 stat -c %u:%g:%a a/b a/b/c old plain")
	lab.Run(t, lab.Spec{Dir: lab.Dir(t, map[string]string{"old/x": ""}), Args: args}).Exits(0).Quietly().Prints("0:0:755\n1234:77:700\n1234:77:1750\n1234:77:700\n")
}

func TestDirGivesWhatIsInItAndNothingElse(t *testing.T) {
	Cases(t, map[string][]uint32{"statx": nil, "an old kernel": {unix.SYS_STATX}}, func(t *testing.T, denied []uint32) {
		lab.NeedRoot(t)
		dir := lab.Dir(t, map[string]string{
			"data/a/b/file": "", "data/own": "", "data/to-file": "-> ../outside/file", "data/to-dir": "-> ../outside", "data/tmpfs/.keep": "",
			"data/bound/.keep": "", "data/bound-file": "", "outside/file": "", "outside/linked": "", "outside/dir/file": "",
		})
		lab.Must(t, unix.Mkfifo(dir+"/data/fifo", 0o600))
		lab.Must(t, os.Link(dir+"/data/a/b/file", dir+"/data/twin"))
		lab.Must(t, os.Chown(dir+"/data/own", 1234, 5))
		lab.Must(t, os.Chmod(dir+"/outside/dir", 0o777))
		before := lstat(t, dir+"/data/own")
		setup := protocol.Setup{DenyCalls: denied, Mounts: []protocol.Mount{{Source: "tmpfs", Target: dir + "/data/tmpfs", Type: "tmpfs"}}}
		if denied == nil { // Only statx tells these.
			setup.Mounts = append(setup.Mounts, Bind(dir+"/outside/dir", dir+"/data/bound"), Bind(dir+"/outside/file", dir+"/data/bound-file"))
		}
		spec := lab.Spec{Setup: setup, Dir: dir, Args: Argv("initbox entrypoint --dir data --user 1234 stat -c %u data/tmpfs")}
		lab.Run(t, spec).Exits(0).Quietly().Prints("0\n")
		lab.Must(t, os.Link(dir+"/outside/linked", dir+"/data/stolen"))
		lab.Run(t, spec).Exits(125).Says("data/stolen", "hard link")
		ownedBy(t, 1234, dir, "data data/a data/a/b data/a/b/file data/twin data/fifo data/to-file data/to-dir")
		ownedBy(t, 0, dir, ". outside outside/file outside/linked outside/dir outside/dir/file")
		if after := lstat(t, dir+"/data/own"); after.Gid != 5 || after.Ctim != before.Ctim {
			t.Error("a file that was the user's has been touched")
		}
	})
}

func TestDirWithALargeTree(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	files := map[string]string{strings.Repeat("d/", 300) + "deep": ""}
	for i := range 5000 {
		files[fmt.Sprintf("%0250d", i)], files[fmt.Sprint(i%7, "/", i%31, "/", i)] = "", ""
	}
	for i := range 200 { // The walk enters these between two batches of the top's entries.
		files[fmt.Sprintf("%0250d.d/file", i)] = ""
	}
	dir := lab.Dir(t, files)
	setup, _ := lab.Limited(t, 12, true)
	lab.Run(t, lab.Spec{Setup: setup, Dir: dir, Args: Argv("initbox entrypoint --dir . --user 1234 find . ! -uid 1234")}).Exits(0).Quietly().Prints("")
}

func TestDirLeavesOwnersAloneWithoutAUser(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	dir := lab.Dir(t, map[string]string{"file": ""})
	lab.Must(t, os.Chown(dir+"/file", 1234, 1234))
	Run(t, Argv("initbox entrypoint --dir "+dir+" true")).Exits(0).Quietly()
	ownedBy(t, 1234, dir, "file")
}

// The root is a scratch one, so that a guard which failed would harm nothing.
func TestDirRefusesTheRootAndLinks(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	spec := ScratchImage(t, map[string]string{"real/sub/.keep": "", "link": "-> real", "file": "", "to-top": "-> /", "open/link": "-> ../real"})
	lab.Must(t, os.Lchown(spec.Root+"/link", 1234, 1234))
	lab.Must(t, os.Chmod(spec.Root+"/open", 0o777))
	for path, says := range map[string]string{
		"/": "root of", "//.": "root of", ".": "root of", "real/..": "root of", "/to-top": "root of", "/open/link": "the workload could replace it",
		"/link": "symbolic link", "/link/": "symbolic link", "/link/sub": "/link: it is a symbolic link", "/link/new": "symbolic link", "/file": "not a directory",
	} {
		spec.Args = Argv("initbox entrypoint --user 1234 --dir "+path+" actor", "say ran")
		lab.Run(t, spec).Exits(125).Prints("").Says(says, "--dir")
	}
	ownedBy(t, 0, spec.Root, ". real real/sub file")
}

// keepSwapping exchanges each NAME in dir with to-NAME, until the test ends.
func keepSwapping(t *testing.T, dir string, names ...string) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		for t.Context().Err() == nil {
			for _, name := range names {
				if err := unix.Renameat2(unix.AT_FDCWD, dir+"/"+name, unix.AT_FDCWD, dir+"/to-"+name, unix.RENAME_EXCHANGE); err != nil {
					t.Error(err)
					return
				}
			}
		}
	}()
	t.Cleanup(func() { <-done })
}

func TestDirCannotBeRacedIntoFollowingALink(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	dir := lab.Dir(t, map[string]string{
		"data/dir/sub/file": "", "data/to-dir": "-> ../outside", "data/file": "", "data/to-file": "-> ../outside/sub/file", "outside/sub/file": "",
	})
	lab.Must(t, os.Chmod(dir+"/data", 0o777))
	keepSwapping(t, dir+"/data", "dir", "file")
	box := lab.Serve(t, lab.Spec{Dir: dir})
	for uid := 1000; uid < 1100; uid++ {
		box.Run(Argv(fmt.Sprint("initbox entrypoint --dir data --user ", uid, " true"))...).Exits(0)
		box.Run(Argv(fmt.Sprint("initbox entrypoint --dir data/dir/sub --user ", 1000+uid, " true"))...) // It may meet the link.
	}
	ownedBy(t, 1099, dir, "data")
	ownedBy(t, 0, dir, "outside outside/sub outside/sub/file")
}

func TestDirThatCannotBeGivenAway(t *testing.T) {
	type volume struct {
		setup  protocol.Setup
		mode   os.FileMode
		path   string
		status int
		says   string
	}
	noChown := protocol.Setup{DropCapabilities: []int{unix.CAP_CHOWN}}
	Cases(t, map[string]volume{
		"not root, usable":     {protocol.Setup{UID: 1234}, 0o777, ".", 0, ""},
		"not root, new":        {protocol.Setup{UID: 1234}, 0o777, "a/b:700", 0, ""},
		"not root, other mode": {protocol.Setup{UID: 1234}, 0o777, ".:700", 125, "cannot set the mode"},
		"not root, unusable":   {protocol.Setup{UID: 1234}, 0o755, ".", 125, "as uid 1234: permission denied, since it belongs to 0:0 with mode 0755"},
		"not root, no room":    {protocol.Setup{UID: 1234}, 0o755, "new", 125, "cannot create new: permission denied; let uid 1234 write"},
		"refused, usable":      {noChown, 0o777, ".", 125, "cannot give . to the user: operation not permitted; grant CAP_CHOWN"},
		"refused, optional":    {noChown, 0o777, "-${PWD}", 0, ""},
		"out of reach":         {protocol.Setup{}, 0o700, "new", 125, "a directory above it"},
		"read-only":            {protocol.Setup{ReadOnly: true}, 0o777, ".", 125, "read-only file system; mount a writable volume"},
	}, func(t *testing.T, c volume) {
		lab.NeedRoot(t)
		dir := lab.Dir(t, nil)
		lab.Must(t, os.Chmod(dir, c.mode))
		result := lab.Run(t, lab.Spec{Setup: c.setup, Dir: dir, Env: Argv("PWD=" + dir), Args: Argv("initbox entrypoint --user-if-root 1234 --dir " + c.path + " true")}).Exits(c.status).Says(c.says)
		if c.says == "" {
			result.Quietly()
		}
	})
}

// As on NFS with root_squash, the user may do what root may not.
func TestDirThatOnlyTheUserCanCreate(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	dir := lab.Dir(t, nil)
	lab.Must(t, os.Chown(dir, 1234, 1234))
	lab.Must(t, os.Chmod(dir, 0o700))
	setup := protocol.Setup{DropCapabilities: []int{unix.CAP_DAC_OVERRIDE, unix.CAP_DAC_READ_SEARCH}}
	lab.Run(t, lab.Spec{Setup: setup, Args: Argv("initbox entrypoint --user 1234 --dir " + dir + "/new true")}).Exits(0).Quietly()
	ownedBy(t, 1234, dir, "new")
}

func TestRestartWithADirThatRootMayNotEnter(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	spec := lab.Spec{Dir: lab.Dir(t, nil)}
	spec.DropCapabilities = []int{unix.CAP_DAC_OVERRIDE, unix.CAP_DAC_READ_SEARCH, unix.CAP_FOWNER}
	for _, mode := range Argv("700 700 750") {
		spec.Args = Argv("initbox entrypoint --user 1234 --dir data:" + mode + " stat -c %u:%a data")
		lab.Run(t, spec).Exits(0).Quietly().Prints("1234:" + mode + "\n")
	}
}

func TestEveryStepFollowsRootsOwnLinks(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	dir := lab.Dir(t, map[string]string{"run/app/stale": "", "var/run": "-> ../run", "in": "text"})
	args := Argv("initbox entrypoint --user 1234 --remove var/run/app/stale --dir var/run/app --template in:var/run/app/conf ls run/app")
	lab.Run(t, lab.Spec{Dir: dir, Args: args}).Exits(0).Quietly().Prints("conf\n")
	ownedBy(t, 1234, dir, "run/app run/app/conf")
	ownedBy(t, 0, dir, "run var/run")
}

func TestChown(t *testing.T) {
	type start struct {
		scope      string
		topsOwner  int
		filesOwner int
	}
	Cases(t, map[string]start{
		"all":         {"all", 1234, 1234},
		"a mismatch":  {"on-mismatch", 0, 1234},
		"no mismatch": {"on-mismatch", 1234, 0},
		"top":         {"top", 0, 0},
	}, func(t *testing.T, c start) {
		lab.NeedRoot(t)
		dir := lab.Dir(t, map[string]string{"data/sub/file": ""})
		lab.Must(t, os.Chown(dir+"/data", c.topsOwner, 0))
		lab.Run(t, lab.Spec{Dir: dir, Env: Argv("INITBOX_CHOWN=" + c.scope), Args: Argv("initbox entrypoint --user 1234 --dir data true")}).Exits(0).Quietly()
		ownedBy(t, 1234, dir, "data")
		ownedBy(t, c.filesOwner, dir, "data/sub data/sub/file")
	})
}

func TestWalkThatFailedIsRepeatedOnMismatch(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	dir := lab.Dir(t, map[string]string{"data/file": ""})
	lab.Must(t, os.Link(dir+"/data/file", dir+"/outside"))
	spec := lab.Spec{Dir: dir, Args: Argv("initbox entrypoint --user 1234 --chown on-mismatch --dir data true")}
	lab.Run(t, spec).Exits(125).Says("hard link")
	lab.Must(t, os.Remove(dir+"/outside"))
	lab.Run(t, spec).Exits(0).Quietly()
	ownedBy(t, 1234, dir, "data data/file")
}

func TestVolumeBelowADirMustBeTheUsers(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	dir := lab.Dir(t, map[string]string{"app/data/.keep": "", "app/config/.keep": "", "app/file": "", "volume/.keep": "", "file": ""})
	spec := lab.Spec{Dir: dir, Setup: protocol.Setup{Mounts: []protocol.Mount{
		Bind(dir+"/volume", dir+"/app/data"), Bind(dir+"/file", dir+"/app/file"),
		Bind(dir+"/app/config", dir+"/app/config"), {Target: dir + "/app/config", Flags: unix.MS_BIND | unix.MS_REMOUNT | unix.MS_RDONLY},
	}}}
	for _, scope := range Argv("all on-mismatch") {
		spec.Args = Argv("initbox entrypoint --user 1234 --chown " + scope + " --dir app echo ran")
		lab.Run(t, spec).Exits(125).Prints("").Says("add --dir app/data").Never("config", "app/file")
	}
	asUser := spec
	asUser.UID = 1234
	lab.Run(t, asUser).Exits(125).Says("app/data")
	spec.Args = Argv("initbox entrypoint --user 1234 --dir app --dir app/data touch app/data/saved")
	lab.Run(t, spec).Exits(0).Quietly()
	ownedBy(t, 1234, dir, "volume/saved")
}
