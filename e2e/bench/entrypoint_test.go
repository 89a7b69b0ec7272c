package bench

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"initbox/e2e/internal/lab"
)

func BenchmarkEntrypoint(b *testing.B) {
	table(b, []string{"The entrypoint", "initbox", "The other"},
		figure{"script", againstScript}, figure{"hooks", manyHooks}, figure{"chown", againstChown}, figure{"variables", manyVariables})
}

func versus(what string, ms []float64) {
	row(what, fmt.Sprintf("%.1f ms (%.2f×)", ms[0], ms[0]/ms[1]), fmt.Sprintf("%.1f ms", ms[1]))
}

func entrypoint(args ...string) []string {
	return with([]string{lab.Bin + "/initbox", "entrypoint"}, args...)
}

// againstScript has initbox stay as the init, which --grace does where it is not PID 1.
func againstScript(b *testing.B) {
	lab.NeedRoot(b)
	volume := lab.Dir(b, nil)
	script := lab.Dir(b, map[string]string{"entrypoint.sh*": fmt.Sprintf("#!%s\nset -e\nmkdir -p %s\nchown -R 999:999 %[2]s\nexec %s -s -- %s 999:999 \"$@\"\n",
		lab.Which(b, "bash"), volume, lab.Which(b, "tini"), lab.Which(b, "gosu"))})
	versus("Start with `--user` and `--dir`; a bash script with mkdir, chown, tini and gosu", timeCommands(b, 500,
		entrypoint("--grace", "5s", "--user", "999:999", "--dir", volume, "--", "/bin/true"), []string{script + "/entrypoint.sh", "/bin/true"}))
}

func manyHooks(b *testing.B) {
	files := map[string]string{}
	for i := range 100 {
		files[fmt.Sprintf("%03d*", i)] = "#!/bin/sh\n"
	}
	hooks := lab.Dir(b, files)
	loop := []string{lab.Which(b, "sh"), "-c", `for hook in "$0"/*; do "$hook"; done; exec /bin/true`, hooks}
	versus("100 hooks; a shell's loop", timeCommands(b, 50, entrypoint("--hooks", hooks, "--", "/bin/true"), loop))
}

func againstChown(b *testing.B) {
	lab.NeedRoot(b)
	volume := lab.Dir(b, nil)
	for i := range 100_000 {
		dir := fmt.Sprint(volume, "/", i/1000)
		lab.Must(b, os.MkdirAll(dir, 0o755))
		lab.Must(b, os.WriteFile(fmt.Sprint(dir, "/", i), nil, 0o644))
	}
	ours, chown := entrypoint("--user", "999:999", "--dir", volume, "--", "/bin/true"), lab.Which(b, "chown")
	// They take turns, so in the first pair each finds that all is the other's.
	versus("`--dir` on 100,000 files of another owner; `chown -R`", timeCommands(b, 15, ours, []string{chown, "-R", "998:998", volume}))
	versus("The same when they are the user's already", timeCommands(b, 15, ours, []string{chown, "-R", "999:999", volume}))
}

func manyVariables(b *testing.B) {
	load := func(count int) []string {
		var lines strings.Builder
		for i := range count {
			fmt.Fprintf(&lines, "SERVICE_%d_PORT=80\n", i)
		}
		return entrypoint("--env-file", lab.Dir(b, map[string]string{"env": lines.String()})+"/env", "--", "/bin/true")
	}
	versus("An env file of 40,000 variables; one of 4,000", timeCommands(b, 15, load(40_000), load(4000)))
}
