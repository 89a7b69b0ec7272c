package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/hashicorp/go-multierror"

	"initbox/internal/log"
	"initbox/reaper"
)

// dropIn is entrypoint with the arguments and defaults of another program, such as tini.
type dropIn struct {
	entrypointSettings
	// entrypoint holds the options of that command. Under a drop-in name only variables can set them.
	entrypoint *command
	// answer is set when the arguments ask only for a text, such as the help.
	answer *answer
}

// An answer is a text, and the stream on which the other program would print it.
type answer struct {
	to   *output
	text string
}

// badUsage is the status with which both tini and dumb-init refuse their arguments.
const badUsage = 1

// A configurer applies another program's arguments over the INITBOX_ variables, and returns the workload's arguments.
type configurer = func(*dropIn, []string) (operands []string, err error)

func runDropIn(args []string, configure configurer) (int, error) {
	r, reaperErr := reaper.New()
	d, badVariables := newDropIn()
	operands, err := configure(d, args)
	if err != nil && d.Program != "" {
		// The other program has no such options, so they are meant for the main program.
		d, _ = newDropIn()
		operands, err = configure(d, append([]string{"--"}, args...))
	}
	log.Configure(d.entrypoint.logging)
	if d.answer != nil {
		return d.answer.print()
	}
	if err == nil && len(operands) == 0 && d.Program == "" {
		err = errors.New("no program to run")
	}
	if err != nil {
		return badUsage, fmt.Errorf(`%w; see "%s -h"`, err, filepath.Base(os.Args[0]))
	}
	if err := cmp.Or(badVariables, reaperErr); err != nil {
		return 0, err
	}
	if d.Exec && d.optionsNeedInit() {
		return 0, d.cannotExec("the options of " + filepath.Base(os.Args[0]))
	}
	return d.supervise(r, reaper.Command{Args: operands, Env: os.Environ()})
}

// newDropIn reads the INITBOX_ variables.
func newDropIn() (*dropIn, error) {
	d := new(dropIn)
	d.Stay = true
	d.entrypoint = d.command()
	d.entrypoint.defineOptions()
	return d, d.check(multierror.Append(d.entrypoint.resolve(), d.entrypoint.checkVariables()).ErrorOrNil())
}

func (a *answer) print() (int, error) {
	err := a.to.print(a.text)
	if err != nil && !errors.Is(err, syscall.EPIPE) {
		return badUsage, err
	}
	return 0, err
}

// optionsNeedInit reports whether the other program's options ask for something that only an init can do.
// What tini and dumb-init do by default does not count: rewriting the signals of job control, and
// signalling the group that comes with a session.
func (d *dropIn) optionsNeedInit() bool {
	for from := range d.init.Rewrites {
		if from != syscall.SIGTSTP && from != syscall.SIGTTIN && from != syscall.SIGTTOU {
			return true
		}
	}
	askedForGroup := d.init.Group && d.init.Mode.Like != reaper.DumbInit
	return askedForGroup || len(d.init.OKExits) > 0 || d.init.Mode.ParentDeathSignal != 0
}

const dropInFooter = `
This is initbox. The INITBOX_ variables of "initbox entrypoint" work here too,
such as INITBOX_HOOKS and INITBOX_WATCH.
`
