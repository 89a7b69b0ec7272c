package httpd

import (
	"cmp"
	"slices"
	"strconv"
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
	// Body is the Handler's buffer with the body appended. The Server keeps it, and writes to it.
	Body []byte
}

// Handler answers a GET or HEAD of path by appending to buffer, which is empty. It keeps neither. It
// runs on the Server's goroutine: it may take a lock that is held briefly, but makes no system call.
type Handler func(path, buffer []byte) Reply

func refusal(status Status, buffer []byte) Reply {
	return Reply{Status: status, Body: append(append(buffer, status.reason()...), '\n')}
}

// encode turns the body's memory into the whole message.
func (r Reply) encode(withBody bool) []byte {
	head := append(make([]byte, 0, 256), "HTTP/1.1 "...)
	head = append(strconv.AppendInt(head, int64(r.Status), 10), ' ')
	head = append(head, r.Status.reason()...)
	head = append(head, "\r\nContent-Type: "...)
	head = append(head, cmp.Or(r.ContentType, "text/plain; charset=utf-8")...)
	head = append(head, "\r\nContent-Length: "...)
	head = strconv.AppendInt(head, int64(len(r.Body)), 10)
	if r.Status == statusBadMethod {
		head = append(head, "\r\nAllow: GET, HEAD"...)
	}
	// A process name in a body must not make a browser take it for HTML.
	head = append(head, "\r\nX-Content-Type-Options: nosniff\r\nConnection: close\r\n\r\n"...)
	if !withBody {
		return append(r.Body[:0], head...)
	}
	return slices.Insert(r.Body, 0, head...)
}
