package httpd

import "bytes"

const (
	longestLine    = 256
	longestRequest = 16 << 10
)

// request reads the head of a request as its bytes come. It keeps the first line, and only counts
// the headers, since none of them changes an answer.
type request struct {
	line     [longestLine]byte
	length   int
	size     int
	lineDone bool
	// blank is whether the header line that is being read is empty so far.
	blank bool
}

// feed returns 0 while the head is incomplete, then StatusOK or the status that refuses it.
func (r *request) feed(data []byte) Status {
	for _, b := range data {
		if r.size++; r.size > longestRequest {
			return statusHeadTooLarge
		}
		switch {
		case b == '\r':
		case r.lineDone && r.blank && b == '\n':
			return StatusOK
		case r.lineDone:
			r.blank = b == '\n'
		case b == '\n' && r.length == 0: // RFC 9112 lets empty lines come first.
		case b == '\n':
			r.lineDone, r.blank = true, true
			if status := r.judgeLine(); status != StatusOK {
				return status
			}
		case b < ' ' || b > '~':
			return statusBadRequest
		case r.length == len(r.line):
			return statusLineTooLong
		default:
			r.line[r.length] = b
			r.length++
		}
	}
	return 0
}

func (r *request) judgeLine() Status {
	method, _, version := r.fields()
	switch {
	case string(version) != "HTTP/1.1" && string(version) != "HTTP/1.0":
		return statusBadRequest
	case string(method) != "GET" && string(method) != "HEAD":
		return statusBadMethod
	case !bytes.HasPrefix(r.path(), []byte("/")):
		return statusBadRequest
	}
	return StatusOK
}

func (r *request) fields() (method, target, version []byte) {
	method, rest, _ := bytes.Cut(r.line[:r.length], []byte(" "))
	target, version, _ = bytes.Cut(rest, []byte(" "))
	return method, target, version
}

// path returns the target without its query, and without the host that a proxy leaves in front.
func (r *request) path() []byte {
	_, target, _ := r.fields()
	target, _, _ = bytes.Cut(target, []byte("?"))
	if rest, absolute := bytes.CutPrefix(target, []byte("http://")); absolute {
		return rest[max(0, bytes.IndexByte(rest, '/')):]
	}
	return target
}

func (r *request) wantsBody() bool { return !bytes.HasPrefix(r.line[:r.length], []byte("HEAD ")) }
