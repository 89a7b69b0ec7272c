package entrypoint_test

import (
	"fmt"
	"net"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
)

const listAll = "echo $(find . -mindepth 1 -printf '%P\n' | LC_ALL=C sort)"

func TestRemoveDeletesWhatMatchesAndNoDirectory(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{
		"run/a.lock": "", "run/dir.lock/b.lock": "", "run/.hidden.lock": "", "run/link.lock": "-> ../kept", "run/nowhere.lock": "-> absent",
		"run/.X0-lock": "", "run/.X10-lock": "", "app.pid": "", "kept": "",
	})
	socket, err := net.ListenUnix("unix", &net.UnixAddr{Name: dir + "/run/app.sock"})
	lab.Must(t, err)
	socket.SetUnlinkOnClose(false)
	lab.Must(t, socket.Close())
	env := Argv("INITBOX_REMOVE=run/*.lock,run/.X?-lock,run/app.sock,app.pid,absent,absent/*.pid,kept/x,-/absent/x")
	lab.Run(t, lab.Spec{Dir: dir, Env: env, Args: Argv("initbox entrypoint --dry-run true")}).Exits(0).Quietly().Shows("remove app.pid")
	lstat(t, dir+"/app.pid")
	lab.Run(t, lab.Spec{Dir: dir, Env: env, Args: Shell("initbox entrypoint", listAll)}).Exits(0).Quietly().
		Prints("kept run run/.X10-lock run/.hidden.lock run/dir.lock run/dir.lock/b.lock\n")
}

func TestRemoveHasWildcardsInAnyPart(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	dir := lab.Dir(t, map[string]string{
		"cache/a/.git/index.lock": "", "cache/a/.git/index": "", "cache/b/.git/HEAD.lock": "", "cache/c/no.lock": "", "cache/.d/.git/x.lock": "", "cache/file": "",
		"cache/roots": "-> ../own", "own/.git/x.lock": "", "cache/trap": "-> ../outside", "cache/e/.git": "-> ../../outside/.git", "outside/.git/x.lock": "",
	})
	lab.Must(t, os.Lchown(dir+"/cache/trap", 1234, 1234))
	lab.Must(t, os.Lchown(dir+"/cache/e/.git", 1234, 1234))
	lab.Run(t, lab.Spec{Dir: dir, Args: Shell("initbox entrypoint --remove cache/*/.git/*.lock", "echo $(find . -type f | LC_ALL=C sort)")}).
		Exits(0).Quietly().Prints("./cache/.d/.git/x.lock ./cache/a/.git/index ./cache/c/no.lock ./cache/file ./outside/.git/x.lock\n")
}

// The test stands for another container on the same volume.
func TestRemoveLeavesWhatIsInUse(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"flock": "", "fcntl": "", "stale": ""})
	open := func(name string) *os.File {
		file, err := os.OpenFile(dir+"/"+name, os.O_RDWR, 0)
		lab.Must(t, err)
		t.Cleanup(func() { _ = file.Close() })
		return file
	}
	open("stale")
	lab.Must(t, unix.Flock(int(open("flock").Fd()), unix.LOCK_SH))
	lab.Must(t, unix.FcntlFlock(open("fcntl").Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK, Start: 5, Len: 1}))
	stream, err := net.Listen("unix", dir+"/stream")
	lab.Must(t, err)
	t.Cleanup(func() { _ = stream.Close() })
	datagrams, err := net.ListenPacket("unixgram", dir+"/datagrams")
	lab.Must(t, err)
	t.Cleanup(func() { _ = datagrams.Close() })
	for _, setup := range []protocol.Setup{{}, {NoProc: true}} {
		lab.Run(t, lab.Spec{Dir: dir, Setup: setup, Args: Shell("initbox entrypoint --remove f* --remove * --remove stream", listAll)}).
			Exits(0).Prints("datagrams fcntl flock stream\n").Says("holds a lock", "serves it")
	}
}

func TestRemoveTakesAVariableAsText(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"[a]/*-1.pid": "", "[a]/other-1.pid": ""})
	lab.Run(t, lab.Spec{Dir: dir, Env: Argv("DIR=[a] NAME=*"), Args: Shell("initbox entrypoint --expand --remove ${DIR}/${NAME}-?.pid", "ls ./*")}).
		Exits(0).Quietly().Prints("other-1.pid\n")
}

func TestEmptyVariableDoesNotWidenARemoval(t *testing.T) {
	t.Parallel()
	spec := lab.Spec{Dir: lab.Dir(t, map[string]string{"data/precious": ""}), Env: Argv("EMPTY=")}
	for _, pattern := range Argv("data/${EMPTY}/* data/${EMPTY}* data/${UNSET:-}* data/${EMPTY} ${UNSET:-data/${EMPTY}}/*") {
		spec.Args = Argv("initbox entrypoint --expand --remove " + pattern + " ls data")
		lab.Run(t, spec).Exits(125).Says(pattern, "empty")
	}
	spec.Args = Argv("initbox entrypoint --expand --remove -${EMPTY} --remove -${EMPTY}/*.no-such-file ls data")
	lab.Run(t, spec).Exits(0).Prints("precious\n").Quietly()
	// Without a wildcard, the path still names one file.
	spec.Args = Argv("initbox entrypoint --expand --remove data/precious${UNSET:-} ls data")
	lab.Run(t, spec).Exits(0).Prints("").Quietly()
}

// The second entrypoint would otherwise delete the files of a hook, or of the workload that called it.
func TestRemoveComesBeforeTheHooksAndIsTakenOnce(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"stale.pid": "", "hook.sh": ": >agent.pid"})
	spec := lab.Spec{Dir: dir, Env: Argv("INITBOX_REMOVE=*.pid INITBOX_HOOKS=hook.sh")}
	spec.Args = Shell("initbox entrypoint", ": >own.pid; initbox entrypoint ls")
	lab.Run(t, spec).Exits(0).Quietly().Prints("agent.pid\nhook.sh\nown.pid\n")
}

func TestRemoveInALargeDirectory(t *testing.T) {
	t.Parallel()
	files := map[string]string{}
	for i := range 3000 {
		files[fmt.Sprintf("%0100d.lock", i)], files[fmt.Sprintf("%0100d.data", i)] = "", ""
	}
	lab.Run(t, lab.Spec{Dir: lab.Dir(t, files), Args: Shell("initbox entrypoint --remove *.lock", "ls | cut -d. -f2 | uniq -c | xargs")}).Exits(0).Quietly().Prints("3000 data\n")
}

// The root is a scratch one, so that a guard which failed would harm nothing.
func TestRemoveRefusesTheRootAndTheWorkloadsLinks(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	spec := ScratchImage(t, map[string]string{"outside/pid": "", "run/pid": "", "var/run": "-> ../run", "data/trap": "-> ../outside", "top": "", "to-top": "-> /"})
	lab.Must(t, os.Lchown(spec.Root+"/data/trap", 1234, 1234))
	spec.Env = Argv("TOP=/")
	for pattern, says := range map[string]string{
		"/data/trap/pid": "/data/trap: it is a symbolic link, which is not followed, since uid 1234 owns it", "/data/trap/*": "symbolic link", "/*/pid": "wildcard in /", "/data/**/pid": "**", "/run/": "names no file",
		"/*": "wildcard in /", "${TOP}*": "wildcard in /", "*": "wildcard in /", "/run/../t?p": "wildcard in /", "/to-top/*": "wildcard in /",
	} {
		spec.Args = Argv("initbox entrypoint --expand --remove /run/pid --remove "+pattern+" actor", "say ran")
		lab.Run(t, spec).Exits(125).Prints("").Says(says, "--remove")
	}
	ownedBy(t, 0, spec.Root, "outside/pid top run/pid")

	spec.Args = Argv("initbox entrypoint --remove /var/run/p* actor")
	lab.Run(t, spec).Exits(0).Quietly()
	lab.Host(t, "ls", spec.Root+"/run").Prints("")
}

func TestRemoveCannotBeRacedIntoFollowingALink(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	dir := lab.Dir(t, map[string]string{"data/dir/app.pid": "", "data/to-dir": "-> ../outside", "outside/app.pid": ""})
	lab.Must(t, os.Lchown(dir+"/data/to-dir", 1234, 1234))
	realDir, err := os.Open(dir + "/data/dir")
	lab.Must(t, err)
	defer realDir.Close()
	keepSwapping(t, dir+"/data", "dir")
	box := lab.Serve(t, lab.Spec{Dir: dir})
	for range 200 {
		box.Run(Argv("initbox entrypoint --remove data/dir/*.pid --remove data/dir/app.pid true")...) // It may meet the link.
	}
	lstat(t, dir+"/outside/app.pid")
	if left, err := realDir.Readdirnames(0); len(left) > 0 || err != nil {
		t.Errorf("no start has removed anything: %v, %v", left, err)
	}
}

func TestWhatCannotBeRemovedGetsAWarning(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	dir := lab.Dir(t, map[string]string{"app.pid": "", "lock/.keep": ""})
	for says, setup := range map[string]protocol.Setup{
		"permission denied":     {UID: 1234},
		"read-only file system": {ReadOnly: true},
		"it is mounted there":   {Mounts: []protocol.Mount{{Source: dir + "/lock/.keep", Target: dir + "/app.pid", Flags: unix.MS_BIND}}},
	} {
		spec := lab.Spec{Dir: dir, Setup: setup, Args: Argv("initbox entrypoint --remove *.pid --remove lock echo ran")}
		lab.Run(t, spec).Exits(0).Prints("ran\n").Says("warning: cannot remove *.pid: app.pid: "+says, "cannot remove lock: it is a directory")
		spec.Args = Argv("initbox entrypoint --remove absent --remove absent/x --remove *.sock true")
		lab.Run(t, spec).Exits(0).Quietly()
	}
}
