package syntax

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/go-multierror"
)

var variables = map[string]string{"A": "a", "EMPTY": "", "TWO": " one  two ", "TRICK": `${A} "$x" \`, "STAR": "*", "DIR": "/d/", "SLASH": "/"}

func lookUp(name string) (string, bool) {
	value, isSet := variables[name]
	return value, isSet
}

// checkTable takes sources, each with its result, or with "error: " and a part of its error.
func checkTable(t *testing.T, read func(string) (string, error), table map[string]string) {
	t.Helper()
	for source, want := range table {
		got, err := read(source)
		cause, isBad := strings.CutPrefix(want, "error: ")
		switch {
		case isBad && (err == nil || !strings.Contains(err.Error(), cause)):
			t.Errorf("%q gives %q and the error %v, want %q", source, got, err, cause)
		case !isBad && (err != nil || got != want):
			t.Errorf("%q gives %q, %v; want %q", source, got, err, want)
		}
	}
}

func expanding(parse func(string) (Text, error)) func(string) (string, error) {
	return func(source string) (string, error) {
		parsed, err := parse(source)
		if err != nil {
			return "", err
		}
		return parsed.Expand(lookUp)
	}
}

func TestText(t *testing.T) {
	checkTable(t, expanding(ParseText), map[string]string{
		"": "", "x${A}y${A}": "xaya", "${EMPTY}": "", "${TRICK}": `${A} "$x" \`, "$$A $${A} $ a$": "$A ${A} $ a$", `'"\`: `'"\`,
		"${A:-x}": "a", "${EMPTY:-x}": "x", "${NO:-${EMPTY:-${A}}}": "a", "${NO:-}": "", "${NO:-$${A}}": "${A}", "${A:-${NO}}": "a",
		"${A:+x${A}}": "xa", "${EMPTY:+x}": "", "${NO:+${NO}}": "", "${A:?why}": "a",
		"${TRICK|json}": `${A} \"$x\" \\`, "${TRICK|raw:-x}": `${A} "$x" \`, `${NO|json:-\n}`: `\n`,

		"${NO}": "error: NO is not set", "${EMPTY:?name it}": "error: EMPTY is not set or is empty: name it", "${NO|json:?}": "error: set it",
		"$A": "error: ${NAME}", "${NO:-$A}": "error: ${NAME}", "$(id)": "error: hook", "`id`": "error: hook", "$1": "error: $$", "$@": "error: $$",
		"${": "error: not closed", "${A\n}": "error: not closed", "${}": "error: none of", "${A-x}": "error: none of", "${A:=x}": "error: none of", "${1}": "error: none of",
		"${A|url}": "error: filter", "${A|words}": "error: whole argument", strings.Repeat("${NO:-", 20) + strings.Repeat("}", 20): "error: too deeply",
	})
}

func TestTemplate(t *testing.T) {
	checkTable(t, expanding(ParseTemplate), map[string]string{
		"$A $$ $(x) `y` $${A} $$${A}": "$A $$ $(x) `y` ${A} $${A}", `${NO:-"\}`: `"\`, "${TRICK:+x}": "x", "${TWO}": " one  two ",

		"${TRICK}": "error: ${TRICK|json}", "${NO:-${TRICK}}": "error: ${TRICK|raw}", "${A|words}": "error: whole argument",
	})
}

func TestProblemsHaveTheirLinesAndNoValue(t *testing.T) {
	parsed, syntaxErr := ParseTemplate("${A}\r\n${1} ${NO}\n\n${TRICK} ${\n")
	_, err := parsed.Expand(lookUp)
	var lines []int
	for _, problem := range multierror.Append(syntaxErr, err).Errors {
		lines = append(lines, problem.(Problem).Line) //nolint:errorlint // Each is a Problem itself.
		if strings.Contains(problem.Error(), "$x") {
			t.Errorf("%q holds a value", problem)
		}
	}
	if fmt.Sprint(lines) != "[2 4 2 4]" {
		t.Errorf("the lines are %v", lines)
	}
}

func TestResultIsBounded(t *testing.T) {
	parsed, _ := ParseText(strings.Repeat("${A}", 1<<18))
	if _, err := parsed.Expand(func(string) (string, bool) { return strings.Repeat("x", 1<<17), true }); err == nil {
		t.Error("32 GiB were accepted")
	}
}

func TestArgumentKeepsWhatIsNotOurs(t *testing.T) {
	parsed, err := ParseArgument("${x%${A}} ${#x} $A ${A} ${")
	if got, _ := parsed.Expand(lookUp); err == nil || got != "${x%${A}} ${#x} $A a ${" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestCommands(t *testing.T) {
	checkTable(t, func(source string) (string, error) {
		commands, err := ParseCommands(source, true)
		var shown []string
		for i := 0; i < len(commands) && err == nil; i++ {
			var args []string
			args, err = commands[i].Expand(lookUp)
			shown = append(shown, strings.Join(args, "|"))
		}
		return strings.Join(shown, " THEN "), err
	}, map[string]string{
		`x 'a b' "" c\ d '${A}' "${A}" \$A $$ '$$'`:   "x|a b||c d|${A}|a|$A|$|$$",
		"x ${TWO} ${EMPTY} ${NO:-} ${STAR}":           "x| one  two |||*",
		"x ${TWO|words} ${NO|words} ${NO|words:-a b}": "x|one|two|a|b",
		`x ${A:+-c ${TWO}} ${NO:+y} "${NO:+y}"`:       "x|-c| one  two |",
		"a&&b &&\n c\r\n\n d \\\n e\n":                "a THEN b THEN c THEN d|e",
		"x {} a#b a~ a=b ! ] 'a,b' ${NO:-a,b}":        "x|{}|a#b|a~|a=b|!|]|a,b|a,b",

		" \n": "error: no program", "'' a": "error: no program", "a &&": "error: follows", "a\n&& b": "error: before", "a 'b": "error: never closed", `a "b`: "error: never closed",
		"a || b": "error: | needs", "a; b": "error: ; needs", "a &": "error: & needs", "a 2>&1": "error: > needs", "a b?": "error: ? needs", "a [b]": "error: [ needs",
		"a {b,c}": "error: {a,b}", "a {1..3}": "error: {a,b}", "a # b": "error: comment", "a ~/b": "error: ~", "a b,c": "error: comma", `[ "a", "b" ]`: "error: JSON",
		"A=b c": "error: --set", "a && cd b": "error: cd is", "exec a": "error: exec is", "if a": "error: if is", `a "$A"`: "error: ${NAME}", "a $'b'": "error: $$",
		"a ${NO:-b c}": "error: split", `a ${NO:-"b"}`: "error: quotes", "a ${NO:-*}": "error: * needs", "a x${A|words}": "error: whole", `a "${A|words}"`: "error: whole",
	})
}

func TestPath(t *testing.T) {
	checkTable(t, func(source string) (string, error) {
		path, err := ParsePath(source)
		if err != nil {
			return "", err
		}
		return path.Expand(lookUp)
	}, map[string]string{
		"/Program Files (x86)/a": "/Program Files (x86)/a", "./my data": "./my data", "${DIR}x/${STAR}": "/d/x/*", "${SLASH}/a": "//a", "/a${EMPTY}/${NO:-b}": "/a/b",
		"/a${A:+/${A}}": "/a/a", "/a${NO:+/b}": "/a", "${NO:-a,b}": "a,b", "/a~": "/a~", "${A:?a *b*}/c": "a/c",

		"/a/${EMPTY}": "error: empty", "${NO:-}/a": "error: empty", "/a/${EMPTY}${NO:+x}/b": "error: empty", "/a/${SLASH}": "error: empty", "${EMPTY}": "error: empty",
		"~/a": "error: ~", "${NO:-~/a}": "error: ~", "/a/*": "error: --remove", "/a/{b,c}": "error: {}", "/a/[b]": "error: []", `"/a"`: "error: quotes", `/a\ b`: "error: backslashes",
		"/a /b": "error: several", "/a,/b": "error: several", "/a ${DIR}": "error: several", "data logs": "error: several", "-a": "error: optional", "%h/a": "error: systemd",
	})
}

func TestPattern(t *testing.T) {
	checkTable(t, func(source string) (string, error) {
		path, err := ParsePattern(source)
		if err != nil {
			return "", err
		}
		return path.Pattern(lookUp)
	}, map[string]string{
		"/a/*/${STAR}.?": `/a/*/\*.?`, "${NO:-/a/*}": "/a/*", "/a/b${EMPTY}": "/a/b",

		"/a/${EMPTY}*": "error: empty", "/a${NO:+/b}/*": "error: empty", "/a/**/b": "error: **",
	})
}

func TestSplit(t *testing.T) {
	if got := fmt.Sprintf("%q", Split("${A:-b:c}:d::${", ":")); got != `["${A:-b:c}" "d" "" "${"]` {
		t.Error(got)
	}
}

func FuzzTemplate(f *testing.F) {
	f.Add("a $${b} ${A|json:-${NO:+x}} ${")
	f.Fuzz(func(t *testing.T, source string) {
		escaped := strings.ReplaceAll(source, "${", "$${")
		if got, err := expanding(ParseTemplate)(escaped); got != source {
			t.Errorf("%q gives %q, %v", escaped, got, err)
		}
		parsed, _ := ParseTemplate(source)
		_, _ = parsed.Expand(lookUp) // It must not panic.
	})
}

func FuzzWords(f *testing.F) {
	f.Add(`a "b ${A:+c}" 'd' \e ${TWO|words}`)
	f.Fuzz(func(t *testing.T, source string) {
		words, _ := ParseWords(source)
		args, _ := words.Expand(lookUp)
		for _, arg := range args {
			again, err := ParseWords(Quote(arg))
			if !strings.Contains(arg, "\r\n") && (len(again) != 1 || again[0].String() != arg) {
				t.Errorf("%q reads back as %q, %v", arg, again.Strings(), err)
			}
		}
	})
}
