package self

import (
	"runtime"
	"testing"
)

func TestHoldThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for _, total := range []int{40, 20} {
		if HoldThreads(total); Threads() != total {
			t.Errorf("%d threads, want %d", Threads(), total)
		}
	}
	// The runtime cannot do with so few, and that must not keep us trying for ever.
	if HoldThreads(1); Threads() >= 20 {
		t.Errorf("%d threads are left", Threads())
	}
}
