package healthz

import (
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"initbox/healthz/internal/httpd"
)

func TestStuckCheckOverridesTheLastVerdict(t *testing.T) {
	const passes = "healthy: as before"
	for name, c := range map[string]struct {
		progress
		want string
	}{
		"just begun":         {progress{}, passes},
		"slow":               {progress{running: stuckAfter - 1}, passes},
		"stuck":              {progress{running: stuckAfter}, "unhealthy: a check has been stuck for 30s while reading /proc"},
		"within its limit":   {progress{running: time.Hour, timeLimit: time.Hour}, passes},
		"a little beyond it": {progress{running: time.Hour + stuckAfter - 1, timeLimit: time.Hour}, passes},
		"the longest limit":  {progress{running: time.Hour, timeLimit: math.MaxInt64}, passes},
		"stuck on a socket":  {progress{31 * time.Second, time.Second, "/run/a\n"}, `unhealthy: a check has been stuck for 31s while asking /run/a\n; `},
	} {
		var s server
		s.publish(true, passes, nil)
		s.beginCheck(func() progress { return c.progress })
		reply := s.answer("/healthz")
		if !strings.HasPrefix(string(reply.Body), c.want) || (reply.Status == httpd.StatusOK) != (c.want == passes) {
			t.Errorf("%s: status %d, %s", name, reply.Status, reply.Body)
		}
		s.publish(true, passes, nil)
		if reply := s.answer("/healthz"); reply.Status != httpd.StatusOK {
			t.Errorf("%s, when the check has ended: %s", name, reply.Body)
		}
	}
}

func TestExporterKnowsOfALookThatHasNotEnded(t *testing.T) {
	root := layouts["Docker, v2"].files().write(t)
	if err := unix.Mkfifo(root+"/proc/loadavg", 0o600); err != nil {
		t.Fatal(err)
	}
	look, err := Inspector{Root: root}.open()
	if err != nil {
		t.Fatal(err)
	}
	e := exporter{look: look}
	ended := make(chan error)
	go func() {
		_, err := e.refresh()
		ended <- err
	}()
	writer, err := os.OpenFile(root+"/proc/loadavg", os.O_WRONLY, 0) // This returns when the exporter has opened it.
	if err != nil {
		t.Fatal(err)
	}
	e.server.mutex.Lock()
	if e.server.checking == nil || e.server.checking().running <= 0 {
		t.Error("the server does not know of the look")
	}
	e.server.mutex.Unlock()
	_ = writer.Close()
	if err := <-ended; err != nil || e.server.checking != nil {
		t.Errorf("the look is not over: %v", err)
	}
}
