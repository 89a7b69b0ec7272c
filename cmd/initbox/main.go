// initbox chooses its number of processors once, so the runtime need not watch the CPU limit.
//go:debug updatemaxprocs=0

// Initbox keeps a container from running out of PIDs, and says who is to blame when it starts to.
package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/hashicorp/go-multierror"

	_ "initbox/cmd/initbox/internal/early"
	_ "initbox/cmd/initbox/internal/nofips"
	"initbox/internal/exit"
	"initbox/internal/log"
	"initbox/internal/program"
	"initbox/internal/self"
	"initbox/internal/threads"
)

func main() {
	status, err := dispatch(os.Args)
	if err != nil {
		if status == 0 {
			status = exit.For(err)
		}
		report(err, status)
	}
	log.Flush()
	threads.Exit(status)
}

// dispatch runs what the binary's name and its arguments ask for. A status of 0 beside an error
// leaves it to the error to choose the status.
func dispatch(argv []string) (status int, err error) {
	if err := self.CheckNotSetID(); err != nil {
		return 0, err
	}
	if len(argv) == 0 {
		argv = []string{"initbox"}
	}
	name, args := filepath.Base(argv[0]), splitShebangLine(argv[1:])
	switch name {
	case "tini", "tini-static", "docker-init", "podman-init":
		return runDropIn(args, (*dropIn).configureTini)
	case "dumb-init":
		return runDropIn(args, (*dropIn).configureDumbInit)
	case "entrypoint.sh", "docker-entrypoint.sh", "uid_entrypoint.sh":
		// All the arguments of such a script are the workload's.
		if len(args) > 0 && args[0] == "--" {
			args = args[1:]
		}
		return dispatchCommand(append([]string{"entrypoint", "--"}, args...))
	}
	switch command := strings.TrimPrefix(name, "initbox-"); command {
	case "init", "entrypoint", "exec", "health", "inspect", "wrap":
		return dispatchCommand(append([]string{command}, args...))
	}
	return dispatchCommand(args)
}

// splitShebangLine splits the words of a #! line, which the kernel passes as one argument. The
// script's path is the next argument, and the script's first line proves that the kernel did so.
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

// report logs each problem in err on a line of its own.
func report(err error, status int) {
	if errors.Is(err, syscall.EPIPE) && status == exit.BySignal(syscall.SIGPIPE) {
		return // A reader such as head has had enough, and programs in a pipeline end quietly then.
	}
	problems := []error{err}
	if several, ok := errors.AsType[*multierror.Error](err); ok {
		problems = several.Errors
	}
	for _, problem := range problems {
		log.Errorf("%v", problem)
	}
}
