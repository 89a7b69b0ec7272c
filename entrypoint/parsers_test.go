package entrypoint

import (
	"fmt"
	"strings"
	"testing"
)

// checkReader takes a table of values, each with what show makes of it, or with "error: " and a part of its error.
func checkReader[T any](t *testing.T, read func(string) (T, error), show func(T) string, table map[string]string) {
	t.Helper()
	for value, want := range table {
		parsed, err := read(value)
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
	checkReader(t, parseDirectory, func(d *directory) string { return fmt.Sprint(d.path, "|", d.mode, "|", d.path.isOptional) }, map[string]string{
		"/data": "/data||false", "/data:0o2750": "/data|0o2750|false", "${A:-/x}:${MODE}": "${A:-/x}|${MODE}|false", "-/data:555": "/data|555|true", "-${A}": "${A}||true",

		"/data:999": "error: octal", "/data:1:1": "error: octal", ":700": "error: octal", "/a/..": "error: root", "-/": "error: root",
		"/a:1000": "error: not a uid", "/a:101": "error: not a uid", "/a:33": "error: not a uid", "/a:644": "error: locks the owner out",
	})
}

func TestParseTemplate(t *testing.T) {
	checkReader(t, parseTemplate, template.String, map[string]string{
		"a:b": "write b from a", "${A:-a}:${B:-b}:640": "write ${B:-b} with mode 640 from ${A:-a}", "-/a:b": "write b from /a, if that exists",

		"a": "error: SRC:DST", "a:": "error: SRC:DST", "a:b:ro": "error: octal", "a:b:1000": "error: octal", "a:b:33": "error: octal", "/a:-/b": "error: optional", "/a/*:/b": "error: --remove",
	})
}

func TestReadWait(t *testing.T) {
	checkReader(t, readWait, func(w wait) string { return w.file + "|" + w.target.Name }, map[string]string{
		"db:5432": "|db:5432", "file:5432": "|file:5432", "/run/a.sock": "|/run/a.sock", "http://db/ready": "|http://db/ready", "tcp://[::1]:1": "|[::1]:1",
		"file:///a%20b": "/a%20b|", "file:/a": "/a|", "": "|", "unix:///a": "|/a",
		"postgres://u:pw@db:6432/x?sslmode=require": "|db:6432", "postgresql+asyncpg://db/x": "|db:5432", "jdbc:mysql://db?user=a@b": "|db:3306",
		"redis://:p/w?d#@[::1]/0": "|[::1]:6379", "kafka://k:9092": "|k:9092",
		"jdbc:mysql://db/x?useSSL&password=P@w?a=b": "|db:3306", "sqlserver://db:1433;password=P@w:1": "|db:1433", "postgresql://db/x?ssl-mode=a&user=me@srv": "|db:5432",

		"file://ready": "error: absolute", "db": "error: not an address", " ": "error: not an address",
		"kafka://k": "error: no port", "mongodb+srv://c/x": "error: no port", "postgres:///x": "error: no host", "postgres://db/x?a=b&port=1": "error: parameter",
		"postgres://u:8642?k=pw@db/x": "error: %3F", "postgres://u:p@ss;x=1@db/x": "error: %3F", "postgres://u:12/ab?c=d@db/x": "error: %3F", "mongodb://a:1,b:2": "error: several hosts",
	})
}

func TestReadSecretPattern(t *testing.T) {
	matching := func(p secretPattern) string {
		var names []string
		for _, pointer := range []string{"GF_A_FILE", "GF_B__FILE", "GF_KEY_FILE", "GF_FILE", "GF_C", "DB_KEY_FILE", "DB__FILE", "__FILE", "INITBOX_ENV_FILE"} {
			if name, matches := p.secretOf(pointer); matches {
				names = append(names, name)
			}
		}
		return strings.Join(names, " ")
	}
	checkReader(t, readSecretPattern, matching, map[string]string{
		"GF": "GF", "GF_*__FILE": "GF_B", "*__FILE": "GF_B DB", "*_KEY_FILE": "GF_KEY DB_KEY", "GF_B*__FILE": "GF_B",

		"*": "error: ending", "GF_*": "error: ending", "GF_*_FILE": "error: ending", "*_KEY": "error: ending", "A*B*_KEY_FILE": "error: pattern", "A=b": "error: name", "A_FILE": "error: without",
	})
}

func TestReadUmask(t *testing.T) {
	checkReader(t, readUmask, func(change umaskChange) string { return fmt.Sprintf("%03o", change(0o022)) }, map[string]string{
		"27": "027", "177": "177", "u=rwx,g=rx,o=": "027", "g+w": "002", "o-rx": "027",

		"1000": "error: octal", "8": "error: octal", "u=s": "error: octal", "644": "error: withhold", "u-r": "error: withhold",
	})
}

func TestReadUlimit(t *testing.T) {
	checkReader(t, readUlimit, func(l ulimit) string { return fmt.Sprintln(resources[l.resource], int64(l.Cur), int64(l.Max)) }, map[string]string{
		"nofile=10": "nofile 10 10\n", "RLIMIT_CORE=0:unlimited": "core 0 -1\n", "memlock=0:-1": "memlock 0 -1\n", "stack=8388608": "stack 8388608 8388608\n",

		"nofile": "error: NAME=SOFT", "nofile=1k": "error: NAME=SOFT", "nofile=2:1": "error: above", "files=1": "error: no limit has", "memlock=64": "error: 1024",
	})
}

func TestLaunchedBy(t *testing.T) {
	for line, want := range map[string]string{
		"sh|-c|exec app":                        "app",
		"/bin/bash|-eo|pipefail|-c|a && b; 'c'": "a b c",
		"env|A=1|nice|-n|5|/bin/app|x":          "app",
		"sh|-c|if a; then exec app; fi":         "a app fi",
		"sh|-c|psql -U postgres":                "psql",
		"env|-u|FOO|app":                        "app",
		"sh|-c|command -v app; app --version":   "command",
		"which|app":                             "",
	} {
		if got := strings.Join(launchedBy(strings.Split(line, "|")), " "); got != want {
			t.Errorf("%s starts %q, want %q", line, got, want)
		}
	}
}
