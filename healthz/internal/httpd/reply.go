package httpd

import (
	"cmp"
	"fmt"
)

// Status is an HTTP status code.
type Status int

// The statuses that a Handler may give.
const (
	StatusOK          Status = 200
	StatusNotFound    Status = 404
	StatusUnavailable Status = 503
)

const (
	statusBadRequest   Status = 400
	statusBadMethod    Status = 405
	statusLineTooLong  Status = 414
	statusHeadTooLarge Status = 431
)

func (s Status) reason() string {
	switch s {
	case StatusOK:
		return "OK"
	case statusBadRequest:
		return "Bad Request"
	case StatusNotFound:
		return "Not Found"
	case statusBadMethod:
		return "Method Not Allowed"
	case statusLineTooLong:
		return "URI Too Long"
	case statusHeadTooLarge:
		return "Request Header Fields Too Large"
	case StatusUnavailable:
		return "Service Unavailable"
	}
	return ""
}

// Reply is a Handler's answer.
type Reply struct {
	Status Status
	// ContentType is plain UTF-8 text unless set.
	ContentType string
	// Body is sent without a copy, so it must never change. Slow clients of one page then share it.
	Body []byte
}

// Handler answers a GET or HEAD of path. It runs on the Server's goroutine: it may take a lock that
// is held briefly, but makes no system call.
type Handler func(path string) Reply

func refusal(status Status) Reply {
	return Reply{Status: status, Body: []byte(status.reason() + "\n")}
}

// head returns all of the message that comes before the body.
func (r Reply) head() []byte {
	head := fmt.Sprintf("HTTP/1.1 %d %s\r\nContent-Type: %s\r\nContent-Length: %d\r\n",
		r.Status, r.Status.reason(), cmp.Or(r.ContentType, "text/plain; charset=utf-8"), len(r.Body))
	if r.Status == statusBadMethod {
		head += "Allow: GET, HEAD\r\n"
	}
	// A process name in a body must not make a browser take it for HTML.
	return []byte(head + "X-Content-Type-Options: nosniff\r\nConnection: close\r\n\r\n")
}
