package lab

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync/atomic"
	"testing"
)

var portsTried atomic.Int32

// FreePort returns a port of 127.0.0.1 that nothing listens on, and that no other call returns. It is below
// the ports that the kernel picks, any of which it might give out again before the server has started.
func FreePort(t testing.TB) string {
	const first, count = 20000, 12000
	for tried := portsTried.Add(1); tried <= count; tried = portsTried.Add(1) {
		port := fmt.Sprint(first + (100*os.Getpid()+int(tried))%count)
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			Must(t, listener.Close())
			return port
		}
	}
	t.Fatal("no port is free")
	return ""
}

// Daemon runs a server in dir, outside any container, until the test ends. A failed test shows the
// end of the server's output.
func Daemon(t testing.TB, dir, name string, args ...string) {
	var output bytes.Buffer
	cmd := exec.Command(Which(t, name), args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &output, &output
	Must(t, startTied(cmd))
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // It may have failed already.
		_ = cmd.Wait()
		if t.Failed() {
			t.Logf("%s ended with:\n%s", name, output.Bytes()[max(0, output.Len()-1500):])
		}
	})
}
