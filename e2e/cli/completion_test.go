package cli_test

import (
	"testing"

	"initbox/e2e/internal/lab"
	. "initbox/e2e/internal/shorthand"
)

func TestShellsCompleteCommandsFlagsAndPaths(t *testing.T) {
	// Each set-up loads the script as the manual says, and then has "initbox" print its arguments.
	type interactive struct{ command, setUp string }
	Cases(t, map[string]interactive{
		"bash": {"bash --norc", `source <(initbox completion bash); initbox() { echo "ran:$*."; }`},
		"zsh":  {"zsh -f", `source <(initbox completion zsh); initbox() { echo "ran:$*."; }`},
		"fish": {"fish --no-config", `initbox completion fish | source; function initbox; echo "ran:$argv."; end`},
	}, func(t *testing.T, shell interactive) {
		lab.Need(t, Argv(shell.command)[0])
		dir := lab.Dir(t, map[string]string{"node-root": ""})
		box := lab.Start(t, lab.Spec{Args: Argv(shell.command), Terminal: true, Env: Argv("TERM=dumb HOME=" + dir)})
		box.Type(shell.setUp + "; initbox ready\n")
		box.Await("ran:ready.").Type("initbox insp\t--js\t--ro\t" + dir + "/node\t\n")
		box.Await("ran:inspect --json --root " + dir + "/node-root.").Type("initbox compl\tzs\t--he\t\n")
		box.Await("ran:completion zsh --help.").Type("exit\n")
		box.Wait().Exits(0)
	})
}

func TestFishTakesOnlyTheFirstWordForTheCommand(t *testing.T) {
	lab.Need(t, "fish")
	const script = `initbox completion fish | source
complete -C 'initbox wrap -- kubectl completion '
complete -C 'initbox wrap -- docker inspect --js'`
	dir := lab.Dir(t, map[string]string{"only-file": ""})
	spec := lab.Spec{Args: Argv("fish --no-config -c", script), Dir: dir, Env: Argv("HOME=" + lab.Dir(t, nil))}
	lab.Run(t, spec).Prints("only-file\n")
}

func TestCompletionNeedsAKnownShell(t *testing.T) {
	Cases(t, map[string]string{"none": "", "unknown": "csh", "two": "bash zsh"}, func(t *testing.T, operands string) {
		Run(t, Argv("initbox completion "+operands)).Exits(125).Prints("").Says("bash, zsh or fish")
	})
}
