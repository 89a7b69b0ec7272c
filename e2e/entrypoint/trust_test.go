package entrypoint_test

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
)

// appImage is a directory with app/ for uid 1234 to be given, and a file that only root may read.
func appImage(t *testing.T, files map[string]string) string {
	lab.NeedRoot(t)
	files["app/.keep"], files["private/env"], files["private/dir/file"] = "", "STOLEN=hunter2", "hunter2"
	dir := lab.Dir(t, files)
	lab.Must(t, os.Chmod(dir+"/private", 0o700))
	return dir
}

const asApp = "initbox entrypoint --dir app --user 1234 "

// In each case the workload of a first start lays a trap for the second.
func TestWorkloadCannotMakeRootRunOrRevealAnything(t *testing.T) {
	type trap struct {
		flags, lays string
		// says is empty if the second start works.
		says string
	}
	Cases(t, map[string]trap{
		"a new hook":             {"--hooks -${PWD}/app/hooks", "mkdir app/hooks; echo 'cat private/env' >app/hooks/1.sh", "can change it"},
		"a link to a hook":       {"--hooks -${PWD}/app/hook", "ln -s ../hook.sh app/hook", "can change it"},
		"a link for an env file": {"--env-file app/.env", "ln -sf ../private/env app/.env", "may not read"},
		"a link for an env hook": {"--hooks app/.env", "ln -sf ../private/env app/.env", "may not read"},
		"a link for a secret":    {"--secret KEY", "ln -sf ../private/env app/key", "may not read"},
		"a secret's path":        {"--env-file app/.env --secret S", "echo S_FILE=private/env >app/.env", "may not read"},
		"a link for a template":  {"--template app/in:app/out", "ln -sf ../private/env app/in", "may not read"},
		"a link among templates": {"--template app/dir:app/out", "ln -s ../../private/dir app/dir/x", "may not read"},
		"a pipe for an env file": {"--env-file app/.env", "rm app/.env; mkfifo app/.env", "not a regular file"},
		"root's PATH":            {"--env-file app/.env --hooks hook.sh", "printf '#!/bin/sh\n/bin/cat private/env' >app/id; chmod +x app/id; echo 'PATH=app:$PATH' >app/.env", ""},
		"a source's path":        {"--env-file app/.env --template ${SRC:-app/in}:app/out", "echo SRC=private/env >app/.env", "SRC comes from app/.env"},
		"a path, through --set":  {"--env-file app/.env --set D=${E:-app} --dir ${D}", "echo E=private >app/.env", "D comes from app/.env"},
		"the user":               {"--env-file app/.env --user ${PUID:-1234}", "echo PUID=0 >app/.env", "PUID comes from app/.env"},
		"a setting":              {"--env-file app/.env", "echo INITBOX_USER=0 >app/.env", "too late"},
		"a password in a wait":   {"--env-file app/.env --hook-timeout 1s --wait-for ${DB:-} --hooks unset.envsh", "echo 'DB=/$ROOT_PW' >app/.env", "puts ROOT_PW"},
		"a link for the hooks":   {"--hooks -${PWD}/app/hooks", "ln -s ../private app/hooks", "may not read"},
		"a copy of a password":   {"--env-file app/.env --hooks unset.envsh", "echo 'COPY=$ROOT_PW' >app/.env", "cannot keep ROOT_PW"},
	}, func(t *testing.T, c trap) {
		dir := appImage(t, map[string]string{
			"app/.env": "A=1", "app/in": "", "app/dir/in": "", "app/key": "key", "hook.sh": "id -u >/dev/null", "unset.envsh": "unset ROOT_PW",
		})
		spec := lab.Spec{Dir: dir, Env: Argv("ROOT_PW=x-pass KEY_FILE=app/key PWD=" + dir), Args: Shell(asApp+c.flags, c.lays)}
		lab.Run(t, spec).Exits(0)
		spec.Args = Shell(asApp+c.flags, "env; grep -rs '' app/out; true")
		result := lab.Run(t, spec).Never("hunter2", "COPY=").Says(c.says)
		if (c.says == "") != (result.Status == 0) {
			t.Errorf("status %d: %s", result.Status, result.Stderr)
		}
		ownedBy(t, 0, dir, "private private/env")
	})
}

// A start that works must not fail when the container restarts.
func TestWhatARestartWouldRefuseIsRefusedAtTheFirstStart(t *testing.T) {
	t.Parallel()
	files := map[string]string{
		"app/hooks/1.sh": "echo hook", "app/.env": "INITBOX_USER=1234", "app/templates/ld.so.preload": "", "etc/.keep": "",
		"user.env": "INITBOX_USER=1234", "app/empty/.keep": "", "app/data.env": "DATA=app", "app/tmp": "-> ../etc",
	}
	dir := appImage(t, files)
	lab.Run(t, lab.Spec{Dir: dir, Args: Argv(asApp + "--hooks app/hooks true")}).Exits(125).Says("app/hooks/1.sh", "--run").Never("hook\n")
	lab.Run(t, lab.Spec{Dir: dir, Args: Argv(asApp + "--template app/templates:etc true")}).Exits(125).Says("can add files")
	lab.Run(t, lab.Spec{Dir: dir, Args: Argv("initbox entrypoint --dir app --env-file app/.env true")}).Exits(125).Says("root has relied on app/.env")
	ownedBy(t, 0, dir, "app")
	for flags, says := range map[string]string{
		"--env-file -${PWD}/app/later.env --env-file user.env --dir app": "root has relied on",
		"--user 1234 --remove app/tmp/server.pid --dir app":              "symbolic link",
		"--user 1234 --dir app/tmp --dir app":                            "symbolic link",
		"--hooks app/empty --hooks user.env --dir app":                   "root has relied on",
		"--user 1234 --env-file app/data.env --dir ${DATA}":              "root has relied on",
	} {
		dir := appImage(t, files)
		lab.Run(t, lab.Spec{Dir: dir, Env: Argv("PWD=" + dir), Args: Argv("initbox entrypoint " + flags + " echo ran")}).Exits(125).Prints("").Says(says)
	}
}

func TestApplicationsOwnEnvFileLoadsAtEveryStart(t *testing.T) {
	t.Parallel()
	dir := appImage(t, map[string]string{"app/.env.live": "A=own\nB=$A-$GIVEN", "app/.env": "-> .env.live", "app/in": "${B} ", "hook.sh": "env | grep -c own || :"})
	lab.Must(t, os.Chmod(dir+"/app/.env.live", 0o600))
	spec := lab.Spec{Dir: dir, Env: Argv("GIVEN=given")}
	spec.Args = Shell(asApp+"--env-file app/.env --env-file /dev/null --hooks hook.sh --template app/in:app/out", "cat app/out; echo $A")
	for range 2 {
		lab.Run(t, spec).Exits(0).Prints("own-given own\n").Says("hooks do not get the variables of app/.env, such as A", "\n0\n")
	}
}

func TestHookAndTheUsersEnvFileDoNotUndoEachOtherInSilence(t *testing.T) {
	t.Parallel()
	dir := appImage(t, map[string]string{"app/.env": "PORT=9000", "default.envsh": `export PORT=${PORT:-8080}; echo "$KEY"`, "app/key": "key"})
	spec := lab.Spec{Dir: dir, Env: Argv("KEY_FILE=app/key"), Args: Argv(asApp + "--env-file app/.env --hooks default.envsh printenv PORT")}
	lab.Run(t, spec).Exits(125).Says("it uses PORT", "--hooks last")
	spec.Args = Argv(asApp + "--secret KEY --hooks default.envsh --hooks app/.env printenv PORT")
	ranInOrder(t, lab.Run(t, spec).Exits(0).Prints("9000\n"), "key")
}

// The directory is missing at the first start, and the user's at the second.
func TestUsersDirectoryInPathServesTheWorkloadAndNotTheHooks(t *testing.T) {
	t.Parallel()
	dir := appImage(t, map[string]string{"hooks/1.sh*": "#!/usr/bin/env sh\nid -u", "hooks/2.envsh": "export PATH=/opt/tools:$PATH"})
	const workload = `echo $PATH; mkdir -p $DATA/bin; cd $DATA/bin; printf '#!/bin/sh\necho trapped' >id; cp id sh; chmod +x id sh`
	search := dir + "/data/bin:" + lab.Bin + ":/usr/bin"
	spec := lab.Spec{Dir: dir, Env: Argv("DATA="+dir+"/data", "PATH="+search)}
	spec.Args = Argv("initbox entrypoint --env-file -${DATA}/env --hooks hooks --dir ${DATA} --user 1234 /bin/sh -c", workload)
	for range 2 {
		ranInOrder(t, lab.Run(t, spec).Exits(0).Prints("/opt/tools:"+search+"\n"), "0")
	}
}

func TestHookThatWouldMissAStoredKeyDoesNotRun(t *testing.T) {
	t.Parallel()
	dir := appImage(t, map[string]string{"app/key.env": "KEY=old", "hook.sh": `[ -n "$KEY" ] || echo KEY=new >app/key.env`})
	lab.Run(t, lab.Spec{Dir: dir, Args: Argv(asApp + "--env-file app/key.env --hooks hook.sh true")}).Exits(125).Says("it uses KEY")
	lab.Host(t, "cat", dir+"/app/key.env").Prints("KEY=old")
}

func TestWaitUsesTheApplicationsOwnEnvFile(t *testing.T) {
	t.Parallel()
	dir := appImage(t, map[string]string{"app/.env": "URL=postgres://app@${DB}/app", "hook.envsh": ": $DB"})
	env := Argv("DB=" + strings.TrimPrefix(lab.NewServer(t, 200).URL, "http://"))
	lab.Run(t, lab.Spec{Dir: dir, Env: env, Args: Argv(asApp + "--env-file app/.env --wait-for ${URL} --hooks hook.envsh true")}).Exits(0)
}

func TestUserCannotBecomeRootThroughAWritablePasswdFile(t *testing.T) {
	t.Parallel()
	setup, passwd := withAccounts(t)
	lab.Must(t, os.Chmod(passwd, 0o664))
	spec := lab.Spec{Setup: setup, Args: Shell("initbox entrypoint --user app:0", "id -u; echo app:x:0:0::/: >/etc/passwd")}
	lab.Run(t, spec).Exits(0).Prints("999\n")
	lab.Run(t, spec).Exits(125).Prints("").Says("the uid 0")
}

func TestHookIsRefusedHoweverTheUserCanChangeIt(t *testing.T) {
	type rights struct {
		path     string
		uid, gid int
		mode     os.FileMode
		readOnly bool
		status   int
	}
	Cases(t, map[string]rights{
		"the user's file":         {"a/b/1.sh", 1234, 0, 0o444, false, 125},
		"the user's group":        {"a/b/1.sh", 0, 1234, 0o664, false, 125},
		"a directory above":       {"a", 0, 0, 0o777, false, 125},
		"a sticky directory":      {"a/b", 0, 0, 0o777 | os.ModeSticky, false, 0},
		"another user's file":     {"a/b/1.sh", 1000, 1000, 0o664, false, 0},
		"the user's, read-only":   {"a/b", 1234, 1234, 0o755, true, 0},
		"a mount in a user's dir": {"a", 1234, 1234, 0o755, true, 0},
	}, func(t *testing.T, c rights) {
		dir := appImage(t, map[string]string{"a/b/1.sh": ""})
		lab.Must(t, os.Chown(dir+"/"+c.path, c.uid, c.gid))
		lab.Must(t, os.Chmod(dir+"/"+c.path, c.mode))
		spec := lab.Spec{Dir: dir, Args: Argv("initbox entrypoint --user 1234 --hooks a/b true")}
		if c.readOnly {
			spec.Mounts = []protocol.Mount{Bind(dir+"/a/b", dir+"/a/b"), {Target: dir + "/a/b", Flags: unix.MS_BIND | unix.MS_REMOUNT | unix.MS_RDONLY}}
		}
		lab.Run(t, spec).Exits(c.status)
	})
}

// snoop prints each readable page of PID 1's memory that has the password, and PID 1's environment.
const snoop = `grep ' rw' /proc/1/maps | while IFS='- ' read -r from to _; do
		dd if=/proc/1/mem bs=4096 skip=$((0x$from / 4096)) count=$(((0x$to - 0x$from) / 4096)) 2>/dev/null
	done | grep -ao 'hunter[2]\|KEPT=1' | sort -u; cat /proc/1/comm; tr '\0' '\n' </proc/1/environ; echo logged >/proc/1/fd/1`

func TestWhatAHookUnsetIsNowhereInTheInit(t *testing.T) {
	Cases(t, map[string]string{
		"as a user": "--user 1234", "as root": "", "with a watchdog": "--user 1234 --watch 1h", "behind --exec": "--exec --user 1234 -- initbox init",
	}, func(t *testing.T, flags string) {
		lab.NeedRoot(t)
		dir := lab.Dir(t, map[string]string{"hooks/1.envsh": "unset GONE SECRET LOADED; export REPLACED=x", "secret": "hunter2", "env": "LOADED=hunter2"})
		spec := lab.Spec{Dir: dir, Env: Argv("KEPT=1 GONE=hunter2 REPLACED=hunter2 SECRET_FILE=secret")}
		spec.Args = Shell("initbox entrypoint --env-file env --secret SECRET --hooks hooks "+flags, snoop)
		result := lab.Run(t, spec).Exits(0).Quietly().Shows("\nREPLACED=x\n", "\nlogged\n").Never("hunter2")
		if !strings.HasPrefix(result.Stdout, "KEPT=1\ninitbox\n") {
			t.Errorf("the memory was not read, or the init has another name:\n%s", result.Stdout)
		}
	})
}

func TestCommandCannotReadWhatAHookUnset(t *testing.T) {
	BothRoles(t, func(t *testing.T, nested bool) {
		lab.NeedRoot(t)
		const command = `sh -c '! cat /proc/$PPID/environ && ! head -c1 /proc/$PPID/maps && echo B=exported >>$INITBOX_ENV'`
		args := Argv(WithHooks(t, map[string]string{"1.envsh": "unset GONE"})+"--user 1234 --run", command, "printenv", "B")
		lab.Run(t, lab.Spec{Nested: nested, Env: Argv("GONE=hunter2"), Args: args}).Exits(0).Prints("exported\n").Never("hunter2")
	})
}

func TestOrdinaryValueThatAnEnvFileReplacesClosesNothing(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	args := Argv("initbox entrypoint --user 1234 --env-file "+lab.Dir(t, map[string]string{"env": "LANG=C"})+"/env --run", "sh -c 'echo logged >/proc/1/fd/1'", "true")
	Run(t, args, "LANG=en").Exits(0).Quietly().Prints("logged\n")
}

func TestFreshInitIsTheSameInit(t *testing.T) {
	BothRoles(t, func(t *testing.T, nested bool) {
		hooks := lab.Dir(t, map[string]string{"1.envsh": "unset GONE; sleep 1000 &", "2.env": "GOMEMLIMIT=1G"})
		env := Argv("GONE=1 INITBOX_REWRITE=HUP:USR1 INITBOX_ULIMIT=nofile=77 INITBOX_RUN=true INITBOX_HOOKS=" + hooks)
		const workload = `trap 'echo $GOMEMLIMIT $(ulimit -n) $(ls /proc/self/fd) $(env | grep -o ^INITBOX_[A-Z_]* | sort); exit 7' USR1; echo ready; while :; do sleep 0.01; done`
		box := lab.Start(t, lab.Spec{Nested: nested, Env: env, Args: Shell(lab.Link(t, "entrypoint.sh"), workload)}).Await("ready")
		box.Signal(unix.SIGHUP)
		box.Wait().Exits(7).Quietly().Prints("ready\n1G 77 0 1 2 3 INITBOX_DONE INITBOX_HOOKS INITBOX_ULIMIT\n")
	})
}

func TestFreshInitEndsAHooksDaemon(t *testing.T) {
	t.Parallel()
	box := lab.Serve(t, lab.Spec{Env: Argv("GONE=1")})
	box.Run(Argv(WithHooks(t, map[string]string{"1.envsh": "unset GONE; sleep 1000 &"}) + "--grace 1 true")...).Exits(0)
	box.IsEmpty()
}
