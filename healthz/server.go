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

// server holds the pages of the last check. A request only reads them, so it never waits for a check.
type server struct {
	mutex   sync.Mutex
	healthy bool
	verdict string
	metrics []byte
	// checking tells how far the running check has got. It is nil between checks.
	checking func() progress
}

// open listens on address, and serves until stop is called. In an init it also keeps the process small.
func (s *server) open(address string, inInit bool) (stop func(), err error) {
	parsed, err := httpd.ParseAddress(address)
	if err != nil {
		return nil, err
	}
	listener, err := httpd.Listen(parsed)
	if err != nil {
		return nil, err
	}
	listener.StaysSmall = inInit
	go listener.Serve(s.answer)
	return listener.Close, nil
}

// beginCheck records that a check is running, so that /healthz fails if publish does not follow in time.
func (s *server) beginCheck(checking func() progress) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.checking = checking
}

// publish ends a check, and replaces the pages. If metrics is nil, the last metrics stay.
func (s *server) publish(healthy bool, verdict string, metrics []byte) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.checking = nil
	s.healthy, s.verdict = healthy, verdict
	if metrics != nil {
		s.metrics = metrics
	}
}

func (s *server) answer(path string) httpd.Reply {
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

func (s *server) health() httpd.Reply {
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
