package entrypoint_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
)

// withAccounts covers /etc/passwd and /etc/group, and returns the first.
func withAccounts(t *testing.T) (setup protocol.Setup, passwd string) {
	lab.NeedRoot(t)
	dir := lab.Dir(t, map[string]string{
		"passwd": "root:x:0:0::/root:/bin/sh\n# comment\napp:x:999:998::/home/app:/bin/sh",
		"group":  "root:x:0:\napp:x:998:\nextra:x:50:other,app\nmore:x:51:app\nnot:x:52:apple\n",
	})
	return protocol.Setup{Mounts: []protocol.Mount{Bind(dir+"/passwd", "/etc/passwd"), Bind(dir+"/group", "/etc/group")}}, dir + "/passwd"
}

const whoAmI = `echo $(grep -E '^(Uid|Gid|Groups|CapEff)' /proc/self/status) $HOME`

func TestUserIsAsUnderGosu(t *testing.T) {
	t.Parallel()
	lab.Need(t, "gosu")
	setup, _ := withAccounts(t)
	for _, user := range Argv("app 999 app:extra app:77 999:0 1234:5678 1234:extra 0:50") {
		want := lab.Run(t, lab.Spec{Setup: setup, Env: Argv("HOME=/root"), Args: Shell("gosu "+user, whoAmI)}).Exits(0).Stdout
		for _, nested := range []bool{false, true} {
			spec := lab.Spec{Setup: setup, Env: Argv("HOME=/root"), Args: Shell("initbox entrypoint --user "+user, whoAmI), Nested: nested}
			lab.Run(t, spec).Exits(0).Quietly().Prints(want)
		}
	}
}

func TestGroupsThatTheRuntimeAddedAreKept(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	lab.Need(t, "setpriv")
	dir := lab.Dir(t, map[string]string{"passwd": "root:x:0:0::/root:\napp:x:999:998::/:", "group": "disk:x:6:root\nwheel:x:10:root\nextra:x:50:app", "volume/.keep": ""})
	lab.Must(t, os.Chown(dir+"/volume", 0, 2000))
	lab.Must(t, os.Chmod(dir+"/volume", 0o770))
	spec := lab.Spec{Dir: dir, Setup: protocol.Setup{Mounts: []protocol.Mount{Bind(dir+"/passwd", "/etc/passwd"), Bind(dir+"/group", "/etc/group")}}}
	for user, want := range map[string]string{"app": "998 50 2000", "app:77": "77 2000", "1234": "1234 2000"} {
		spec.Args = Shell("setpriv --groups 0,6,10,2000 initbox entrypoint --user "+user, "id -G; touch volume/$(id -g)")
		lab.Run(t, spec).Exits(0).Quietly().Prints(want + "\n")
	}
}

func TestUnknownUIDDoesNotKeepRootsGroup(t *testing.T) {
	t.Parallel()
	setup, _ := withAccounts(t)
	lab.Run(t, lab.Spec{Setup: setup, Args: Argv("initbox entrypoint --user 1234 id -G")}).Exits(0).Prints("1234\n")
}

func TestChangeOfUserLeavesNoWayBack(t *testing.T) {
	Cases(t, map[string]func(*testing.T) string{
		"as shipped": func(*testing.T) string { return "initbox" }, "a plain go build": PlainGoBuild,
	}, func(t *testing.T, binary func(*testing.T) string) {
		lab.NeedRoot(t)
		lab.Need(t, "setpriv")
		entrypoint := binary(t) + " entrypoint "
		const show = `cat /proc/self/status /proc/1/task/*/status | grep -E '^Cap(Prm|Eff|Amb)' | cut -f2 | sort -u; setpriv --reuid 0 id -u`
		spec := lab.Spec{Setup: protocol.Setup{UID: 1000, Ambient: []int{unix.CAP_SETUID, unix.CAP_SETGID}}}
		for _, flags := range []string{"--user 2000", "--exec --user 2000"} {
			spec.Args = Shell(entrypoint+flags, show)
			lab.Run(t, spec).Prints("0000000000000000\n").Says("not permitted").Never("initbox")
		}
		// With no change of uid, the workload keeps what the runtime has granted.
		for _, flags := range []string{"--user 1000", "--user 1000:50"} {
			spec.Args = Shell(entrypoint+flags, show)
			lab.Run(t, spec).Exits(0).Prints("00000000000000c0\n0\n")
		}
	})
}

func TestHomeThatWasChosenIsKeptWhereNoEntryHasOne(t *testing.T) {
	type start struct{ flags, given, want string }
	Cases(t, map[string]start{
		"chosen":             {"--user 1026:100", "HOME=/config", "/config"},
		"in an env file":     {"--user 1026:100 --env-file env", "HOME=/root", "/from-file"},
		"the runtime's":      {"--user 1026:100", "HOME=/root", "/"},
		"none":               {"--user 1026:100", "", "/"},
		"the entry has one":  {"--user app", "HOME=/config", "/home/app"},
		"the entry is added": {"--user 1026:100 --passwd-entry nas", "HOME=/config", "/config"},
	}, func(t *testing.T, c start) {
		setup, passwd := withAccounts(t)
		spec := lab.Spec{Setup: setup, Dir: lab.Dir(t, map[string]string{"env": "HOME=/from-file"}), Env: Argv(c.given)}
		spec.Args = Argv("initbox entrypoint " + c.flags + " printenv HOME")
		lab.Run(t, spec).Exits(0).Quietly().Prints(c.want + "\n")
		if strings.Contains(c.flags, "--passwd-entry") {
			lab.Contains(t, lab.Read(t, passwd), "nas:x:1026:100:nas:/config:")
		}
	})
}

func TestAlreadyThatUser(t *testing.T) {
	t.Parallel()
	setup, _ := withAccounts(t)
	setup.UID = 999
	lab.Run(t, lab.Spec{Setup: setup, Env: Argv("HOME=/kept"), Args: Argv("initbox entrypoint --user app printenv HOME")}).Exits(0).Quietly().Prints("/kept\n")
}

func TestFailedChangeStartsNothing(t *testing.T) {
	t.Parallel()
	setup, _ := withAccounts(t)
	for user, says := range map[string]string{"nobody-here": `no user "nobody-here"`, "app:none": `no group "none"`, "4294967295": "no user", ":1": "USER:GROUP"} {
		lab.Run(t, lab.Spec{Setup: setup, Args: Argv("initbox entrypoint --user " + user + " echo ran")}).Exits(125).Prints("").Says(says)
	}
	setup.DropCapabilities = []int{unix.CAP_SETUID}
	lab.Run(t, lab.Spec{Setup: setup, Args: Argv("initbox entrypoint --user app echo ran")}).Exits(125).Prints("").Says("CAP_SETUID")
}

func TestRootsWorkComesBeforeTheChange(t *testing.T) {
	t.Parallel()
	setup, _ := withAccounts(t)
	dir := lab.Dir(t, map[string]string{"secret": "s", "hook.sh": "id -u; echo made:x:77:77::/:/bin/sh | sed 's/^/\\n/' >>/etc/passwd; sleep 1000 &"})
	lab.Must(t, os.Chmod(dir+"/secret", 0o600))
	// The hook's daemon stays root's. It cannot be signalled, and must not hold up the exit.
	args := Shell("initbox entrypoint --grace "+Forever+" --secret S --hooks "+dir+"/hook.sh --user made", "echo $S $(id -u)")
	ranInOrder(t, lab.Run(t, lab.Spec{Setup: setup, Env: Argv("S_FILE=" + dir + "/secret"), Args: args}).Exits(0).Prints("s 77\n"), "0")
}

func TestNewUserKeepsItsStreamsAndSignals(t *testing.T) {
	type container struct {
		terminal bool
		lacks    []int
	}
	Cases(t, map[string]container{
		"pipes": {}, "terminal": {terminal: true}, "few capabilities": {lacks: []int{unix.CAP_KILL, unix.CAP_CHOWN, unix.CAP_FOWNER}},
	}, func(t *testing.T, c container) {
		setup, _ := withAccounts(t)
		setup.DropCapabilities = c.lacks
		const reopen = `echo a >/dev/stdout && echo b >/dev/stderr && echo ready >/proc/1/fd/1 && exec sleep 1000`
		box := lab.Start(t, lab.Spec{Setup: setup, Terminal: c.terminal, Args: Shell("initbox entrypoint --user app", reopen)}).Await("ready")
		box.Signal(unix.SIGTERM)
		box.Wait().Exits(143)
	})
}

const noUser = "No user exists for uid"

func sshAsArbitraryUser(t *testing.T, setup protocol.Setup, words string) lab.Result {
	lab.Need(t, "ssh")
	if !strings.Contains(words, "--user") {
		setup.UID = 1234
	}
	return lab.Run(t, lab.Spec{Setup: setup, Env: Argv("HOME=/home/x"), Args: Argv(words + " ssh -F /dev/null -G localhost")})
}

func TestPasswdEntryIsAppended(t *testing.T) {
	t.Parallel()
	setup, passwd := withAccounts(t)
	lab.Must(t, os.Chmod(passwd, 0o666))
	before := lab.Read(t, passwd)
	sshAsArbitraryUser(t, setup, "").Exits(255).Says(noUser)
	for range 2 {
		sshAsArbitraryUser(t, setup, "initbox entrypoint --passwd-entry argocd").Exits(0).Never("initbox").Shows("user argocd")
	}
	if got, want := lab.Read(t, passwd), before+"\nargocd:x:1234:1234:argocd:/home/x:/bin/sh\n"; got != want {
		t.Errorf("passwd is %q, want %q", got, want)
	}
}

func TestPasswdEntryThroughNSSWrapper(t *testing.T) {
	Cases(t, map[string]string{
		"as the init": "initbox entrypoint", "not PID 1": "actor -- initbox entrypoint", "with --user": "initbox entrypoint --user 1234",
	}, func(t *testing.T, command string) {
		if found, _ := filepath.Glob("/usr/lib/*/libnss_wrapper.so"); len(found) == 0 {
			lab.Skip(t, "libnss-wrapper is not installed")
		}
		setup, _ := withAccounts(t)
		tmp := lab.Dir(t, nil)
		lab.Must(t, os.Chmod(tmp, 0o777))
		setup.Mounts = append(setup.Mounts, protocol.Mount{Target: "/etc/passwd", Flags: unix.MS_BIND | unix.MS_REMOUNT | unix.MS_RDONLY})
		for _, setup.ReadOnly = range []bool{false, true} {
			sshAsArbitraryUser(t, setup, "env TMPDIR="+tmp+" "+command+" --passwd-entry argocd").Exits(0).Never("initbox").Shows("user argocd")
		}
		setup.ReadOnly = false
		sshAsArbitraryUser(t, setup, "env TMPDIR="+tmp+" "+command+" --passwd-entry argocd").Exits(0)
		if left, _ := os.ReadDir(tmp); len(left) != 1 {
			t.Errorf("two starts have left %v", left)
		}
	})
}

func TestPasswdEntryThatCannotBeMadeWarnsOnce(t *testing.T) {
	t.Parallel()
	spec := ScratchImage(t, map[string]string{"etc/passwd": ""})
	spec.UID, spec.Args = 1234, Argv("initbox entrypoint --passwd-entry argocd actor", "say ran")
	if result := lab.Run(t, spec).Exits(0).Prints("ran\n").Says("uid 1234", "nss_wrapper"); strings.Count(result.Stderr, "\n") != 1 {
		t.Errorf("stderr: %s", result.Stderr)
	}
}

func TestUserIfRoot(t *testing.T) {
	t.Parallel()
	setup, _ := withAccounts(t)
	lab.Run(t, lab.Spec{Setup: setup, Args: Argv("initbox entrypoint --user-if-root app id -u")}).Exits(0).Quietly().Prints("999\n")
	lab.Run(t, lab.Spec{Setup: setup, Args: Argv("initbox entrypoint --user-if-root app --user 7 id -u")}).Exits(0).Quietly().Prints("7\n")
	setup.UID = 1234
	lab.Run(t, lab.Spec{Setup: setup, Args: Argv("initbox entrypoint --user-if-root nobody-here id -u")}).Exits(0).Quietly().Prints("1234\n")
	lab.Run(t, lab.Spec{Setup: setup, Env: Argv("INITBOX_USER=app"), Args: Argv("initbox entrypoint id -u")}).Exits(125).Says("INITBOX_USER_IF_ROOT", "drop INITBOX_USER")
}

func TestUserThatComesLateTakesEffect(t *testing.T) {
	Cases(t, map[string][3]string{
		"env file":     {"--env-file", "file", "INITBOX_USER=app"},
		"only if root": {"--env-file", "file", "INITBOX_USER_IF_ROOT=app"},
		".env hook":    {"--hooks", "1.env", "INITBOX_USER=app"},
		"sourced hook": {"--hooks", "1.envsh", "export INITBOX_USER=app"},
		"hook":         {"--hooks", "1.sh", `echo INITBOX_USER=app >>"$INITBOX_ENV"`},
	}, func(t *testing.T, c [3]string) {
		setup, _ := withAccounts(t)
		spec := lab.Spec{Setup: setup, Dir: lab.Dir(t, map[string]string{c[1]: c[2]})}
		command := "initbox entrypoint " + c[0] + " " + c[1]
		spec.Args = Argv(command + " id -u")
		lab.Run(t, spec).Exits(0).Quietly().Prints("999\n")
		spec.Args = Argv(command + " --dir data stat -c %u data")
		lab.Run(t, spec).Exits(0).Prints("999\n")
		spec.Args = Argv(command + " --user 7 id -u")
		lab.Run(t, spec).Exits(125).Prints("").Says("INITBOX_USER", c[1], "too late")
	})
}

func TestUserIsLookedUpAgainAfterAnEnvHook(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	dir := lab.Dir(t, map[string]string{"1.env": "PUID=2000"})
	const command = "initbox entrypoint --expand --hooks 1.env --user ${PUID:-0} --remove ${HOME}/pid --dir ${HOME}/data "
	lab.Run(t, lab.Spec{Dir: dir, Env: Argv("HOME=" + dir), Args: Argv(command + "--dry-run true")}).Exits(0).Shows("become ${PUID:-0}")
	lab.Run(t, lab.Spec{Dir: dir, Env: Argv("HOME=" + dir), Args: Argv(command + "id -u")}).Exits(0).Quietly().Prints("2000\n")
}

func TestBadUserThatComesLateStartsNothing(t *testing.T) {
	t.Parallel()
	for _, user := range Argv(":1 nobody-here") {
		Run(t, Argv(WithHooks(t, map[string]string{"1.env": "INITBOX_USER=" + user})+"echo ran")).Exits(125).Prints("").Says("INITBOX_USER")
	}
}

func TestPasswdFileThatIsCreatedIsReadable(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	spec := ScratchImage(t, map[string]string{"etc/.keep": ""})
	spec.Args = Argv("initbox entrypoint --umask 077 --passwd-entry app --user 1234 actor")
	if lab.Run(t, spec).Exits(0); lstat(t, spec.Root+"/etc/passwd").Mode&0o777 != 0o644 {
		t.Error("the user cannot read it")
	}
}
