package envfile

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

type variable struct{ name, value string }

func lookUp(name string) (string, bool) {
	value, isSet := map[string]string{"B": "b", "EMPTY": ""}[name]
	return value, isSet
}

func parse(content string) (variables []variable, err error) {
	assignments, err := Parse("file", content)
	for _, a := range assignments {
		value, err := a.Value.Expand(lookUp)
		if err != nil {
			return nil, a.Fault("file", err)
		}
		variables = append(variables, variable{a.Name, value})
	}
	return variables, err
}

func TestParse(t *testing.T) {
	for content, want := range map[string]string{
		"A=1":                        "1",
		"\ufeffA=1\r\n":              "1",
		"# B=2\r\rA=1\r":             "1",
		"\xff\xfeA\x00=\x00\xe9\x00": "é",
		"\xfe\xff\x00A\x00=\x00\xe9": "é",
		"  export\tA  =  one two  ":  "one two",
		"A=":                         "",
		"A= # comment":               "",
		"A=#fff":                     "#fff",
		"A=a#b=c # comment":          "a#b=c",
		"A=it's":                     "it's",
		"A=$B${B}$ $1 ~":             "bb$ $1 ~",
		"A='$B `c` $(d) $$'":         "$B `c` $(d) $$",
		"A=${NO-x}${EMPTY-x}${EMPTY:-y}${EMPTY+z}${B:?}": "xyzb",
		"B\nexport NO\nA: 1":                             "1",
		`A=C:\new\`:                                      `C:\new\`,
		`A=' #\"\'\\' # comment`:                         ` #\"'\\`,
		`A="\n\t\0101\q \" \\$B \$B"`:                    "\n\tA\\q \" \\b $B",
		"A=\"one\r\n# two\r\n\r\nB=3\"\n":                "one\n# two\n\nB=3",
		"A=\"one\\\ntwo\\ three\"":                       "one\\\ntwo\\ three",
		"A=one\\ two\\\n":                                `one\ two\`,
		"A=\xe9":                                         "\xe9",
	} {
		if got, err := parse(content); !slices.Equal(got, []variable{{"A", want}}) {
			t.Errorf("%q: got %q, %v; want %q", content, got, err, want)
		}
	}
}

func TestBadLineIsNamedAndNotEchoed(t *testing.T) {
	for _, line := range []string{
		"secret!", "=secret", "A B=secret", `A="secret`, `A='secret'x`, `A='secret\'`,
		"A=$secret", "A=x$SECRET", "A=secret$$", "A=$(secret)", "A=\"`secret`\"", "A=${secret", "A=${B|raw}secret",
	} {
		got, err := parse("OK='one\ntwo'\n" + line)
		if got != nil || err == nil || !strings.Contains(err.Error(), "file:3: ") || strings.Contains(strings.ToLower(err.Error()), "secret") {
			t.Errorf("%q: got %q, %v", line, got, err)
		}
	}
}

func quote(value string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "\r", `\r`).Replace(value) + `"`
}

func TestAnyValueSurvivesAnyStyle(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 5000 {
		var want []variable
		content := pick("", "\ufeff")
		for range 1 + random.IntN(4) {
			v := variable{name: pick("A", "export", "_b.c-1", "2é[0]")}
			for range random.IntN(6) {
				v.value += pick(" ", "#", "=", "\n", `"`, "'", `\`, "$", "é", "x")
			}
			want = append(want, v)
			content += pick("", "\n", "# it's\n") + pick("", " ", "export ") + v.name + pick("=", " = ") + quote(v.value) + pick("\n", " # \"\n")
		}
		content = strings.ReplaceAll(strings.TrimSuffix(content, pick("", "\n")), "\n", pick("\n", "\r\n"))
		if got, err := parse(content); !slices.Equal(got, want) {
			t.Fatalf("%q: got %q, %v; want %q", content, got, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("\ufeffexport A = 'b\r\nc' # d\nE=\"\\\"\"\nF=$B")
	f.Fuzz(func(t *testing.T, content string) {
		variables, _ := parse(content)
		var saved strings.Builder
		variables = slices.DeleteFunc(variables, func(v variable) bool { return strings.Contains(v.value, "`") }) // Only single quotes can hold one.
		for _, v := range variables {
			saved.WriteString(v.name + "=" + quote(v.value) + "\n")
		}
		if again, err := parse(saved.String()); !slices.Equal(again, variables) {
			t.Errorf("%q reads back as %q, %v", variables, again, err)
		}
	})
}
