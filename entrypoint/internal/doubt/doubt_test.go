package doubt

import (
	"strings"
	"testing"
)

// check takes a table of values, each with a part of its doubt, or "" for none.
func check(t *testing.T, doubt func(value string) string, table map[string]string) {
	t.Helper()
	for value, want := range table {
		if got := doubt(value); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%q: the doubt is %q, want %q", value, got, want)
		}
	}
}

func lookUp(name string) (string, bool) {
	return "", name == "PATH" || name == "DB_HOST" || name == "http_proxy"
}

func TestPath(t *testing.T) {
	check(t, func(path string) string { return Path(path, Off) }, map[string]string{
		"/data": "", "data": "", "./a,b": "", "/Library/Application Support/Plex": "", "/a$": "", "/a~/b-c/100%": "", "": "",

		"${PGDATA}": "--expand", "/data/$HOSTNAME": "write ${NAME}, and add --expand", "/data/$(POD_NAME)": "$(...)", "/`id -u`": "$(...)",
		`"/data"`: "quotes", "'/data'": "quotes", "~/.cache": "~", "~app/x": "~", "-data": "absolute", "%t/app": "%",
		"/data/{a,b}": "{}", "/data/{a": "{}", "/data/[ab]": "[]", "/data/*": "* and ?", `["/a"`: "[]",
		"/a /b": "one path", "/a,/b": "one path", "/a;/b": "one path", "/a:/b": "one path", "/a\n-/b": "one path", "./a ../b": "one path", "data logs": "one path",
	})
	check(t, func(path string) string { return Path(path, On) }, map[string]string{
		"${PGDATA}/${A:-x y,*}": "", "${A:?say /where}": "", "/$${A}": "", "$PGDATA": "write ${NAME}", "/a /${B}": "one path", "${A:-$B}": "write ${NAME}",
	})
	check(t, func(path string) string { return Path(path, Never) }, map[string]string{"/etc/${STAGE}.env": "never expanded"})
	check(t, func(path string) string { return Pattern(path, Off) }, map[string]string{"/run/*.p?d": "", "/run/*.{pid,lock}": "{}"})
}

func TestCommand(t *testing.T) {
	check(t, func(line string) string { return Command(line, Off) }, map[string]string{
		"app migrate --to=1": "", `app '&&' \| "a;b" '$HOME' \$A "*" '#' a#b a~/b`: "", "curl http://h/?a=1": "", "app --allow=* {} {{.Name}} 5$": "",
		`sh -c 'a && b'`: "", `/bin/bash -ec "a $B | c"`: "", "app \\\n serve\n": "", `app '{"a":1,"b":2}'`: "", `app "it's" \'`: "",

		"a && b": "&& is", "a&&b": "&& is", "a || true": "|| is", "a; b": "; is", "a | b": "| is", "a &": "& is", "a >/dev/null": "> is", "a 2>&1": ">& is", "a <in": "< is",
		`sh -c "a" && b`: "&& is", `app "it's" && b`: "&& is", "rm -f /run/*.pid": "* is", "mkdir /{a,b}": "{a,b}", "app # why": "comment", "app ~/conf": "~",
		"app $PORT": "write ${NAME}", `app "$PORT"`: "write ${NAME}", "app ${PORT}": "--expand", "app $(id -u)": "$(...)", `app "$@"`: "$@", `["-W", "-db"]`: "JSON",
		`nginx -c "$CONF"`: "write ${NAME}", `sh -x ./script "$HOME"`: "write ${NAME}",
	})
	check(t, func(line string) string { return Command(line, On) }, map[string]string{"app ${A:-a|b} $${B}": "", "app '${A:-pa$word}'": "", `sh -c "app ${A:-$HOME}"`: "",
		"app ${A} $B": "write ${NAME}", "app ${A:-$B}": "write ${NAME}"})
	check(t, func(line string) string { return Script(line, Off) }, map[string]string{
		"a\n": "", "a \\\n b": "", "sh -c 'a\nb'": "", "a\nb": "line end", "a\nb | c": "| is",
	})
}

func TestAssignment(t *testing.T) {
	check(t, func(value string) string { return Assignment(value, lookUp) }, map[string]string{
		"": "", "one two": "", `'$PATH a=b \n'`: "", `"\$PATH \\n B=2"`: "", "pa$$word": "", "$2y$10$abcDEF": "", "a$(b`c${": "", `C:\new\dir`: "", "a~/b": "",
		"-Da=1 -Db=2": "", "host=db USER=app": "", "Server=db;UID=app;": "", "text/html;charset=utf-8": "", "data export": "", `{"a": 1}`: "", "-D TYPE=Release": "",
		"celery worker concurrency=4": "", "info, hyper=warn": "", "x9$kq_Lm": "",

		"/opt/bin:$PATH": "expanded", `"/opt/bin:${PATH}"`: "expanded", "$UNSET": "expanded", "$http_proxy": "expanded", "$(hostname)": "expanded",
		"`hostname`": "expanded", "$'a'": "expanded", "~/cache": "~", `"a\nb"`: `\n stays`, "\"a\\\nb\"": "backslash", `a\ b`: "backslash", `a\`: "backslash", `a\$B`: "backslash",
		"1 B=2": "one value", "1 b=2": "one value", "$no_proxy,db": "expanded", "/a:~/bin": "~", "1;B=2": "one value", "1 && B=2": "one value", "1;": "one value", "/tmp/agent; export A;": "one value",
	})
}

func TestTemplate(t *testing.T) {
	for source, want := range map[string]BareName{
		"${DB_HOST} $host $DB_HOSTS $PATH $ $$": {},
		"#!/bin/sh\necho $DB_HOST":              {},
		"  # set $DB_HOST\n":                    {},
		"a\nhost = $UNSET$DB_HOST:5432\n":       {"DB_HOST", 2},
	} {
		if got := Template(source, lookUp); got != want {
			t.Errorf("%q: got %v, want %v", source, got, want)
		}
	}
}

func FuzzDoubtHoldsNoPartOfTheValue(f *testing.F) {
	f.Add(`a "$B" && '${c}' \`)
	f.Fuzz(func(t *testing.T, value string) {
		const secret = "hunter2"
		value = strings.ReplaceAll(value, "a", secret)
		for _, e := range []Expansion{Never, Off, On} {
			if all := Path(value, e) + Script(value, e) + Assignment(value, lookUp); strings.Contains(all, secret) {
				t.Errorf("%q: %s", value, all)
			}
		}
	})
}
