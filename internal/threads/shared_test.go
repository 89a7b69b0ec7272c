package threads

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestWorkerGoesFirstAfterAWriteThatOutlastedItsPatience(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // So the log goes on until it has to wait.
	w, ran, logIsBack := NewWorker(), make(chan string, 2), make(chan struct{})
	go func() {
		ForLog(func() { <-w.Start(func() {}) })
		close(logIsBack)
		ForLog(func() { ran <- "the log" })
	}()
	<-logIsBack
	w.Start(func() { ran <- "the Worker" })
	if first, second := <-ran, <-ran; first != "the Worker" {
		t.Errorf("%s ran before %s", first, second)
	}
}

func TestWorkerDoesNotWaitForASlowLogAtEachRead(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for name, logComesFirst := range map[string]bool{"the log has the thread": true, "the log waits for a read": false} {
		t.Run(name, func(t *testing.T) {
			var writes atomic.Int32
			var over atomic.Bool
			var log sync.WaitGroup
			startLog := func() {
				log.Go(func() {
					for !over.Load() {
						ForLog(func() {
							writes.Add(1)
							time.Sleep(50 * time.Millisecond)
						})
					}
				})
				time.Sleep(10 * time.Millisecond)
			}
			w := NewWorker()
			if logComesFirst {
				startLog()
			} else {
				<-w.Start(startLog)
			}
			const reads = 100
			for range reads {
				<-w.Start(func() {})
			}
			over.Store(true)
			if log.Wait(); writes.Load() > reads/2 {
				t.Errorf("%d reads had to wait for %d writes", reads, writes.Load())
			}
		})
	}
}
