package threads

import (
	"sync"
	"sync/atomic"
	"time"
)

// The log's writer and the Workers share one thread of the budget, so they take turns. One that is
// stuck loses its turn after longestTurn, and from then on the other uses the spare thread.
const longestTurn = 250 * time.Millisecond

var (
	// turn holds a value while someone has it.
	turn = make(chan struct{}, 1)
	// turnEnds is nil before the first turn.
	turnEnds atomic.Pointer[time.Time]
	// waiting counts those that wait for the turn.
	waiting atomic.Int32
	// gaveUp says that someone has waited for the turn in vain since the log's last write began.
	gaveUp atomic.Bool
	// logResumes, unless it is nil, is the time before which the log leaves the turn to the Workers.
	logResumes atomic.Pointer[time.Time]
	// blocking is held for reading by each call of inTurn, with or without the turn.
	blocking sync.RWMutex
)

// MayBlock runs work, which makes ordinary system calls for the log.
//
// A look at the processes is hundreds of quick reads, and must not wait for a slow write at each.
// So after a slow write that has kept a Worker waiting, the log pauses for as long as that write took.
func MayBlock(work func()) {
	const slow = time.Millisecond
	if resumes := logResumes.Swap(nil); resumes != nil {
		time.Sleep(time.Until(*resumes))
	}
	inTurn(func() {
		gaveUp.Store(false)
		began := time.Now()
		work()
		took := time.Since(began)
		if took > slow && (waiting.Load() > 0 || gaveUp.Load()) {
			logResumes.Store(new(time.Now().Add(min(took, longestTurn))))
		}
	})
}

func inTurn(work func()) {
	if takeTurn() {
		defer func() { <-turn }()
	}
	blocking.RLock()
	defer blocking.RUnlock()
	work()
}

// takeTurn reports false if it has given up waiting.
func takeTurn() bool {
	select {
	case turn <- struct{}{}:
	default:
		waiting.Add(1)
		defer waiting.Add(-1)
		patience := longestTurn
		if ends := turnEnds.Load(); ends != nil {
			patience = time.Until(*ends)
		}
		select {
		case turn <- struct{}{}:
		case <-time.After(patience):
			gaveUp.Store(true)
			return false
		}
	}
	turnEnds.Store(new(time.Now().Add(longestTurn)))
	return true
}
