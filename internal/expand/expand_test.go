package expand

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func lookUp(name string) (string, bool) {
	value, set := map[string]string{"A": "one two", "EMPTY": "", "TRICK": "${A}$${", "SECRET": "\x01"}[name]
	return value, set
}

func TestText(t *testing.T) {
	for source, want := range map[string]string{
		"a${A}b${A}":                 "aone twobone two",
		"$A $ $$ {A} $(A) }":         "$A $ $$ {A} $(A) }",
		"[${EMPTY}]":                 "[]",
		"${A:-x} ${EMPTY:-x} ${B:-}": "one two x ",
		"${B:-http://h:1/?a=b c}":    "http://h:1/?a=b c",
		"${B:-<${C:-${A}}>}":         "<one two>",
		"${A:-${B}}":                 "one two",
		"${A:?needed}":               "one two",
		"$${A} $${ $$${A}":           "${A} ${ $${A}",
		"${B:-$${A}}|${A:-$${A}}":    "${A}|one two",
		"${TRICK}A}":                 "${A}$${A}",
		"\xff\x00${A}\r\n":           "\xff\x00one two\r\n",
	} {
		if got, problems := Text(source, lookUp); got != want || problems != nil {
			t.Errorf("%q: got %q, %v; want %q", source, got, problems, want)
		}
	}
}

func TestLeniently(t *testing.T) {
	for source, want := range map[string]string{
		"${A} ${A%.b} ${#A} ${1} ${}": "one two ${A%.b} ${#A} ${1} ${}",
		"${x%${A}}":                   "${x%${A}}",
		"${B:-${x%.b}}|${A:-${1}}":    "${x%.b}|one two",
		"${ ${\n${A} $${A}":           "${ ${\none two ${A}",
	} {
		if got, problems := Leniently(source, lookUp); got != want || problems != nil {
			t.Errorf("%q: got %q, %v; want %q", source, got, problems, want)
		}
	}
	if _, problems := Leniently("${B}", lookUp); len(problems) != 1 {
		t.Errorf("a variable that is not set gave %v", problems)
	}
}

func TestLeavesEmpty(t *testing.T) {
	for source, want := range map[string]bool{
		"a": false, "${A}${EMPTY:-x}": false, "${A:-${EMPTY}}": false, "$${EMPTY}": false, "${B}": false,
		"a${EMPTY}": true, "${B:-}": true, "${B:-a${EMPTY}}": true,
	} {
		if got := LeavesEmpty(source, lookUp); got != want {
			t.Errorf("%q: got %t", source, got)
		}
	}
}

func TestProblems(t *testing.T) {
	type problem struct {
		says    string
		certain bool
	}
	for source, want := range map[string]problem{
		"${B}":                {"B is not set", false},
		"${C:-${B}}":          {"B is not set", false},
		"${EMPTY:?give ${A}}": {"EMPTY is not set or is empty: give ${A}", false},
		"${B:?}":              {"set it", false},
		"${A":                 {"not closed", true},
		"${A:-x\n}":           {"not closed", true},
		"${}":                 {"$${", true},
		"${1}":                {"$${", true},
		"${A-x}":              {"${NAME:-default}", true},
		"${A:=x}":             {"${NAME:-default}", true},
		"${A:-${log.dir}}":    {"$${", true},
		strings.Repeat("${B:-", 9) + strings.Repeat("}", 9): {"too deeply", true},
	} {
		source = "${A}\r\n\n" + source + "\n${A}"
		got, problems := Text(source, lookUp)
		if got != "" || len(problems) != 1 || problems[0].Line != 3 || !strings.Contains(problems[0].Cause.Error(), want.says) {
			t.Errorf("%q: got %q, %v", source, got, problems)
		}
		if _, blind := Text(source, nil); (blind != nil) != want.certain {
			t.Errorf("%q: without variables, got %v", source, blind)
		}
	}
}

func TestResultIsBounded(t *testing.T) {
	large := strings.Repeat("x", 100_000)
	_, problems := Text(strings.Repeat("${A}", 200_000), func(string) (string, bool) { return large, true })
	if len(problems) != 1 || problems[0].Cause != errTooLarge {
		t.Errorf("got %v", problems)
	}
}

func TestWordsAreAsInAShell(t *testing.T) {
	for _, line := range []string{
		"a b", "  a \t b  ", `'a b' "c d" e\ f`, `'' "" x`, `a'b'"c"d`, `'a\' "a\b\"\\\$" \'`, `"it's" 'say "hi"'`, "a\\\nb \"c\\\nd\" \\\n e", "é\xff",
	} {
		output, err := exec.Command("/bin/sh", "-c", `printf '%s\0' `+line).Output()
		want := strings.Split(strings.TrimSuffix(string(output), "\x00"), "\x00")
		if got, problem := Words(line, true); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %q, %v; the shell has %q, %v", line, got, problem, want, err)
		}
	}
}

func TestWords(t *testing.T) {
	const line = `a|b; >c #d * ${A:?set it, "now"} "${B:-"x"}" $${C D}`
	for references, want := range map[bool]string{
		true:  `a|b;_>c_#d_*_${A:?set it, "now"}_${B:-"x"}_$${C_D}`,
		false: `a|b;_>c_#d_*_${A:?set_it,_now}_${B:-x}_$${C_D}`,
	} {
		if got, err := Words(line, references); strings.Join(got, "_") != want {
			t.Errorf("got %q, %v; want %s", got, err, want)
		}
	}
	for _, line := range []string{`a 'b`, `a "b\"`, `a\`} {
		if got, err := Words(line, true); err == nil {
			t.Errorf("%q: got %q", line, got)
		}
	}
}

func TestSplit(t *testing.T) {
	if got := Split("${A:-/a:b}/c:${B}:it's:${", ":"); !slices.Equal(got, []string{"${A:-/a:b}/c", "${B}", "it's", "${"}) {
		t.Errorf("got %q", got)
	}
	if got := SplitCommands(`a 'b,c',d "e,\"," f\,g ${H:-i,j},k 'l,m`, ","); !slices.Equal(got, []string{`a 'b,c'`, `d "e,\"," f\,g ${H:-i,j}`, "k 'l,m"}) {
		t.Errorf("got %q", got)
	}
}

func FuzzText(f *testing.F) {
	f.Add("a ${A} $${B} ${C:-${SECRET}}\n${D:?e} ${", "${A}")
	f.Fuzz(func(t *testing.T, source, value string) {
		_, problems := Text(source, lookUp)
		for _, problem := range problems {
			if strings.Contains(problem.Cause.Error(), "\x01") && !strings.Contains(source, "\x01") {
				t.Errorf("a value is in %q", problem.Cause)
			}
			if problem.Line < 1 || problem.Line > 1+strings.Count(source, "\n") {
				t.Errorf("there is no line %d", problem.Line)
			}
		}
		if _, blind := Text(source, nil); blind != nil && problems == nil {
			t.Errorf("it expands in spite of %v", blind)
		}
		// Escaped, any text comes out as it is, and so does any value.
		escaped := strings.ReplaceAll(source, opening, escape)
		got, problems := Text("${V}"+escaped, func(string) (string, bool) { return value, true })
		if got != value+source {
			t.Errorf("got %q, %v", got, problems)
		}
	})
}

func FuzzWords(f *testing.F) {
	f.Add(`a 'b c' "d\"${E:-f g}" h\ i, $${ j`, true)
	f.Fuzz(func(t *testing.T, line string, references bool) {
		for _, parts := range [][]string{Split(line, ","), SplitCommands(line, ",")} {
			if strings.Join(parts, ",") != line {
				t.Errorf("%q is not all of it", parts)
			}
		}
		words, _ := Words(line, references)
		words = append(words, line)
		var quoted []string
		for _, word := range words {
			quoted = append(quoted, Quote(word))
		}
		if again, err := Words(strings.Join(quoted, " "), references); !slices.Equal(again, words) {
			t.Errorf("%q reads back as %q, %v", words, again, err)
		}
		if again := SplitCommands(strings.Join(quoted, ","), ","); !slices.Equal(again, quoted) {
			t.Errorf("%q splits as %q", quoted, again)
		}
	})
}
