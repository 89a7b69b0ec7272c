//go:build bench

package bench

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	"initbox/e2e/internal/shorthand"
)

func TestEntrypoint(t *testing.T) {
	contestTable(t,
		contest{"user", "`--user`, `--umask` and `--ulimit`", "`umask`, `ulimit`", []int{1}, limits},
		contest{"env-file", "an env file of N lines", "`set -a; .`", []int{20, 5000}, envFile},
		contest{"secret", "N secrets", "`$(cat)`", []int{2, 200}, secrets},
		contest{"set", "N `--set`", "`export`", []int{5, 2000}, sets},
		contest{"wait-for", "N `--wait-for` that pass", "`until curl`", []int{1, 50}, waits},
		contest{"remove", "`--remove` of N files", "`rm -f`", []int{3, 10_000}, removals},
		contest{"hooks", "N hooks", "a loop", []int{3, 100}, hooks("", `"$hook"`)},
		contest{"envsh", "N `.envsh` hooks", "a loop of `.`", []int{1, 10, 100}, hooks(".envsh", `. "$hook"`)},
		contest{"dirs", "N new `--dir`", "`mkdir -p`, `chown -R`", []int{2, 1000}, directories},
		contest{"chown", "`--dir` on N files of another owner", "`chown -R`", []int{100, 100_000}, volume("998:998")},
		contest{"chown", "the same, if they are the user's", "`chown -R`", []int{100, 100_000}, volume(user)},
		contest{"template", "a template of N lines", "`envsubst`", []int{30, 15_000}, longTemplate},
		contest{"template", "a directory of N templates", "a loop of `envsubst`", []int{3, 500}, manyTemplates},
		contest{"passwd", "`--passwd-entry` beside N users", "`getent`, `echo`", []int{20, 20_000}, passwdEntry},
		contest{"run", "N `--run`", "`gosu` for each", []int{1, 100}, commands},
	)
}

const user = "999:999"

// starts returns two starts that change user and leave an init: one with flags, and one with a script for sh.
// --grace has initbox stay as the init although it is not PID 1.
func starts(t *testing.T, flags []string, script string, env ...string) (ours, theirs attempt) {
	lab.NeedRoot(t)
	lab.Need(t, "tini", "gosu")
	file := lab.Dir(t, map[string]string{"entrypoint.sh*": "#!/bin/sh\nset -e\n" + script + "\nexec tini -s -- gosu " + user + ` "$@"` + "\n"})
	args := with([]string{lab.Bin + "/initbox", "entrypoint", "--grace=5s", "--user=" + user}, flags...)
	return onHost(t, with(args, "--", "/bin/true"), env...), onHost(t, []string{file + "/entrypoint.sh", "/bin/true"}, env...)
}

// numbered returns count copies of text, in which @ stands for the copy's number.
func numbered(count int, text string) (copies []string) {
	for i := range count {
		copies = append(copies, strings.ReplaceAll(text, "@", fmt.Sprint(i)))
	}
	return copies
}

func lines(count int, text string) string { return strings.Join(numbered(count, text), "\n") + "\n" }

// directoryOf makes a directory of numbered files.
func directoryOf(t *testing.T, count int, name, content string) string {
	files, contents := map[string]string{}, numbered(count, content)
	for i, name := range numbered(count, name) {
		files[name] = contents[i]
	}
	return lab.Dir(t, files)
}

func limits(t *testing.T, _ int) (ours, theirs attempt) {
	return starts(t, []string{"--umask=027", "--ulimit=nofile=1024"}, "umask 027; ulimit -n 1024")
}

func envFile(t *testing.T, size int) (ours, theirs attempt) {
	file := lab.Dir(t, map[string]string{"env": lines(size, `SERVICE_@_URL="http://${DOMAIN}/@"`)}) + "/env"
	return starts(t, []string{"--env-file=" + file}, "set -a; . "+file, "DOMAIN=example.com")
}

func secrets(t *testing.T, size int) (ours, theirs attempt) {
	dir := directoryOf(t, size, "@", "password-@\n")
	return starts(t, numbered(size, "--secret=KEY_@"), lines(size, `export KEY_@="$(cat "$KEY_@_FILE")"; unset KEY_@_FILE`), numbered(size, "KEY_@_FILE="+dir+"/@")...)
}

func sets(t *testing.T, size int) (ours, theirs attempt) {
	return starts(t, numbered(size, "--set=URL_@=http://${HOST:-db}/@"), lines(size, `export URL_@="http://${HOST:-db}/@"`))
}

func waits(t *testing.T, size int) (ours, theirs attempt) {
	lab.Need(t, "curl")
	url := lab.NewServer(t, http.StatusOK).URL
	return starts(t, numbered(size, "--wait-for="+url+"/@"), lines(size, "until curl -sf "+url+"/@; do sleep 1; done"))
}

func removals(t *testing.T, size int) (ours, theirs attempt) {
	dir := lab.Dir(t, nil)
	leaveLocks := func() {
		for _, name := range numbered(size, dir+"/@.lock") {
			lab.Must(t, os.WriteFile(name, nil, 0o644))
		}
	}
	ours, theirs = starts(t, []string{"--remove=" + dir + "/*.lock"}, "rm -f "+dir+"/*.lock")
	return ours.after(leaveLocks), theirs.after(leaveLocks)
}

// hooks makes hooks whose names have an ending. take is what a script does with each.
func hooks(ending, take string) func(*testing.T, int) (ours, theirs attempt) {
	return func(t *testing.T, size int) (ours, theirs attempt) {
		dir := directoryOf(t, size, "@"+ending+"*", "#!/bin/sh\nexport READY_@=yes\n")
		return starts(t, []string{"--hooks=" + dir}, "for hook in "+dir+"/*; do "+take+"; done")
	}
}

func directories(t *testing.T, size int) (ours, theirs attempt) {
	top := lab.Dir(t, nil)
	all := strings.Join(numbered(size, top+"/@"), " ")
	removeAll := func() {
		for name := range strings.FieldsSeq(all) {
			lab.Must(t, os.RemoveAll(name))
		}
	}
	ours, theirs = starts(t, numbered(size, "--dir="+top+"/@"), "mkdir -p "+all+"\nchown -R "+user+" "+all)
	return ours.after(removeAll), theirs.after(removeAll)
}

// volume has the script give the files to an owner. If that is not the user, each side finds that all is the other's.
func volume(owner string) func(*testing.T, int) (ours, theirs attempt) {
	return func(t *testing.T, size int) (ours, theirs attempt) {
		top := lab.Dir(t, nil)
		for i := range size {
			dir := fmt.Sprint(top, "/", i/1000)
			lab.Must(t, os.MkdirAll(dir, 0o755))
			lab.Must(t, os.WriteFile(fmt.Sprint(dir, "/", i), nil, 0o644))
		}
		return starts(t, []string{"--dir=" + top}, "chown -R "+owner+" "+top)
	}
}

const templateLine = "server app-@.${DOMAIN}:8080 weight=5 max_fails=3;"

func longTemplate(t *testing.T, size int) (ours, theirs attempt) {
	lab.Need(t, "envsubst")
	dir := lab.Dir(t, map[string]string{"in": lines(size, templateLine)})
	return starts(t, []string{"--template=" + dir + "/in:" + dir + "/out"}, "envsubst <"+dir+"/in >"+dir+"/out", "DOMAIN=example.com")
}

func manyTemplates(t *testing.T, size int) (ours, theirs attempt) {
	lab.Need(t, "envsubst")
	from, to := directoryOf(t, size, "@.conf", "upstream site-@;\n"+lines(30, templateLine)), lab.Dir(t, nil)
	return starts(t, []string{"--template=" + from + ":" + to}, "for file in "+from+`/*; do envsubst <"$file" >"`+to+`/${file##*/}"; done`, "DOMAIN=example.com")
}

// passwdEntry mounts a file of its own over /etc/passwd, and so takes its times inside a container.
func passwdEntry(t *testing.T, size int) (ours, theirs attempt) {
	lab.NeedRoot(t)
	lab.Need(t, "tini", "gosu", "getent")
	file, users := lab.Dir(t, map[string]string{"passwd": ""})+"/passwd", lines(size, "user@:x:1000@:100::/home:/bin/sh")
	box := lab.Serve(t, lab.Spec{Setup: protocol.Setup{Mounts: []protocol.Mount{shorthand.Bind(file, "/etc/passwd")}}})
	reset := func() { lab.Must(t, os.WriteFile(file, []byte(users), 0o644)) }
	script := "getent passwd 999 || echo app:x:" + user + "::/:/bin/sh >>/etc/passwd; exec tini -s -- gosu " + user + " /bin/true"
	return inside(box, 0, "initbox", "entrypoint", "--grace=5s", "--user="+user, "--passwd-entry=app", "--", "/bin/true").after(reset),
		inside(box, 0, "sh", "-c", script).after(reset)
}

func commands(t *testing.T, size int) (ours, theirs attempt) {
	return starts(t, numbered(size, "--run=/bin/true @"), lines(size, "gosu "+user+" /bin/true @"))
}
