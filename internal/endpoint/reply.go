package endpoint

import (
	"bytes"
	"errors"
	"math"
	"strconv"
)

const (
	// bodyLimit is how much of a body kubelet reads, and framingLimit how much else.
	bodyLimit, framingLimit = 10 << 10, 10 << 20
	// lineLimit is how much of one line we keep.
	lineLimit = 8 << 10
)

var (
	errNotHTTP  = errors.New("the answer is not HTTP")
	errNoAnswer = errors.New("the connection was closed without an answer")
	errCut      = errors.New("the connection was closed in the middle of the answer")
)

// part is what a reply is expected to go on with.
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
	next           part
	status         int
	line, location []byte
	chunked        bool
	// owed is what is missing of the body, or of the present chunk.
	owed          int
	body, framing int
}

func (r *reply) reset() { *r = reply{line: r.line[:0], location: r.location[:0]} }

// whole reports whether all has come that is to be read.
func (r *reply) whole() bool { return r.next == nothing }

func (r *reply) redirects() bool {
	moved := r.status >= 301 && r.status <= 303 || r.status == 307 || r.status == 308
	return moved && r.next > header && len(r.location) > 0
}

// end says what it means that the server has closed the connection.
func (r *reply) end() error {
	switch {
	case r.next == content && r.owed == untilClosed:
		return nil
	case r.framing == 0:
		return errNoAnswer
	case r.status == 0:
		return errNotHTTP
	}
	return errCut
}

func (r *reply) take(data []byte) error {
	for len(data) > 0 && !r.whole() {
		if r.next == content {
			data = data[r.takeContent(len(data)):]
			continue
		}
		piece, rest, ended := bytes.Cut(data, []byte{'\n'})
		r.line = append(r.line, piece[:min(len(piece), lineLimit-len(r.line))]...)
		if r.framing += len(data) - len(rest); r.framing > framingLimit || ended && !r.takeLine(bytes.TrimSpace(r.line)) {
			return errNotHTTP
		}
		if data = rest; ended {
			r.line = r.line[:0]
		}
	}
	return nil
}

func (r *reply) takeContent(available int) (taken int) {
	taken = min(available, r.owed)
	if r.body += taken; r.owed != untilClosed {
		r.owed -= taken
	}
	if r.body >= bodyLimit || r.owed == 0 && !r.chunked {
		r.next = nothing
	} else if r.owed == 0 {
		r.next = chunkEnd
	}
	return taken
}

func (r *reply) takeLine(line []byte) (valid bool) {
	switch empty := len(line) == 0; {
	case r.next == statusLine:
		return r.takeStatus(line)
	case r.next == header && !empty:
		return r.takeHeader(line)
	case r.next == header:
		r.next = r.afterHeaders()
	case r.next == chunkSize:
		size, _, _ := bytes.Cut(line, []byte{';'})
		r.owed, valid = number(size, 16)
		if r.next = content; r.owed == 0 {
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

func (r *reply) takeStatus(line []byte) (valid bool) {
	version, rest, _ := bytes.Cut(line, []byte{' '})
	code, _, _ := bytes.Cut(bytes.TrimSpace(rest), []byte{' '})
	r.status, valid = number(code, 10)
	r.next, r.owed, r.chunked, r.location = header, untilClosed, false, r.location[:0]
	return valid && bytes.HasPrefix(version, []byte("HTTP/")) && len(code) == 3 && r.status >= 100
}

func (r *reply) takeHeader(line []byte) (valid bool) {
	name, value, _ := bytes.Cut(line, []byte{':'})
	switch value = bytes.TrimSpace(value); {
	case bytes.EqualFold(name, []byte("Content-Length")):
		r.owed, valid = number(value, 10)
		return valid
	case bytes.EqualFold(name, []byte("Transfer-Encoding")):
		r.chunked = bytes.EqualFold(value, []byte("chunked"))
	case bytes.EqualFold(name, []byte("Location")) && len(r.location) == 0:
		r.location = append(r.location, value...)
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
	case r.owed == 0:
		return nothing
	}
	return content
}

func number(digits []byte, base int) (int, bool) {
	n, err := strconv.ParseUint(string(bytes.TrimSpace(digits)), base, 62)
	return int(n), err == nil
}
