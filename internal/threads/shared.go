package threads

import (
	"sync"
	"sync/atomic"
	"time"
)

// The log's writer and the Workers share one thread of the budget, so they take a lock before they block.
// If the holder is stuck, the others stop waiting after longestHold, and use the spare thread.
const longestHold = 250 * time.Millisecond

var (
	// threadLock holds a value while a goroutine uses the shared thread.
	threadLock = make(chan struct{}, 1)
	// holdExpires is when the others stop waiting for the present holder. It is nil before the first one.
	holdExpires atomic.Pointer[time.Time]
	// waiting counts the goroutines that wait for threadLock.
	waiting atomic.Int32
	// gaveUp says that a goroutine has waited for threadLock in vain since the log's last write began.
	gaveUp atomic.Bool
	// logResumes, unless it is nil, is the time before which the log leaves the thread to the Workers.
	logResumes atomic.Pointer[time.Time]
	// blocking is held for reading by each call of onSharedThread, so that OnEveryThread can wait for them all.
	blocking sync.RWMutex
)

// ForLog runs work, which makes ordinary system calls for the log.
//
// A look at the processes is hundreds of quick reads, and must not wait for a slow write at each.
// So after a slow write that has kept a Worker waiting, the log pauses for as long as that write took.
func ForLog(work func()) {
	const slow = time.Millisecond
	if resumes := logResumes.Swap(nil); resumes != nil {
		time.Sleep(time.Until(*resumes))
	}
	onSharedThread(func() {
		gaveUp.Store(false)
		began := time.Now()
		work()
		took := time.Since(began)
		if took > slow && (waiting.Load() > 0 || gaveUp.Load()) {
			logResumes.Store(new(time.Now().Add(min(took, longestHold))))
		}
	})
}

// onSharedThread runs work with threadLock held, or without it if the holder is stuck.
func onSharedThread(work func()) {
	if lockThread() {
		defer func() { <-threadLock }()
	}
	blocking.RLock()
	defer blocking.RUnlock()
	work()
}

// lockThread takes threadLock, and reports false if it has given up waiting.
func lockThread() bool {
	select {
	case threadLock <- struct{}{}:
	default:
		waiting.Add(1)
		defer waiting.Add(-1)
		patience := longestHold
		if ends := holdExpires.Load(); ends != nil {
			patience = time.Until(*ends)
		}
		select {
		case threadLock <- struct{}{}:
		case <-time.After(patience):
			gaveUp.Store(true)
			return false
		}
	}
	holdExpires.Store(new(time.Now().Add(longestHold)))
	return true
}
