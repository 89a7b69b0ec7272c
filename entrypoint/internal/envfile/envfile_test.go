package envfile

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func parse(content []byte) (variables []Variable, err error) {
	assignments, err := Parse("file", content)
	for _, a := range assignments {
		variables = append(variables, a.Variable)
	}
	return variables, err
}

func TestAssignmentKeepsWhereAndHowItWasWritten(t *testing.T) {
	got, err := Parse("file", []byte("# comment\nA = \"1\n\\$\" # $B\nC=$D # $E"))
	want := []Assignment{{Variable{"A", "1\n$"}, 2, "\"1\n\\$\""}, {Variable{"C", "$D"}, 4, "$D"}}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestParse(t *testing.T) {
	for content, want := range map[string]string{
		"A=1":                             "1",
		"\ufeffA=1\r\n":                   "1",
		"# B=2\r\rA=1\r":                  "1",
		"\xff\xfeA\x00=\x00\xe9\x00":      "é",
		"\xfe\xff\x00A\x00=\x00\xe9":      "é",
		"  export\tA  =  one two  ":       "one two",
		"A=":                              "",
		"A= # comment":                    "",
		"A=#fff":                          "#fff",
		"A=a#b=c # comment":               "a#b=c",
		"A=it's":                          "it's",
		"A=$B `c` $(d)":                   "$B `c` $(d)",
		`A=C:\new\`:                       `C:\new\`,
		`A=' #\"\' # comment`:             ` #\"\`,
		`A="C:\new \" \\ \$B $B"`:         `C:\new " \ $B $B`,
		"A=\"one\r\n# two\r\n\r\nB=3\"\n": "one\n# two\n\nB=3",
		"A=\"one\\\ntwo\\ three\"":        "one\\\ntwo\\ three",
		"A=one\\ two\\\n":                 `one\ two\`,
		"A=\xe9":                          "\xe9",
	} {
		if got, err := parse([]byte(content)); !slices.Equal(got, []Variable{{"A", want}}) {
			t.Errorf("%q: got %q, %v; want %q", content, got, err, want)
		}
	}
}

func TestBadLineIsNamedAndNotEchoed(t *testing.T) {
	for _, line := range []string{"secret", "export secret", "A: secret", "=secret", "1A=secret", "A B=secret", `A="secret`, `A='secret'x`, "A=secret\x00"} {
		got, err := parse([]byte("OK='one\ntwo'\n" + line))
		if got != nil || err == nil || !strings.Contains(err.Error(), "file:3: ") || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %q, %v", line, got, err)
		}
	}
}

func quote(value string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `"`
}

func TestAnyValueSurvivesAnyStyle(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 5000 {
		var want []Variable
		content := pick("", "\ufeff")
		for range 1 + random.IntN(4) {
			v := Variable{Name: pick("A", "export", "_b.c-1")}
			for range random.IntN(6) {
				v.Value += pick(" ", "#", "=", "\n", `"`, "'", `\`, "$", "é", "x")
			}
			want = append(want, v)
			content += pick("", "\n", "# it's\n") + pick("", " ", "export ") + v.Name + pick("=", " = ") + quote(v.Value) + pick("\n", " # \"\n")
		}
		content = strings.ReplaceAll(strings.TrimSuffix(content, pick("", "\n")), "\n", pick("\n", "\r\n"))
		if got, err := parse([]byte(content)); !slices.Equal(got, want) {
			t.Fatalf("%q: got %q, %v; want %q", content, got, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("\ufeffexport A = 'b\r\nc' # d\nE=\"\\\"\"\nF=g"))
	f.Fuzz(func(t *testing.T, content []byte) {
		variables, _ := parse(content)
		var saved strings.Builder
		for _, v := range variables {
			saved.WriteString(v.Name + "=" + quote(v.Value) + "\n")
		}
		if again, err := parse([]byte(saved.String())); !slices.Equal(again, variables) {
			t.Errorf("%q reads back as %q, %v", variables, again, err)
		}
	})
}
