package entrypoint

import "initbox/reaper"

// relay joins two goroutines. One runs the steps, and may block on any file. The other owns the Reaper:
// it makes the steps' calls to the Reaper, and between calls watches for a request to stop. So no step
// can keep a container from stopping.
type relay struct {
	// calls carries the steps' calls to the Reaper's goroutine, and is closed after the last step.
	calls chan func(*reaper.SetUp) error
	// results carries the result of each call back.
	results chan error

	// Once the steps run, only the Reaper's goroutine may use the next fields, as it does within a call.

	// blameStop adds the setting of the present step to the error of a stop.
	blameStop func(error) error
	// inSetUp makes every interrupt a request to stop, as during a hook, and has the other signals
	// dropped. Without it they are kept for the workload.
	inSetUp bool
}

func newRelay() *relay {
	return &relay{
		calls: make(chan func(*reaper.SetUp) error), results: make(chan error),
		blameStop: func(err error) error { return err },
	}
}

// serve calls run on a new goroutine, and makes its calls to setUp. At a request to stop serve returns at
// once, and run is left to block in its next call.
func (rl *relay) serve(setUp *reaper.SetUp, run func() error) error {
	var outcome error
	go func() {
		outcome = run()
		close(rl.calls)
	}()
	for {
		awaitUnlessStopped := setUp.AwaitBeforeRun
		if rl.inSetUp {
			awaitUnlessStopped = setUp.Await
		}
		var call func(*reaper.SetUp) error
		err := awaitUnlessStopped(func() error {
			call = <-rl.calls
			return nil
		})
		if err != nil {
			return rl.blameStop(err)
		}
		if call == nil {
			return outcome
		}
		rl.results <- call(setUp)
	}
}

// withReaper has the Reaper's goroutine make a call for a step. The call must touch no file, which could block.
func (rl *relay) withReaper(call func(*reaper.SetUp) error) error {
	rl.calls <- call
	return <-rl.results
}
