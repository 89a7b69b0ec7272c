package healthz

import (
	"sync"

	"initbox/healthz/internal/httpd"
)

// CheckListenAddress says what is wrong with an address to listen on, such as :9100.
func CheckListenAddress(address string) error {
	_, err := httpd.ParseAddress(address)
	return err
}

// site holds the pages of the last check. A request only takes them, so it never waits for a check.
type site struct {
	mutex   sync.Mutex
	healthy bool
	verdict string
	metrics []byte
	// checking tells how far the next check has got. It is nil between checks.
	checking func() progress
}

// open listens on address, and serves until stop is called. In an init it also keeps the heap small.
func (s *site) open(address string, inInit bool) (stop func(), err error) {
	parsed, err := httpd.ParseAddress(address)
	if err != nil {
		return nil, err
	}
	listener, err := httpd.Listen(parsed)
	if err != nil {
		return nil, err
	}
	listener.LimitGarbage = inInit
	go listener.Serve(s.answer)
	return listener.Close, nil
}

// beginCheck lets /healthz fail if no publish follows in time.
func (s *site) beginCheck(checking func() progress) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.checking = checking
}

// publish ends a check, and replaces the pages. Without metrics, the last ones stay.
func (s *site) publish(healthy bool, verdict string, metrics []byte) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.healthy, s.verdict, s.checking = healthy, verdict, nil
	if metrics != nil {
		s.metrics = metrics
	}
}

func (s *site) answer(path string) httpd.Reply {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch path {
	case "/healthz":
		return s.health()
	case "/metrics":
		return httpd.Reply{Status: httpd.StatusOK, ContentType: "text/plain; version=0.0.4; charset=utf-8", Body: s.metrics}
	}
	return textReply(httpd.StatusNotFound, "initbox serves /healthz and /metrics")
}

func (s *site) health() httpd.Reply {
	if s.checking != nil {
		if reason := s.checking().stuck(); reason != "" {
			return textReply(httpd.StatusUnavailable, unhealthy+reason)
		}
	}
	if !s.healthy {
		return textReply(httpd.StatusUnavailable, s.verdict)
	}
	return textReply(httpd.StatusOK, s.verdict)
}

func textReply(status httpd.Status, lines string) httpd.Reply {
	return httpd.Reply{Status: status, Body: []byte(lines + "\n")}
}
