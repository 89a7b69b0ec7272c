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

// site holds the pages of the last check. A request only copies them, so it never waits for a check.
type site struct {
	mutex            sync.Mutex
	healthy          bool
	verdict, metrics []byte
}

// open listens on address, and serves from then on.
func (s *site) open(address string) error {
	parsed, err := httpd.ParseAddress(address)
	if err != nil {
		return err
	}
	server, err := httpd.Listen(parsed)
	if err == nil {
		go server.Serve(s.answer)
	}
	return err
}

func (s *site) publish(healthy bool, verdict, metrics []byte) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.healthy, s.verdict, s.metrics = healthy, append(append(s.verdict[:0], verdict...), '\n'), append(s.metrics[:0], metrics...)
}

func (s *site) answer(path, buffer []byte) httpd.Reply {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch {
	case string(path) == "/metrics":
		return httpd.Reply{Status: httpd.StatusOK, ContentType: "text/plain; version=0.0.4; charset=utf-8", Body: append(buffer, s.metrics...)}
	case string(path) != "/healthz":
		return httpd.Reply{Status: httpd.StatusNotFound, Body: append(buffer, "initbox serves /healthz and /metrics\n"...)}
	case s.healthy:
		return httpd.Reply{Status: httpd.StatusOK, Body: append(buffer, s.verdict...)}
	}
	return httpd.Reply{Status: httpd.StatusUnavailable, Body: append(buffer, s.verdict...)}
}
