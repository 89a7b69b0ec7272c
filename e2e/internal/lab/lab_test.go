package lab_test

import (
	"fmt"
	"os"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// Any test may end a thread, and so must not end the containers that other tests have started on it.
func TestContainerOutlivesTheThreadThatAskedForIt(t *testing.T) {
	var box *lab.Box
	var thread int
	t.Run("start", func(*testing.T) {
		runtime.LockOSThread() // The thread ends with this subtest.
		thread = unix.Gettid()
		box = lab.Start(t, lab.Spec{Args: []string{"actor", "say ready", "read", "exit 7"}}).Await("ready")
	})
	box.Until("the thread has ended", func() bool {
		_, err := os.Stat(fmt.Sprint("/proc/self/task/", thread))
		return err != nil || thread == os.Getpid() // Go parks the main thread, and never ends it.
	})
	box.Type("\n")
	box.Wait().Exits(7)
}
