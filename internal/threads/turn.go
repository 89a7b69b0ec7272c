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
	// blocking is held for reading by each call of MayBlock, with or without the turn.
	blocking sync.RWMutex
)

// MayBlock runs work, which makes ordinary system calls for the log or a Worker.
func MayBlock(work func()) {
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
		patience := longestTurn
		if ends := turnEnds.Load(); ends != nil {
			patience = time.Until(*ends)
		}
		select {
		case turn <- struct{}{}:
		case <-time.After(patience):
			return false
		}
	}
	turnEnds.Store(new(time.Now().Add(longestTurn)))
	return true
}
