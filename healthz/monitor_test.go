package healthz

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
	"initbox/internal/sys"
)

// answerForEver is a server that allocates nothing itself, so that it does not spoil the count.
func answerForEver(t *testing.T) (port int) {
	listener, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err := errors.Join(err, unix.Bind(listener, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}), unix.Listen(listener, 64)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Shutdown(listener, unix.SHUT_RDWR) })
	go func() {
		defer unix.Close(listener)
		request := make([]byte, 1024)
		moved, fine := []byte("HTTP/1.1 301 Moved\r\nLocation: /new\r\n\r\n"), []byte("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
		for {
			connection, _, errno := unix.Syscall6(unix.SYS_ACCEPT4, uintptr(listener), 0, 0, 0, 0, 0)
			if errno != 0 {
				return
			}
			if n, _ := unix.Read(int(connection), request); n > 0 && bytes.Contains(request[:n], []byte("/old")) {
				_, _ = unix.Write(int(connection), moved)
			} else if n > 0 {
				_, _ = unix.Write(int(connection), fine)
			}
			_ = unix.Close(int(connection))
		}
	}()
	address, _ := unix.Getsockname(listener)
	return address.(*unix.SockaddrInet4).Port
}

func TestHealthyRoundAllocatesNothing(t *testing.T) {
	for _, name := range []string{"containerd, v2, privileged", "no cgroup mount"} {
		for _, minAge := range []time.Duration{0, time.Second} {
			server := fmt.Sprint("localhost:", answerForEver(t))
			options := Defaults()
			options.URLs, options.Addresses, options.HTTPTimeout, options.MinAge = []string{server + "/old"}, []string{server}, time.Minute, minAge
			m := layouts[name].files().monitor(t, options, 1000)
			var err error
			round := func() {
				err = m.Check()
				m.verdict = m.site.answer([]byte("/metrics"), m.verdict[:0]).Body
			}
			if allocations := testing.AllocsPerRun(20, round); allocations != 0 || err != nil || m.checker.found.answers[0].Redirect == "" {
				t.Errorf("%s, --min-age %v: %v allocations; %v", name, minAge, allocations, m.checker.report())
			}
		}
	}
}

func TestMinAgeLeavesTheYoungOutOfTheVerdictAndInTheMetrics(t *testing.T) {
	f := layout{own: v2("/"), neighbour: v2("/../other"), mountinfo: v2Mount, cgroups: map[string]string{"": "96 100"}}.files()
	for _, p := range []procfs.Process{live(40, 1, "helm", 80), live(41, 1, "a\"b\\\n\xff", 9), zombie(42, 41)} {
		p.Started = sys.TicksAgo(-time.Hour)
		f.add(p, v2("/"))
	}
	options := Defaults()
	options.MinAge, options.MaxZombies = time.Second, 2
	m := f.monitor(t, options, Off)
	if err := m.Check(); err != nil || !strings.HasPrefix(string(m.verdict), "healthy: 2 zombies, 6 of 100 tasks in use (6%); not counting 90 tasks under --min-age") {
		t.Errorf("%v: %s", err, m.verdict)
	}
	const want = `initbox_build_info{version="v1"} 1
initbox_check_interval_seconds 0
initbox_healthy 1
initbox_tasks 96
initbox_zombies 3
initbox_zombies_by_parent{parent="server"} 2
initbox_zombies_by_parent{parent="a\"b\\\\n\\xff"} 1
initbox_pid_usage{source="cgroup"} 96
initbox_pid_limit{source="cgroup"} 100
initbox_orphans 1
initbox_orphans_reaped_total 7
initbox_orphans_ended_total 2
`
	if got := series(m.site.metrics); got != want {
		t.Errorf("got:\n%s", got)
	}
	m.checker.MaxZombies = 1
	if err := m.Check(); m.site.healthy || !strings.HasPrefix(fmt.Sprint(err), "2 zombies (limit 1), not counting 1 younger than 1s: 2 git under PID 1 server") {
		t.Error(err)
	}
}

// series returns a page without its comments and its time.
func series(page []byte) (lines string) {
	for line := range strings.Lines(string(page)) {
		if line[0] != '#' && !strings.HasPrefix(line, timestampMetric.name) {
			lines += line
		}
	}
	return lines
}
