package entrypoint

import (
	"fmt"
	"strings"
	"testing"

	"initbox/internal/environ"
)

var expanding = expander{on: true, lookup: environ.Env{"DIR=/a:b", "MODE=750", "EMPTY=", "STAR=*", "OPTIONS=-a -b", "KEY_FILE=/k", "GF_KEY__FILE=/k"}.Lookup}

// checkParser takes a table of values, each with what show makes of it, or with "error: " and a part of its error.
func checkParser[T any](t *testing.T, parse parser[T], show func(T) string, table map[string]string) {
	t.Helper()
	for value, want := range table {
		parsed, err := parse(expanding, value)
		cause, isBad := strings.CutPrefix(want, "error: ")
		switch {
		case isBad && (err == nil || !strings.Contains(err.Error(), cause)):
			t.Errorf("%q: the error is %v, want %q", value, err, cause)
		case !isBad && err != nil:
			t.Errorf("%q: %v", value, err)
		case !isBad && show(parsed) != want:
			t.Errorf("%q is %q, want %q", value, show(parsed), want)
		}
	}
}

func TestParseDirectory(t *testing.T) {
	checkParser(t, parseDirectory, func(d directory) string { return fmt.Sprintf("%s %o %t", d.path.text, d.mode, d.optional) }, map[string]string{
		"/data": "/data 0 false", "/data:0o2750": "/data 2750 false", "${DIR}:${MODE}": "/a:b 750 false", "${UNSET:-/x}": "/x 0 false",
		"-/data:700": "/data 700 true", "-${DIR}": "/a:b 0 true", "-${EMPTY}": " 0 true", "-data": "-data 0 false",

		"/data:999": "error: octal", "/data:1:1": "error: octal", ":700": "error: octal", "/a/..": "error: root", "-/": "error: root",
		"${EMPTY}": "error: empty", "-${UNSET}": "error: not set",
	})
}

func TestParseTemplate(t *testing.T) {
	checkParser(t, parseTemplate, func(t template) string { return fmt.Sprintln(t.source.text, t.destination.text, t.optional) }, map[string]string{
		"a:b": "a b false\n", "${DIR}:${UNSET:-c}": "/a:b c false\n", "-/a:b": "/a b true\n", "-${EMPTY}:b": " b true\n",

		"a": "error: SRC:DST", "a:": "error: SRC:DST", "a:b:ro": "error: SRC:DST", "${EMPTY}:b": "error: empty", "-/a:${EMPTY}": "error: empty",
	})
}

func TestParseRemoval(t *testing.T) {
	matching := func(r removal) string {
		found := r.dir + ":"
		for _, name := range []string{"a.pid", ".a.pid", "é.pid", "*.pid", "[a].pid", `\.pid`} {
			if name == r.name || r.pattern != "" && r.matches(name) {
				found += " " + name
			}
		}
		return found
	}
	checkParser(t, parseRemoval, matching, map[string]string{
		"/a.pid": "/: a.pid", "-/run/a.pid": "/run/: a.pid", "/run/*.pid": `/run/: a.pid é.pid *.pid [a].pid \.pid`, "?.pid": `: a.pid é.pid *.pid \.pid`,
		".*": ": .a.pid", "[a].*": ": [a].pid", `\*`: `: \.pid`, "${STAR}/${STAR}.pid": "*/: *.pid", "${STAR}.p?d": ": *.pid", "${UNSET:-/run/a*}": "/run/: a.pid",

		"/run/": "error: no file", "/run/..": "error: no file", "/r?n/a": "error: last part", "/a/../*": "error: wildcard in /",
	})
}

func TestParseWait(t *testing.T) {
	checkParser(t, parseWait, func(w wait) string { return w.file + "|" + w.target.Name }, map[string]string{
		"db:5432": "|db:5432", "file:5432": "|file:5432", "/run/a.sock": "|/run/a.sock", "http://db/ready": "|http://db/ready",
		"file:///a%20b": "/a%20b|", "file://${DIR}": "/a:b|", "file:/a": "/a|", "${EMPTY}": "|", "${UNSET:-}": "|",

		"file://ready": "error: absolute", "file://${EMPTY}": "error: absolute", "db": "error: not an address", " ": "error: not an address", "${UNSET}": "error: not set",
	})
}

func TestParseSecret(t *testing.T) {
	matching := func(p secretPattern) string {
		var names []string
		for _, pointer := range []string{"GF_A_FILE", "GF_B__FILE", "GF_KEY_FILE", "GF_FILE", "GF_C", "DB_KEY_FILE", "DB__FILE", "__FILE", "INITBOX_ENV_FILE"} {
			if name, matches := p.secretOf(pointer); matches {
				names = append(names, name)
			}
		}
		return strings.Join(names, " ")
	}
	checkParser(t, parseSecret, matching, map[string]string{
		"GF_*": "GF_A GF_B GF_KEY", "GF_*_FILE": "GF_A GF_KEY", "GF_*__FILE": "GF_B", "*__FILE": "GF_B DB", "*_KEY_FILE": "GF_KEY DB_KEY", "INITBOX_*": "",

		"*": "error: SSL_CERT_FILE", "*_FILE": "error: SSL_CERT_FILE", "*_KEY": "error: pattern", "A*B*_FILE": "error: pattern", "A=b": "error: name",
	})
}

func TestParseCommand(t *testing.T) {
	checkParser(t, parseCommand, func(words []term) string { return strings.Join(texts(words), "|") }, map[string]string{
		`app 'a b' "" c\ d`: "app|a b||c d", "app ${UNSET:-a b} '${DIR}' $DIR": "app|a b|/a:b|$DIR",

		" ": "error: no program", "'' a": "error: no program", "app 'a": "error: never closed",
	})
}

func TestParseUmask(t *testing.T) {
	checkParser(t, parseUmask, func(change umaskChange) string { return fmt.Sprintf("%03o", change(0o022)) }, map[string]string{
		"27": "027", "${MODE}": "750", "u=rwx,g=rx,o=": "027", "g+w": "002", "o-rx": "027",

		"1000": "error: octal", "8": "error: octal", "u=s": "error: octal",
	})
}

func TestParseUlimit(t *testing.T) {
	checkParser(t, parseUlimit, func(l ulimit) string { return fmt.Sprintln(l.name, int64(l.Cur), int64(l.Max)) }, map[string]string{
		"nofile=10": "nofile 10 10\n", "RLIMIT_CORE=0:unlimited": "core 0 -1\n", "nproc=${MODE}:-1": "nproc 750 -1\n",

		"nofile": "error: NAME=SOFT", "nofile=1k": "error: NAME=SOFT", "nofile=2:1": "error: above", "files=1": "error: no limit has",
	})
}

func TestDoubtsOfTheSteps(t *testing.T) {
	for _, c := range []struct {
		doubt func(expander, string) string
		// sound and doubtful are lists of values.
		sound, doubtful string
	}{
		{doubtDirectory, "/a -/a:700 /a:1777 /a:2770 /a:555 ${DIR}:${MODE} /a:999", "/a:1000 /a:1001 /a:101 /a:33 /a:501 /a:644 -$DIR"},
		{doubtUmask, "0 027 077 177 go-rwx bad", "644 755 ${MODE} u-r"},
		{doubtUlimit, "stack=8388608 nofile=64 memlock=65536 memlock=0 as=-1 bad", "stack=8192 memlock=64 as=4194304"},
		{doubtSecret, "KEY UNSET GF_* GF_*__FILE", "KEY_FILE key GF_KEY"},
		{doubtFile, "/a.env -/a.env", "-/etc/${DIR}.env -/etc/*.env -.env"},
		{doubtTemplate, "a:b -/a:${UNSET:-/b}", "/a:-/b /a/*:/b /a:~/b"},
		{doubtRemoval, "/a/* -/a/b", "/a/*,/b/* $DIR/pid /run/${STAR}"},
		{doubtWords, `${DIR} ${EMPTY} "${OPTIONS}" x${OPTIONS}`, "${OPTIONS}"},
		{doubtWait, "db:1 ${DIR} /a.sock unix:///a file:///a file:/a http://u:pa$SWORD@h/?a=$B tcp://[::1]:1", "$DB:1 file:///a/* -/a.sock"},
		{doubtUser, "app 1:1 ${A}:${B}", "$(id) $PUID"},
	} {
		for _, value := range strings.Fields(c.sound) {
			if reason := c.doubt(expanding, value); reason != "" {
				t.Errorf("%q: %s", value, reason)
			}
		}
		for _, value := range strings.Fields(c.doubtful) {
			if c.doubt(expanding, value) == "" {
				t.Errorf("%q passes", value)
			}
		}
	}
}
