package endpoint

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"strconv"
	"strings"
)

const (
	// bodyLimit is how much of a body kubelet reads, and framingLimit how much of the headers and chunk sizes.
	bodyLimit, framingLimit = 10 << 10, 10 << 20
	// lineLimit is how much of one line we keep.
	lineLimit = 8 << 10
)

var (
	errNotHTTP  = errors.New("the answer is not HTTP")
	errNoAnswer = errors.New("the connection was closed without an answer")
	errCut      = errors.New("the connection was closed in the middle of the answer")
)

// part is the part of a reply that is expected next.
type part int

const (
	statusLine part = iota
	header
	content
	chunkSize
	chunkEnd
	trailer
	nothing
)

// untilClosed is the length of a body that states none.
const untilClosed = math.MaxInt

// reply reads an HTTP answer in pieces of any size, and keeps only what decides the outcome.
type reply struct {
	next     part
	status   int
	location string
	// line is the start of a line whose end has not come yet.
	line    []byte
	chunked bool
	// remaining is how many bytes of the body, or of the present chunk, are still to come.
	remaining int
	// body counts the bytes of content so far, and framing all other bytes.
	body, framing int
}

// whole reports whether the reply has ended, or as much of it has come as kubelet would read.
func (r *reply) whole() bool { return r.next == nothing }

func (r *reply) redirects() bool {
	switch r.status {
	case 301, 302, 303, 307, 308:
		return r.next > header && r.location != ""
	}
	return false
}

// end is called when the server has closed the connection. It returns nil if closing was the way to end the body.
func (r *reply) end() error {
	switch {
	case r.next == content && r.remaining == untilClosed:
		return nil
	case r.framing == 0:
		return errNoAnswer
	case r.status == 0:
		return errNotHTTP
	}
	return errCut
}

// take reads the next bytes of the reply.
func (r *reply) take(data []byte) error {
	for len(data) > 0 && !r.whole() {
		if r.next == content {
			data = data[r.takeContent(len(data)):]
			continue
		}
		piece, rest, ended := bytes.Cut(data, []byte{'\n'})
		r.line = append(r.line, piece[:min(len(piece), lineLimit-len(r.line))]...)
		r.framing += len(data) - len(rest)
		if r.framing > framingLimit {
			return errNotHTTP
		}
		if ended {
			if valid := r.takeLine(strings.TrimSpace(string(r.line))); !valid {
				return errNotHTTP
			}
			r.line = nil
		}
		data = rest
	}
	return nil
}

func (r *reply) takeContent(available int) (taken int) {
	taken = min(available, r.remaining)
	r.body += taken
	if r.remaining != untilClosed {
		r.remaining -= taken
	}
	if r.body >= bodyLimit || (r.remaining == 0 && !r.chunked) {
		r.next = nothing
	} else if r.remaining == 0 {
		r.next = chunkEnd
	}
	return taken
}

func (r *reply) takeLine(line string) (valid bool) {
	empty := line == ""
	switch {
	case r.next == statusLine:
		return r.takeStatus(line)
	case r.next == header && !empty:
		return r.takeHeader(line)
	case r.next == header:
		r.next = r.afterHeaders()
	case r.next == chunkSize:
		size, _, _ := strings.Cut(line, ";")
		r.remaining, valid = number(size, 16)
		r.next = content
		if r.remaining == 0 {
			r.next = trailer
		}
		return valid
	case r.next == chunkEnd:
		r.next = chunkSize
		return empty
	case empty:
		r.next = nothing
	}
	return true
}

func (r *reply) takeStatus(line string) (valid bool) {
	version, rest, _ := strings.Cut(line, " ")
	code, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	r.status, valid = number(code, 10)
	r.next = header
	r.remaining, r.chunked, r.location = untilClosed, false, "" // The headers of an interim answer are forgotten.
	return valid && strings.HasPrefix(version, "HTTP/") && len(code) == 3 && r.status >= 100
}

func (r *reply) takeHeader(line string) (valid bool) {
	name, value, _ := strings.Cut(line, ":")
	value = strings.TrimSpace(value)
	switch strings.ToLower(name) {
	case "content-length":
		r.remaining, valid = number(value, 10)
		return valid
	case "transfer-encoding":
		r.chunked = strings.EqualFold(value, "chunked")
	case "location":
		r.location = cmp.Or(r.location, value)
	}
	return true
}

func (r *reply) afterHeaders() part {
	const switchingProtocols, noContent, notModified = 101, 204, 304
	switch {
	case r.status == switchingProtocols, r.status == noContent, r.status == notModified:
		return nothing
	case r.status < 200: // An interim answer, such as 103 Early Hints.
		r.status = 0
		return statusLine
	case r.chunked:
		return chunkSize
	case r.remaining == 0:
		return nothing
	}
	return content
}

func number(digits string, base int) (int, bool) {
	n, err := strconv.ParseUint(strings.TrimSpace(digits), base, 62)
	return int(n), err == nil
}
