package lab

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

// Server is a local HTTP server that answers everything with one status.
type Server struct {
	URL              string
	status, requests atomic.Int64
}

// Hang is the status of a Server that accepts a request and never answers.
const Hang = 0

// NewServer starts a Server, which ends with the test.
func NewServer(t testing.TB, status int) *Server {
	s := &Server{}
	s.Answer(status)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status := int(s.status.Load())
		s.requests.Add(1)
		if status == Hang {
			<-r.Context().Done()
			return
		}
		w.WriteHeader(status)
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL
	return s
}

// Answer changes the status.
func (s *Server) Answer(status int) { s.status.Store(int64(status)) }

// Requests returns how many have arrived.
func (s *Server) Requests() int { return int(s.requests.Load()) }
