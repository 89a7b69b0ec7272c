// Package server serves the outcome of the last check on /healthz and /metrics, in a way that is safe inside PID 1.
package server

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// Server holds the pages of the last check. A request only reads them, so it never waits for a check.
type Server struct {
	mutex   sync.Mutex
	healthy bool
	verdict string
	metrics []byte
	// stuck is what BeginCheck was given. It is nil between checks.
	stuck func() string
}

// Open listens on address, and serves until stop is called. In an init it also keeps the process small.
func (s *Server) Open(address string, inInit bool) (stop func(), err error) {
	address, err = ParseAddress(address)
	if err != nil {
		return nil, err
	}
	l, err := listen(address)
	if err != nil {
		if errno, ok := errors.AsType[syscall.Errno](err); ok {
			err = errno // Package net would repeat the address.
		}
		return nil, fmt.Errorf("cannot listen on %s: %w", address, err)
	}
	l.staysSmall = inInit
	web := newHTTPServer(s)
	go func() { _ = web.Serve(l) }() // It returns only when it is closed.
	return func() { _, _ = web.Close(), l.Close() }, nil
}

func newHTTPServer(pages http.Handler) *http.Server {
	const patience = 10 * time.Second // Prometheus waits this long for a scrape by default.
	web := &http.Server{
		Handler: pages, ReadTimeout: patience, WriteTimeout: patience,
		ErrorLog:                     log.New(io.Discard, "", 0), // A client must not be able to fill the container's log.
		DisableGeneralOptionsHandler: true,                       // It would get round the limit in ServeHTTP.
		Protocols:                    new(http.Protocols),
	}
	web.Protocols.SetHTTP1(true)
	web.SetKeepAlivesEnabled(false)
	return web
}

// BeginCheck records that a check is running. While stuck returns a verdict, /healthz fails with that one.
// stuck must not block, since a full listener waits for the answers that are under way.
func (s *Server) BeginCheck(stuck func() (verdict string)) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.stuck = stuck
}

// Publish ends a check, and replaces the pages. If metrics is nil, the last metrics stay.
func (s *Server) Publish(healthy bool, verdict string, metrics []byte) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.stuck = nil
	s.healthy, s.verdict = healthy, verdict
	if metrics != nil {
		s.metrics = metrics
	}
}

// ServeHTTP does without a ServeMux, whose patterns a GODEBUG that is meant for the workload can turn off.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.ContentLength > requestLimit: // After an answer, net/http would keep this goroutine too.
		panic(http.ErrAbortHandler)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "initbox answers GET and HEAD", http.StatusMethodNotAllowed)
	case r.URL.Path == "/healthz":
		status, verdict := s.health()
		http.Error(w, verdict, status) // It suits any status, and keeps a browser from taking a process's name for HTML.
	case r.URL.Path == "/metrics":
		page := s.lastMetrics()
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		w.Header().Set("Content-Length", strconv.Itoa(len(page)))
		_, _ = w.Write(page) // If the client has gone, there is nobody to tell.
	default:
		http.Error(w, "initbox serves /healthz and /metrics", http.StatusNotFound)
	}
}

func (s *Server) health() (status int, verdict string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.stuck != nil {
		verdict = s.stuck()
	}
	switch {
	case verdict != "":
		return http.StatusServiceUnavailable, verdict
	case s.healthy:
		return http.StatusOK, s.verdict
	}
	return http.StatusServiceUnavailable, s.verdict
}

func (s *Server) lastMetrics() []byte {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.metrics
}
