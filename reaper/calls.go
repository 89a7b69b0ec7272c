package reaper

import (
	"errors"

	"initbox/internal/log"
	"initbox/internal/threads"
)

// This file has what the exported methods do on their way in and out, so that they need no help from main.

var (
	errNotFromNew = errors.New("cannot use this Reaper: it does not come from reaper.New")
	errInUse      = errors.New("cannot use the Reaper: another call has not returned; make one call at a time")
	errNoProgram  = errors.New("no program to run; name one in Command.Args")
)

// exclusively runs call, if the Reaper comes from New and no other call is using it. Two calls at
// once would take each other's signals and children, and one of them would wait for ever.
func (r *Reaper) exclusively(call func() error) error {
	if r == nil || r.inbox == nil {
		return errNotFromNew
	}
	if !r.inUse.CompareAndSwap(false, true) {
		return errInUse
	}
	defer r.inUse.Store(false)
	return call()
}

// withCommand is exclusively for a call that starts cmd.
func (r *Reaper) withCommand(cmd Command, call func() error) error {
	return r.exclusively(func() error {
		if len(cmd.Args) == 0 {
			return errNoProgram
		}
		// An earlier command may have set these, and they do not apply to cmd.
		r.sentRequest.Store(new(stopRequest))
		r.warnOfOrphans = false
		return call()
	})
}

// finish returns the results of Run or Wrap, once the process can exit without losing anything.
func finish(status int, err error) (int, error) {
	readyToExit()
	if err != nil {
		return ExitStatus(err), err
	}
	return status, nil
}

// readyToExit waits for what an exit would cut short: the queued lines of the log, and a watchdog's
// trial, whose children would be left as zombies.
func readyToExit() {
	log.Flush()
	threads.AwaitTrial()
}
