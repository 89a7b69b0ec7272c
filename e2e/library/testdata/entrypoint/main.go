// Importer is a program in another module that uses package entrypoint, and knows only what that
// package documents.
//
//	importer CALL OPTIONS [WORKLOAD...]
//
// OPTIONS is an entrypoint.Options in JSON.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"syscall"

	_ "example.com/importer/banner"

	"initbox/entrypoint"
	"initbox/reaper"
)

// failed is the status for an error from a call that returns no status.
const failed = 1

func main() {
	if len(os.Args) < 3 {
		fmt.Fprintln(os.Stderr, "main runs without its arguments")
		os.Exit(2)
	}
	var options entrypoint.Options
	must(json.Unmarshal([]byte(os.Args[2]), &options))
	workload := reaper.Command{Args: os.Args[3:], Env: os.Environ()}

	switch call := os.Args[1]; call {
	case "run":
		exit(entrypoint.Run(newReaper(), workload, options))
	case "run-without-env":
		exit(entrypoint.Run(newReaper(), reaper.Command{Args: workload.Args}, options))
	case "run-without-password":
		must(os.Unsetenv("PASSWORD"))
		exit(entrypoint.Run(newReaper(), reaper.Command{Args: workload.Args, Env: os.Environ()}, options))
	case "run-zero-command":
		exit(entrypoint.Run(newReaper(), reaper.Command{}, options))
	case "run-with-slow-log":
		r := newReaper()
		options.Init.Watchdog.Prepare = stallStandardError()
		exit(entrypoint.Run(r, workload, options))
	case "dry-run":
		must(entrypoint.DryRun(os.Stdout, workload, options))
	case "dry-run-zero-command":
		must(entrypoint.DryRun(os.Stdout, reaper.Command{}, options))
	case "dry-run-nil-writer":
		must(entrypoint.DryRun(nil, workload, options))
	case "validate":
		must(options.Validate())
	case "serve":
		fmt.Println("serving with", workload.Args)
	default:
		must(fmt.Errorf("unknown call %q", call))
	}
}

func newReaper() *reaper.Reaper {
	r, err := reaper.New()
	must(err)
	return r
}

// stallStandardError puts a full pipe in the place of standard error, until resume is called. As the
// watchdog's Prepare, resume is the last thing that a plan calls.
func stallStandardError() (resume func() error) {
	original, err := syscall.Dup(syscall.Stderr)
	must(err)
	var pipe [2]int
	must(syscall.Pipe2(pipe[:], syscall.O_NONBLOCK))
	for err == nil {
		_, err = syscall.Write(pipe[1], make([]byte, 4096))
	}
	must(syscall.Dup3(pipe[1], syscall.Stderr, 0))
	return func() error { return syscall.Dup3(original, syscall.Stderr, 0) }
}

func must(err error) {
	if err != nil {
		exit(failed, err)
	}
}

// exit prints the error on standard output, which leaves standard error to the package.
func exit(status int, err error) {
	if err != nil {
		fmt.Println("error:", err)
	}
	os.Exit(status)
}
