package threads

import (
	"testing"
)

func TestStalledWorkerFailsAtOnceUntilItIsFree(t *testing.T) {
	w, release := NewWorker(), make(chan int)
	if _, err := Do(w, func() (int, error) { return <-release, nil }); err != ErrStalled {
		t.Fatalf("stuck work gave %v", err)
	}
	if _, err := Do(w, func() (int, error) { panic("it ran beside the stuck work") }); err != ErrStalled {
		t.Fatalf("the next work gave %v", err)
	}
	close(release)
	err := eventually("the worker is free", func() bool {
		result, err := Do(w, func() (int, error) { return 7, nil })
		return result == 7 && err == nil
	})
	if err != nil {
		t.Error(err)
	}
}
