package entrypoint_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
)

func TestTemplatesAsPeopleSaveThem(t *testing.T) {
	Cases(t, map[string][2]string{
		"plain":             {"a ${A|raw} $host $${B} ${C:-c}\n", "a é ${B} $host ${B} c\n"},
		"byte-order mark":   {"\ufeff${A|raw}\n", "é ${B}\n"},
		"CR LF":             {"${C:-c}\r\nd\r\n", "c\r\nd\r\n"},
		"no line end":       {"${C:-c}", "c"},
		"UTF-16":            {"\xff\xfe$\x00{\x00E\x00}\x00", "é"},
		"Latin-1":           {"\xe9${C:-c}", "\xe9c"},
		"binary":            {"\xff\xfe\x00\xd8$A\x01", "\xff\xfe\x00\xd8$A\x01"},
		"binary, with a ${": {"\x89PNG\x00${A}", "\x89PNG\x00${A}"},
		"nothing to expand": {"\ufeffa\r\n", "\ufeffa\r\n"},
		"empty":             {"", ""},
	}, func(t *testing.T, c [2]string) {
		spec := lab.Spec{Dir: lab.Dir(t, map[string]string{"in": c[0]}), Env: []string{"A=é ${B}", "E=é"}, Args: Argv("initbox entrypoint --template in:out cat out")}
		lab.Run(t, spec).Exits(0).Quietly().Prints(c[1])
	})
}

func TestTemplateKeepsItsModeAndGoesToTheUser(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	dir := lab.Dir(t, map[string]string{"conf": "", "start*": Script + "stat -c ${FORMAT} new new/conf bin/start", "bin/.keep": ""})
	lab.Must(t, os.Chmod(dir+"/conf", 0o640))
	args := Argv("initbox entrypoint --umask 007 --user 1234:77 --template conf:new/ --template start:bin bin/start")
	lab.Run(t, lab.Spec{Dir: dir, Env: Argv("FORMAT=%u:%g:%a"), Args: args}).Exits(0).Quietly().Prints("1234:77:770\n1234:77:640\n1234:77:750\n")
}

func TestTemplatesFromAConfigMap(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{
		"in/..2026/a.conf": "${A}", "in/..2026/sub/b.conf": "${A}${A}", "in/..data": "-> ..2026", "in/a.conf": "-> ..data/a.conf", "in/sub": "-> ..data/sub",
		"in/.env": "c", "in/a.conf~": "${", "in/loop": "-> .",
	})
	for range 2 { // The second start finds the destination within the source.
		spec := lab.Spec{Dir: dir, Env: Argv("A=a"), Args: Shell("initbox entrypoint --template in:in/out", "cd in/out; grep -r '' | LC_ALL=C sort")}
		lab.Run(t, spec).Exits(0).Quietly().Prints(".env:c\na.conf:a\nsub/b.conf:aa\n")
	}
}

func TestFailedTemplateLeavesTheOldFiles(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{
		"in/1": "${S}", "in/2": "${S}\r\n${UNSET} ${S}\r\n${S%x}\r\n${E:?say which}", "out/1": "old", "hook.sh": "",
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
		lab.Run(t, lab.Spec{Dir: dir, Env: Argv("S=hunter2 E= INITBOX_TEMPLATE=" + template), Args: Argv("initbox entrypoint echo ran")}).
			Exits(125).Prints("").Says(says...).Says("INITBOX_TEMPLATE").Never("hunter2")
	}
	// After a hook, the missing variable shows only when the step runs.
	lab.Must(t, os.WriteFile(dir+"/in/2", []byte("${UNSET}"), 0o644))
	lab.Run(t, lab.Spec{Dir: dir, Env: Argv("S=new"), Args: Argv("initbox entrypoint --hooks hook.sh --template in:out true")}).Exits(125).Says("in/2:1")
	lab.Host(t, "grep", "-rh", "", dir+"/out").Prints("old\n")

	full := protocol.Setup{Mounts: []protocol.Mount{{Source: "tmpfs", Target: dir + "/small", Type: "tmpfs", Data: "size=64k"}}}
	lab.Run(t, lab.Spec{Dir: dir, Setup: full, Args: Shell("", "echo old >small/x; initbox entrypoint --template fits:small/x true; ls -A small; cat small/x")}).
		Prints("x\nold\n").Says("cannot write small/x: no space")
}

func TestTemplateIsNotWrittenThroughTheWorkloadsLinks(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	dir := lab.Dir(t, map[string]string{"in": "new", "outside/conf": "kept", "data/conf": "-> ../outside/conf", "data/dir": "-> ../outside", "roots": "-> data"})
	lab.Must(t, os.Lchown(dir+"/data/dir", 1234, 1234))
	lab.Must(t, os.Lchown(dir+"/data/conf", 1234, 1234))
	lab.Run(t, lab.Spec{Dir: dir, Args: Argv("initbox entrypoint --user 1234 --template in:roots/conf true")}).Exits(125).Says("data/conf: it is a symbolic link")
	lab.Run(t, lab.Spec{Dir: dir, Args: Argv("initbox entrypoint --user 1234 --template in:roots/dir/conf true")}).Exits(125).Says("data/dir: it is a symbolic link")
	lab.Host(t, "grep", "-rh", "", dir+"/outside").Prints("kept\n")
}

func TestTemplateIsWrittenIntoAMountedFile(t *testing.T) {
	Cases(t, map[string][]uint32{"statx": nil, "an old kernel": {unix.SYS_STATX}}, func(t *testing.T, denied []uint32) {
		lab.NeedRoot(t)
		dir := lab.Dir(t, map[string]string{"in": "${A|raw}", "bad": "${A}${UNSET}", "host": "the old text", "etc/conf": ""})
		before := lstat(t, dir+"/host")
		spec := lab.Spec{Dir: dir, Setup: protocol.Setup{DenyCalls: denied, Mounts: []protocol.Mount{Bind(dir+"/host", dir+"/etc/conf")}}}
		for _, value := range []string{"short", "a text that is longer than the old one", "${A}"} {
			spec.Env, spec.Args = []string{"A=" + value}, Shell("initbox entrypoint --user 1234 --template in:etc/conf", "cat etc/conf; ls -A etc")
			lab.Run(t, spec).Exits(0).Quietly().Prints(value + "conf\n")
		}
		spec.Env = Argv("A=lost")
		for _, template := range Argv("bad:etc/conf etc/conf:etc/conf") {
			spec.Args = Argv("initbox entrypoint --template " + template + " true")
			lab.Run(t, spec).Exits(125)
		}
		if after := lstat(t, dir+"/host"); lab.Read(t, dir+"/host") != "${A}" || after.Uid != before.Uid || after.Mode != before.Mode {
			t.Errorf("the host's file is %q, with %+v", lab.Read(t, dir+"/host"), after)
		}
	})
}

func TestMountedFileInAReadOnlyDirectoryOrOnAFullVolume(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	dir := lab.Dir(t, map[string]string{"in": "new", "large": strings.Repeat("x", 1<<20), "volume/.keep": "", "etc/conf": ""})
	setup := protocol.Setup{Mounts: []protocol.Mount{{Source: "tmpfs", Target: dir + "/volume", Type: "tmpfs", Data: "size=64k"}}}
	const mount = "echo old >volume/conf; mount -o bind,ro etc etc; mount --bind volume/conf etc/conf; "
	lab.Run(t, lab.Spec{Dir: dir, Setup: setup, Args: Shell("", mount+"initbox entrypoint --template in:etc/conf cat etc/conf")}).Exits(0).Quietly().Prints("new")
	lab.Run(t, lab.Spec{Dir: dir, Setup: setup, Args: Shell("", mount+"initbox entrypoint --template large:etc/conf true; cat etc/conf")}).Prints("old\n").Says("no space")
	lab.Run(t, lab.Spec{Dir: dir, Setup: setup, Args: Shell("", mount+"initbox entrypoint --template etc/conf:etc/conf true")}).Exits(125).Says("another path")
}

func TestTemplateIfMissingKeepsWhatTheApplicationWrote(t *testing.T) {
	Cases(t, map[string][]uint32{"with renameat2": nil, "without it": {unix.SYS_RENAMEAT2}}, func(t *testing.T, denied []uint32) {
		dir := lab.Dir(t, map[string]string{"in/app.ini": "${FIRST_RUN:?}\n", "in/later": "later\n"})
		spec := lab.Spec{Dir: dir, Setup: protocol.Setup{DenyCalls: denied}, Env: Argv("FIRST_RUN=first")}
		spec.Args = Shell("initbox entrypoint --template-if-missing in/app.ini:out/", "echo generated >>out/app.ini")
		lab.Run(t, spec).Exits(0).Quietly()

		spec.Env, spec.Args = nil, Shell("initbox entrypoint --template-if-missing in:out", "ls -A out; cat out/*")
		lab.Run(t, spec).Exits(0).Quietly().Prints("app.ini\nlater\nfirst\ngenerated\nlater\n")
		spec.ReadOnly = true
		lab.Run(t, spec).Exits(0).Quietly()
	})
}

func TestReplicasAgreeOnATemplateThatWasMissing(t *testing.T) {
	t.Parallel()
	setup, _ := lab.Limited(t, 400, true)
	const replicas = `for i in $(seq 20); do N=$i initbox entrypoint --template-if-missing in:out/ cat out/in & done | sort -u | wc -l; ls -A out`
	lab.Run(t, lab.Spec{Setup: setup, Dir: lab.Dir(t, map[string]string{"in": "${N}\n"}), Args: Shell("", replicas)}).Quietly().Prints("1\nin\n")
}

func TestDestinationThatIsRootsLinkIsWrittenThrough(t *testing.T) {
	Cases(t, map[string]string{"always": "--template", "if missing": "--template-if-missing"}, func(t *testing.T, flag string) {
		dir := lab.Dir(t, map[string]string{"in": "new", "out": "-> sub/target"})
		lab.Run(t, lab.Spec{Dir: dir, Args: Shell("initbox entrypoint "+flag+" in:out", "readlink out; cat sub/target")}).Exits(0).Quietly().Prints("sub/target\nnew")
	})
}

func TestTemplateNeverReplacesItselfOrWhatIsNoFile(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"in/conf": "${A}", "link": "-> in/conf"})
	lab.Must(t, unix.Mkfifo(dir+"/fifo", 0o600))
	for template, says := range map[string]string{
		"in/conf:in/conf": "its own DST", "in/conf:in": "its own DST", "in:in": "its own DST", "in/conf:link": "its own DST", "link:in/conf": "its own DST", "in/conf:fifo": "not a regular file",
	} {
		lab.Run(t, lab.Spec{Dir: dir, Env: Argv("A=a"), Args: Argv("initbox entrypoint --template " + template + " true")}).Exits(125).Says(says)
	}
	lab.Host(t, "cat", dir+"/link").Prints("${A}")
}

func TestResultDropsTheSuffixOfItsSource(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"in/a.conf.template": "", "b.template": "", "twins/a": "", "twins/a.template": ""})
	lab.Run(t, lab.Spec{Dir: dir, Args: Argv("initbox entrypoint --template in:out --template b.template:out ls out")}).Exits(0).Quietly().Prints("a.conf\nb\n")
	lab.Run(t, lab.Spec{Dir: dir, Args: Argv("initbox entrypoint --template twins:out true")}).Exits(125).Says("twins/a.template", "out/a is written from twins/a too")
}

func TestValueWithSpecialCharactersNeedsAFilter(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"plain": "${PW}", "json": `"${PW|json:?set it}"`, "raw": "${PW|raw}"})
	var printable []byte
	for c := byte(' '); c <= '~'; c++ {
		printable = append(printable, c)
	}
	for _, password := range []string{`x7\Qp`, "Zk$9xQ", `a"b`, "it's", "a\nb\x01\x7f", string(printable) + "é"} {
		render := func(name string) lab.Result {
			return lab.Run(t, lab.Spec{Dir: dir, Env: []string{"PW=" + password}, Args: Argv("initbox entrypoint --template " + name + ":out cat out")})
		}
		render("plain").Exits(125).Says("plain:1", "${PW|json}", "${PW|raw}").Never(password)
		render("raw").Exits(0).Prints(password)
		var decoded string
		if err := json.Unmarshal([]byte(render("json").Exits(0).Stdout), &decoded); decoded != password {
			t.Errorf("%q reads back as %q, %v", password, decoded, err)
		}
	}
}

func TestModeOfAResult(t *testing.T) {
	type start struct{ flags, want string }
	Cases(t, map[string]start{
		"the source's":             {"--template plain:out", "644"},
		"under the umask":          {"--umask 027 --template plain:out", "640"},
		"no wider than before":     {"--template plain:old", "640"},
		"a secret":                 {"--secret PW --template secret:out", "600"},
		"a secret given itself":    {"--secret GIVEN --set PW=${GIVEN} --template secret:out", "600"},
		"made from a secret":       {"--secret PW --set URL=db://${PW|json} --template url:out", "600"},
		"a secret, unused":         {"--secret PW --template plain:out", "644"},
		"a secret, if missing":     {"--secret PW --template-if-missing secret:out", "600"},
		"a secret, mounted":        {"--secret PW --template secret:mounted", "600"},
		"a secret from a hook":     {"--secret LATE --hooks hook.env --template late:out", "600"},
		"a secret from further up": {"--secret GF_*__FILE -- initbox entrypoint --secret GF_*__FILE --template gf:out", "600"},
		"given":                    {"--secret PW --umask 077 --template secret:old:644", "644"},
	}, func(t *testing.T, c start) {
		dir := lab.Dir(t, map[string]string{
			"plain": "${A:-a}", "secret": "${PW|json}", "url": "${URL|raw}", "pw": `hun"ter2`, "old": "", "mounted": "",
			"late": "${LATE}", "hook.env": "LATE=hunter2", "gf": "${GF_PW|raw}",
		})
		lab.Must(t, os.Chmod(dir+"/old", 0o640))
		spec := lab.Spec{Dir: dir, Env: Argv("PW_FILE=pw GF_PW__FILE=pw GIVEN=hunter2"), Setup: protocol.Setup{Mounts: []protocol.Mount{Bind(dir+"/mounted", dir+"/mounted")}}}
		result := strings.Split(c.flags[strings.LastIndex(c.flags, " "):], ":")[1]
		spec.Args = Shell("", `umask 022; initbox entrypoint "$@" stat -c %a `+result)
		spec.Args = append(append(spec.Args, "sh"), Argv(c.flags)...)
		lab.Run(t, spec).Exits(0).Quietly().Prints(c.want + "\n")
	})
}

func TestPrivateMountedResultIsTheUsers(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	dir := lab.Dir(t, map[string]string{"in": "${PW}", "conf": ""})
	lab.Must(t, os.Chmod(dir+"/conf", 0o600))
	spec := lab.Spec{Dir: dir, Env: Argv("PW=pw"), Args: Argv("initbox entrypoint --secret PW --user 1234 --template in:conf cat conf")}
	spec.Mounts = []protocol.Mount{Bind(dir+"/conf", dir+"/conf")}
	lab.Run(t, spec).Exits(0).Prints("pw")
}

// The link is the test's own, and leads where /dev/stdout does.
func TestTemplateDoesNotReplaceTheLog(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"in": "new", "log": "earlier", "stdout": "-> /proc/self/fd/1"})
	lab.Run(t, lab.Spec{Dir: dir, Args: Shell("", "initbox entrypoint --template in:stdout true >>log; cat log")}).Prints("earlier").Says("in /proc")
}

func TestWholeOfASourceHasALimit(t *testing.T) {
	t.Parallel()
	files := map[string]string{"large": strings.Repeat("x", 1<<20), "14/file": ""}
	for i := range 300 {
		files[fmt.Sprint("in/", i)] = "-> ../large"
	}
	for depth := range 14 { // Each level doubles the number of paths.
		files[fmt.Sprint(depth, "/a")], files[fmt.Sprint(depth, "/b")] = fmt.Sprint("-> ../", depth+1), fmt.Sprint("-> ../", depth+1)
	}
	dir := lab.Dir(t, files)
	for _, source := range Argv("in 0") {
		lab.Run(t, lab.Spec{Dir: dir, Args: Argv("initbox entrypoint --template " + source + ":out true")}).Exits(125).Says("over 16 MiB or 10000 files")
	}
	lab.Host(t, "ls", dir).Never("out")
}

func TestTemplateIfMissingDoesNotTakeWhatItCannotSeeForPresent(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	spec := lab.Spec{Dir: lab.Dir(t, map[string]string{"in": "", "loop": "-> loop"})}
	spec.DropCapabilities = []int{unix.CAP_DAC_OVERRIDE, unix.CAP_DAC_READ_SEARCH}
	spec.Args = Argv("initbox entrypoint --dir data:700 --user 1234 --template-if-missing in:data/conf true")
	lab.Run(t, spec).Exits(125).Says("CAP_DAC_OVERRIDE")
	spec.Args = Argv("initbox entrypoint --template-if-missing in:loop true")
	lab.Run(t, spec).Exits(125).Says("cannot write loop", "too many levels")
}

func TestEveryDestinationIsCheckedBeforeAnyIsWritten(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"in/a": "new", "in/b": "new", "out/a": "old", "out/b": "old"})
	readOnly := protocol.Mount{Target: dir + "/out/b", Flags: unix.MS_BIND | unix.MS_REMOUNT | unix.MS_RDONLY}
	spec := lab.Spec{Dir: dir, Setup: protocol.Setup{Mounts: []protocol.Mount{Bind(dir+"/out/b", dir+"/out/b"), readOnly}}}
	spec.Args = Argv("initbox entrypoint --template in:out true")
	lab.Run(t, spec).Exits(125).Says("out/b: read-only")
	lab.Host(t, "cat", dir+"/out/a").Prints("old")
}

// Opening such a file copies it to the upper layer, where it has another inode.
func TestMountedFileOfALowerLayer(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	dir := lab.Dir(t, map[string]string{"in": "new", "conf": "", "layers/.keep": ""})
	const mount = `mount -t tmpfs tmpfs layers && cd layers && mkdir lower upper work merged && echo old >lower/a && ln lower/a lower/b &&
		mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay merged && cd .. && mount --bind layers/merged/a conf && `
	lab.Run(t, lab.Spec{Dir: dir, Args: Shell("", mount+"initbox entrypoint --template in:conf cat conf")}).Exits(0).Quietly().Prints("new")
}
