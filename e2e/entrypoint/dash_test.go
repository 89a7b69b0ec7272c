package entrypoint_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"initbox/e2e/internal/lab"
	. "initbox/e2e/internal/shorthand"
	"initbox/internal/environ"
	"initbox/internal/syntax"
)

// randomLine returns the arguments of a command, and the same for a shell. The two differ only where the manual
// says so: a variable's value is one piece of text, and $$ is a dollar sign.
func randomLine(random *rand.Rand) (ours, shells string) {
	plain := []string{"a", "b", "-x", "é", "=", "/", ".", ":", "%", " ", " ", " ", "\t", "\\\n", "'", "'", `"`, `"`, `\`, "${A}", "${NO:-d}", "${A:+p q}", "${NO:+p}", "${EMPTY:+p}", "${A:-${NO}}"}
	special := []string{"$", "$A", "${", "}", "{", ",", "..", "#", "~", "!", "*", "?", "[", "]", "(", ")", "<", ">", "|", "&", ";", "`", "$(", "${NO:-", "${A:+", "\n", "@", "1", "^"}
	var line strings.Builder
	for range 1 + random.IntN(9) {
		pieces := plain
		if random.IntN(5) == 0 {
			pieces = special
		}
		line.WriteString(pieces[random.IntN(len(pieces))])
	}
	for ours = line.String(); strings.Contains(ours, "$$"); {
		ours = strings.ReplaceAll(ours, "$$", "$")
	}
	shells = ours
	if random.IntN(4) == 0 {
		pair := [][2]string{{"${ODD}", `"${ODD}"`}, {"x${EMPTY}", "x"}, {"${EMPTY}", `""`}, {"${OPTS|words}", "${OPTS}"}, {"$$", `\$`}}[random.IntN(5)]
		ours, shells = pair[0]+" "+ours, pair[1]+" "+shells
	}
	return ours, shells
}

func TestAcceptedCommandLineHasTheWordsThatDashGivesIt(t *testing.T) {
	t.Parallel()
	lab.Need(t, "dash")
	const printWords = `printf '<%s>' start `
	// A wildcard that slipped through would match these files.
	spec := lab.Spec{Dir: lab.Dir(t, map[string]string{"a": "", "b": "", "ab": ""}), Env: []string{"A=a", "EMPTY=", `ODD=* 'a  $A\`, "OPTS= -a\t-b ", "HOME=/home"}}
	box := lab.Serve(t, spec)
	random := rand.New(rand.NewPCG(1, 2))
	const batches, batchSize = 20, 100
	refused := 0
	for range batches {
		args, lines := Argv("initbox entrypoint"), []string{}
		for len(lines) < batchSize {
			ours, shells := randomLine(random)
			// The binary would refuse a whole batch for one line, so its parser picks them first.
			words, err := syntax.ParseWords(printWords + ours + " end")
			if err == nil {
				_, err = words.Expand(environ.Env(spec.Env).Lookup)
			}
			if err != nil {
				refused++
				continue
			}
			args = append(args, "--run", printWords+ours+" end")
			lines = append(lines, printWords+shells+" end")
		}
		got := strings.SplitAfter(box.Run(append(args, "true")...).Exits(0).Stderr, "end>")
		want := strings.SplitAfter(box.Run("dash", "-c", strings.Join(lines, "\n")).Exits(0).Stdout, "end>")
		for i := range min(len(got), len(want), len(lines)) {
			if got[i] != want[i] {
				t.Fatalf("%q gives %q, and in dash %q", lines[i], got[i], want[i])
			}
		}
		if len(got) != batchSize+1 {
			t.Fatalf("%d lines have run", len(got)-1)
		}
	}
	if refused == 0 || refused > 4*batches*batchSize {
		t.Errorf("%d lines were refused", refused)
	}
}
