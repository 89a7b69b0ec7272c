package healthz

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
)

// answerForEver is a server that allocates nothing itself, so that it does not spoil the count.
func answerForEver(t *testing.T) (port int) {
	listener, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err := errors.Join(err, unix.Bind(listener, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}), unix.Listen(listener, 1)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Shutdown(listener, unix.SHUT_RDWR) })
	go func() {
		defer unix.Close(listener)
		request, reply := make([]byte, 1024), []byte("HTTP/1.1 204 OK\r\n\r\n")
		for {
			connection, _, errno := unix.Syscall6(unix.SYS_ACCEPT4, uintptr(listener), 0, 0, 0, 0, 0)
			if errno != 0 {
				return
			}
			_, _ = unix.Read(int(connection), request)
			_, _ = unix.Write(int(connection), reply)
			_ = unix.Close(int(connection))
		}
	}()
	address, _ := unix.Getsockname(listener)
	return address.(*unix.SockaddrInet4).Port
}

func TestHealthyRoundAllocatesNothing(t *testing.T) {
	for _, name := range []string{"containerd, v2, privileged", "no cgroup mount"} {
		l := layouts[name]
		l.neighbour = l.own
		options := Defaults()
		options.URLs, options.HTTPTimeout = []string{fmt.Sprint("localhost:", answerForEver(t))}, time.Minute
		c, err := newChecker(options, &procfs.FS{Root: l.write(t)})
		if err != nil {
			t.Fatal(err)
		}
		c.userLimit = func(*procfs.FS) int { return 1000 }
		c.locate()
		if allocations := testing.AllocsPerRun(20, c.check); allocations != 0 || len(c.findings) > 0 {
			t.Errorf("%s: %v allocations; %v", name, allocations, c.report())
		}
	}
}
