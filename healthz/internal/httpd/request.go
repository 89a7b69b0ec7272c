package httpd

import "strings"

const (
	longestLine    = 256
	longestRequest = 16 << 10
)

// request reads the head of a request as its bytes come. It keeps the first line, and only counts
// the headers, since none of them changes an answer.
type request struct {
	line     []byte
	size     int
	lineDone bool
	// blank is whether the header line that is being read is empty so far.
	blank bool
}

// feed returns 0 while the head is incomplete, then StatusOK or the status that refuses it.
func (r *request) feed(data []byte) Status {
	for _, b := range data {
		r.size++
		if r.size > longestRequest {
			return statusHeadTooLarge
		}
		switch {
		case b == '\r':
		case r.lineDone && r.blank && b == '\n':
			return StatusOK
		case r.lineDone:
			r.blank = b == '\n'
		case b == '\n' && len(r.line) == 0: // RFC 9112 lets empty lines come first.
		case b == '\n':
			r.lineDone, r.blank = true, true
			if status := r.judgeLine(); status != StatusOK {
				return status
			}
		case b < ' ' || b > '~':
			return statusBadRequest
		case len(r.line) == longestLine:
			return statusLineTooLong
		default:
			r.line = append(r.line, b)
		}
	}
	return 0
}

func (r *request) judgeLine() Status {
	method, _, version := r.fields()
	switch {
	case version != "HTTP/1.1" && version != "HTTP/1.0":
		return statusBadRequest
	case method != "GET" && method != "HEAD":
		return statusBadMethod
	case !strings.HasPrefix(r.path(), "/"):
		return statusBadRequest
	}
	return StatusOK
}

func (r *request) fields() (method, target, version string) {
	method, rest, _ := strings.Cut(string(r.line), " ")
	target, version, _ = strings.Cut(rest, " ")
	return method, target, version
}

// path returns the target without its query, and without the host that a proxy leaves in front.
func (r *request) path() string {
	_, target, _ := r.fields()
	target, _, _ = strings.Cut(target, "?")
	if rest, absolute := strings.CutPrefix(target, "http://"); absolute {
		return rest[max(0, strings.IndexByte(rest, '/')):]
	}
	return target
}

func (r *request) wantsBody() bool { return !strings.HasPrefix(string(r.line), "HEAD ") }
