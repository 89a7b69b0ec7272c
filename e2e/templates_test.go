package e2e

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"initbox/e2e/lab"
	"initbox/e2e/protocol"
)

func TestTemplatesAsPeopleSaveThem(t *testing.T) {
	cases(t, map[string][2]string{
		"plain":           {"a ${A} $host $${B} ${C:-c}\n", "a é ${B} $host ${B} c\n"},
		"byte-order mark": {"\ufeff${A}\n", "é ${B}\n"},
		"CR LF":           {"${C:-c}\r\nd\r\n", "c\r\nd\r\n"},
		"no line end":     {"${C:-c}", "c"},
		"UTF-16":          {"\xff\xfe$\x00{\x00A\x00}\x00", "é ${B}"},
		"Latin-1":         {"\xe9${C:-c}", "\xe9c"},
		"empty":           {"", ""},
	}, func(t *testing.T, c [2]string) {
		spec := lab.Spec{Dir: lab.Dir(t, map[string]string{"in": c[0]}), Env: []string{"A=é ${B}"}, Args: argv("initbox entrypoint --template in:out cat out")}
		lab.Run(t, spec).Exits(0).Quietly().Prints(c[1])
	})
}

func TestTemplateKeepsItsModeAndGoesToTheUser(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	dir := lab.Dir(t, map[string]string{"conf": "", "start*": script + "stat -c ${FORMAT} new new/conf bin/start", "bin/.keep": ""})
	lab.Must(t, os.Chmod(dir+"/conf", 0o640))
	args := argv("initbox entrypoint --umask 077 --user 1234:77 --template conf:new/ --template start:bin bin/start")
	lab.Run(t, lab.Spec{Dir: dir, Env: argv("FORMAT=%u:%g:%a"), Args: args}).Exits(0).Quietly().Prints("1234:77:700\n1234:77:640\n1234:77:755\n")
}

func TestTemplatesFromAConfigMap(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{
		"in/..2026/a.conf": "${A}", "in/..2026/sub/b.conf": "${A}${A}", "in/..data": "-> ..2026", "in/a.conf": "-> ..data/a.conf", "in/sub": "-> ..data/sub",
		"in/.env": "c", "in/a.conf~": "${", "in/loop": "-> .",
	})
	for range 2 { // The second start finds the destination within the source.
		spec := lab.Spec{Dir: dir, Env: argv("A=a"), Args: shell("initbox entrypoint --template in:in/out", "cd in/out; grep -r '' | LC_ALL=C sort")}
		lab.Run(t, spec).Exits(0).Quietly().Prints(".env:c\na.conf:a\nsub/b.conf:aa\n")
	}
}

func TestFailedTemplateLeavesTheOldFiles(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{
		"in/1": "${S}", "in/2": "${S}\r\n${UNSET} ${S}\r\n${S:+x}\r\n${E:?say which}", "out/1": "old", "hook.sh": "",
		"large": strings.Repeat("x", 1<<20+1), "fits": strings.Repeat("x", 1<<20), "small/.keep": "",
	})
	lab.Must(t, unix.Mkfifo(dir+"/fifo", 0o600))
	for template, says := range map[string][]string{
		"in:out":       {"in/2:2: UNSET is not set", "in/2:3: ", "in/2:4: E is not set or is empty: say which"},
		"large:out/1":  {"large", "over 1 MiB"},
		"fifo:out/1":   {"fifo", "not a regular file"},
		"absent:out/1": {"absent", "no such file"},
		"in/1:out/1/x": {"out/1/x", "not a directory"},
	} {
		lab.Run(t, lab.Spec{Dir: dir, Env: argv("S=hunter2 E= INITBOX_TEMPLATE=" + template), Args: argv("initbox entrypoint echo ran")}).
			Exits(125).Prints("").Says(says...).Says("INITBOX_TEMPLATE").Never("hunter2")
	}
	// After a hook, the missing variable shows only when the step runs.
	lab.Must(t, os.WriteFile(dir+"/in/2", []byte("${UNSET}"), 0o644))
	lab.Run(t, lab.Spec{Dir: dir, Env: argv("S=new"), Args: argv("initbox entrypoint --hooks hook.sh --template in:out true")}).Exits(125).Says("in/2:1")
	lab.Host(t, "grep", "-rh", "", dir+"/out").Prints("old\n")

	full := protocol.Setup{Mounts: []protocol.Mount{{Source: "tmpfs", Target: dir + "/small", Type: "tmpfs", Data: "size=64k"}}}
	lab.Run(t, lab.Spec{Dir: dir, Setup: full, Args: shell("", "echo old >small/x; initbox entrypoint --template fits:small/x true; ls -A small; cat small/x")}).
		Prints("x\nold\n").Says("cannot write small/x: no space")
	mounted := protocol.Setup{Mounts: []protocol.Mount{bind(dir+"/hook.sh", dir+"/out/1")}}
	lab.Run(t, lab.Spec{Dir: dir, Setup: mounted, Args: argv("initbox entrypoint --template fits:out/1 true")}).Exits(125).Says("mount its directory")
}

func TestTemplateIsNotWrittenThroughTheWorkloadsLinks(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	dir := lab.Dir(t, map[string]string{"in": "new", "outside/conf": "kept", "data/conf": "-> ../outside/conf", "data/dir": "-> ../outside", "roots": "-> data"})
	lab.Must(t, os.Lchown(dir+"/data/dir", 1234, 1234))
	lab.Run(t, lab.Spec{Dir: dir, Args: argv("initbox entrypoint --user 1234 --template in:roots/conf cat data/conf")}).Exits(0).Prints("new")
	lab.Run(t, lab.Spec{Dir: dir, Args: argv("initbox entrypoint --user 1234 --template in:roots/dir/conf true")}).Exits(125).Says("data/dir: it is a symbolic link")
	lab.Host(t, "grep", "-rh", "", dir+"/outside").Prints("kept\n")
}
