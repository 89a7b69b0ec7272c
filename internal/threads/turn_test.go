package threads

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestWorkerDoesNotWaitForASlowLogAtEachRead(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var writes atomic.Int32
	var over atomic.Bool
	var log sync.WaitGroup
	writing := make(chan struct{})
	log.Go(func() {
		for !over.Load() {
			MayBlock(func() {
				if writes.Add(1) == 1 {
					close(writing)
				}
				time.Sleep(50 * time.Millisecond)
			})
		}
	})
	<-writing
	const reads = 100
	w := NewWorker()
	for range reads {
		<-w.Start(func() {})
	}
	over.Store(true)
	if log.Wait(); writes.Load() > reads/2 {
		t.Errorf("%d reads had to wait for %d writes", reads, writes.Load())
	}
}
