package lab

import (
	"bytes"
	"fmt"
	"net"
	"os/exec"
	"syscall"
	"testing"
)

// FreePort returns a port of 127.0.0.1 that nothing listens on.
func FreePort(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	Must(t, listener.Close())
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

// Daemon runs a server in dir, outside any container, until the test ends. A failed test shows the
// end of the server's output.
func Daemon(t testing.TB, dir, name string, args ...string) {
	var output bytes.Buffer
	cmd := exec.Command(Which(t, name), args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &output, &output
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	Must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // It may have failed already.
		_ = cmd.Wait()
		if t.Failed() {
			t.Logf("%s ended with:\n%s", name, output.Bytes()[max(0, output.Len()-1500):])
		}
	})
}
