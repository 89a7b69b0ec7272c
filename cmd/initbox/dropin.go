package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"initbox/internal/log"
	"initbox/internal/self"
	"initbox/reaper"
)

// dropIn is entrypoint with another program's arguments and defaults.
type dropIn struct {
	entrypointSettings
	// log starts as the INITBOX_ variables set it.
	log log.Options
}

// badUsage is the status of both tini and dumb-init for it.
const badUsage = 1

// runDropIn reads the INITBOX_ variables, and lets configure apply the other program's arguments
// over them and return the workload's.
func runDropIn(args []string, configure func(*dropIn, []string) (operands []string, err error)) (int, error) {
	r, cannotStart := reaper.New()
	d := new(dropIn)
	variables := d.syntax()
	variables.addOptions(logOptions(&d.log))
	badVariables := variables.resolve()

	d.Stay = true
	operands, err := configure(d, args)
	log.Configure(d.log)
	if err == nil && len(operands) == 0 {
		err = errors.New("no program to run")
	}
	if err != nil && !errors.Is(err, errAnswered) {
		return badUsage, fmt.Errorf(`%w; see "%s -h"`, err, filepath.Base(os.Args[0]))
	}
	if err := cmp.Or(err, badVariables, cannotStart); err != nil {
		return 0, err
	}
	if d.init.grace.IsSet() {
		d.init.Leftovers = reaper.Drain
	}
	return d.run(r, reaper.Command{Args: operands, Env: self.Environ()})
}

const dropInFooter = `
This is initbox. The INITBOX_ variables of "initbox entrypoint" work here too,
such as INITBOX_HOOKS and INITBOX_WATCH.
`
