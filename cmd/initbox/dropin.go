package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"initbox/internal/log"
	"initbox/reaper"
)

// dropIn is entrypoint with another program's arguments and defaults.
type dropIn struct {
	entrypointSettings
	// variables are the options of entrypoint, which only their variables can set here.
	variables syntax
	// log starts as the INITBOX_ variables set it.
	log log.Options
}

// badUsage is the status of both tini and dumb-init for it.
const badUsage = 1

// configurer applies another program's arguments over the INITBOX_ variables, and returns the workload's.
type configurer = func(*dropIn, []string) (operands []string, err error)

func runDropIn(args []string, configure configurer) (int, error) {
	r, cannotStart := reaper.New()
	d, badVariables := newDropIn()
	operands, err := configure(d, args)
	if err != nil && !errors.Is(err, errAnswered) && d.Program != "" {
		// Options that are not the other program's are the main program's.
		d, _ = newDropIn()
		operands, err = configure(d, append([]string{"--"}, args...))
	}
	log.Configure(d.log)
	d.variables.warnOfMisspeltVariables()
	if err == nil && len(operands) == 0 && d.Program == "" {
		err = errors.New("no program to run")
	}
	if _, lost := errors.AsType[lostAnswer](err); lost && !errors.Is(err, syscall.EPIPE) {
		return badUsage, err
	}
	if err != nil && !errors.Is(err, errAnswered) {
		return badUsage, fmt.Errorf(`%w; see "%s -h"`, err, filepath.Base(os.Args[0]))
	}
	if err := cmp.Or(err, badVariables, cannotStart); err != nil {
		return 0, err
	}
	if d.Exec && d.optionsNeedInit() {
		return 0, d.cannotExec("the options of " + filepath.Base(os.Args[0]))
	}
	if d.init.grace.IsSet() {
		d.init.Leftovers = reaper.Drain
	}
	return d.run(r, reaper.Command{Args: operands, Env: os.Environ()})
}

// newDropIn reads the INITBOX_ variables.
func newDropIn() (*dropIn, error) {
	d := new(dropIn)
	d.variables = d.syntax()
	d.variables.addOptions(logOptions(&d.log))
	d.Stay = true
	return d, d.withOtherErrors(d.variables.resolve())
}

// optionsNeedInit leaves out what tini and dumb-init do by default: the signals of job control, and
// the group that comes with a session.
func (d *dropIn) optionsNeedInit() bool {
	for from := range d.init.Rewrites {
		if from != syscall.SIGTSTP && from != syscall.SIGTTIN && from != syscall.SIGTTOU {
			return true
		}
	}
	return len(d.init.OKExits) > 0 || d.init.ParentDeathSignal != 0 || d.init.Group && !d.init.NewSession
}

const dropInFooter = `
This is initbox. The INITBOX_ variables of "initbox entrypoint" work here too,
such as INITBOX_HOOKS and INITBOX_WATCH.
`
