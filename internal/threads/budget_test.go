package threads

import (
	"runtime"
	"testing"
)

func TestHold(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for _, total := range []int{40, 20} {
		if Hold(total); Count() != total {
			t.Errorf("%d threads, want %d", Count(), total)
		}
	}
	// The runtime cannot do with so few, and that must not keep us trying for ever.
	if Hold(1); Count() >= 20 {
		t.Errorf("%d threads are left", Count())
	}
}
