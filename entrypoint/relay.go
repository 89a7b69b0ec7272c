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
}

func newRelay() *relay {
	return &relay{
		calls: make(chan func(*reaper.Reaper) error), results: make(chan error),
		blameStop: func(err error) error { return err },
	}
}

// serve runs steps, and their calls. At a request to stop it returns at once, and the steps get no
// further than their next call.
func (l *relay) serve(r *reaper.Reaper, steps func() error) error {
	var outcome error
	go func() {
		outcome = steps()
		close(l.calls)
	}()
	for {
		var call func(*reaper.Reaper) error
		err := r.AwaitKeepingSignals(func() error {
			call = <-l.calls
			return nil
		})
		if err != nil {
			return l.blameStop(err)
		}
		if call == nil {
			return outcome
		}
		l.results <- call(r)
	}
}

// withReaper is how a step uses the Reaper. The call must touch no file.
func (l *relay) withReaper(call func(*reaper.Reaper) error) error {
	l.calls <- call
	return <-l.results
}
