package entrypoint

import "initbox/reaper"

// relay lets the steps run on a goroutine of their own, while the one that owns the Reaper waits for
// them and for a request to stop. So no step can keep a container from stopping, whatever it touches.
type relay struct {
	// calls carries what the steps want done with the Reaper, and is closed after the last step.
	calls   chan func(*reaper.Reaper) error
	results chan error
	// blameStop adds the name of the present step to the error of a stop. Only a call may set it.
	blameStop func(error) error
	// inSetUp makes every interrupt a request to stop, as it is while a hook runs, and drops the other
	// signals. Once the steps run, only a call may set it.
	inSetUp bool
}

func newRelay() *relay {
	return &relay{
		calls: make(chan func(*reaper.Reaper) error), results: make(chan error),
		blameStop: func(err error) error { return err },
	}
}

// serve runs the steps, and makes their calls. At a request to stop it returns at once, and the steps get no
// further than their next call.
func (steps *relay) serve(r *reaper.Reaper, options reaper.Options, run func() error) error {
	var outcome error
	go func() {
		outcome = run()
		close(steps.calls)
	}()
	for {
		var call func(*reaper.Reaper) error
		err := steps.heedStops(r, options, func() error {
			call = <-steps.calls
			return nil
		})
		if err != nil {
			return steps.blameStop(err)
		}
		if call == nil {
			return outcome
		}
		steps.results <- call(r)
	}
}

// heedStops waits for work, or for a request to stop.
func (steps *relay) heedStops(r *reaper.Reaper, options reaper.Options, work func() error) error {
	if steps.inSetUp {
		return r.Await(work)
	}
	return r.AwaitBeforeRun(options, work)
}

// withReaper is how a step uses the Reaper. The call must touch no file.
func (steps *relay) withReaper(call func(*reaper.Reaper) error) error {
	steps.calls <- call
	return <-steps.results
}
