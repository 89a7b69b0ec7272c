// We choose our number of processors once, so the runtime need not watch the CPU limit for us.
//go:debug updatemaxprocs=0

// Initbox keeps a container from running out of PIDs, and says who is to blame when it starts to.
package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/hashicorp/go-multierror"

	_ "initbox/cmd/initbox/internal/early"
	"initbox/internal/exit"
	"initbox/internal/log"
	"initbox/internal/program"
	"initbox/internal/self"
	"initbox/internal/text"
	"initbox/internal/threads"
)

// version is set by the Makefile.
var version = "devel"

// A runner takes the arguments that follow a command's name. With an error, a status of 0 leaves
// it to that error to choose one.
type runner func(args []string) (status int, err error)

func main() {
	status, err := dispatch(os.Args)
	if err != nil && err != errAnswered { // Not errors.Is, which would also pass an answer that was lost.
		if status == 0 {
			status = exit.For(err)
		}
		// A reader that has had enough, such as head, is no news.
		if !errors.Is(err, syscall.EPIPE) || status != exit.BySignal(syscall.SIGPIPE) {
			for _, problem := range problemsIn(err) {
				log.Errorf("%v", problem)
			}
		}
	}
	log.Flush()
	threads.Exit(status)
}

func problemsIn(err error) []error {
	if several, ok := errors.AsType[*multierror.Error](err); ok {
		return several.Errors
	}
	return []error{err}
}

func dispatch(argv []string) (int, error) {
	if self.IsDump() {
		return 0, self.Dump()
	}
	if len(argv) == 0 {
		argv = []string{"initbox"}
	}
	args := splitShebangLine(argv[1:])
	if run := runnerNamed(filepath.Base(argv[0])); run != nil {
		return run(args)
	}
	if len(args) == 0 {
		return 0, errors.New(`no command given; see "initbox --help"`)
	}
	if run := commands[args[0]]; run != nil {
		return run(args[1:])
	}
	switch args[0] {
	case "--version", "-version", "version":
		return 0, answer(versionLine())
	case "--help", "-help", "-h", "help":
		if len(args) > 1 && commands[args[1]] != nil {
			return commands[args[1]]([]string{"--help"})
		}
		return 0, answer(overview)
	}
	return 0, unknownCommand(args[0])
}

// runnerNamed returns what the binary is when its file has this name, or nil if it is initbox.
func runnerNamed(name string) runner {
	if command := strings.TrimPrefix(name, "initbox-"); command != "install" && commands[command] != nil {
		return commands[command]
	}
	return dropIns[name]
}

// splitShebangLine undoes the kernel's passing all that follows us on a #! line as one argument.
// The script comes next, and its first line proves that this is what happened.
func splitShebangLine(args []string) []string {
	if len(args) < 2 || !strings.ContainsAny(args[0], " \t\r") {
		return args
	}
	if _, line, ok := program.Shebang(args[1]); !ok || line != args[0] {
		return args
	}
	words := strings.FieldsFunc(args[0], func(r rune) bool { return r == ' ' || r == '\t' })
	return append(words, args[1:]...)
}

func unknownCommand(word string) error {
	if meant := text.Closest(word, append(slices.Sorted(maps.Keys(commands)), "--help", "--version")); meant != "" {
		return fmt.Errorf("unknown command %q; did you mean %q?", word, meant)
	}
	return fmt.Errorf(`unknown command %q; the command comes first, as in "initbox init -- PROGRAM"; see "initbox --help"`, word)
}
