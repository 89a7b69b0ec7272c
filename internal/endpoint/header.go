package endpoint

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"unicode"
)

const hostCharacters = "abcdefghijklmnopqrstuvwxyz0123456789.-_:[]"

// ParseHeader checks the form of "NAME: VALUE". Its error holds no part of the value.
func ParseHeader(line string) (name, value string, err error) {
	name, value, found := strings.Cut(line, ":")
	name, value = http.CanonicalHeaderKey(strings.TrimSpace(name)), strings.TrimSpace(value)
	switch {
	case !found || !IsHeaderName(name):
		err = errors.New("not a header; use NAME: VALUE, as in 'Host: app.example.com'")
	case value == "":
		err = errors.New("the header has no value; give one, or leave the header out")
	case strings.ContainsFunc(value, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }):
		err = errors.New("a header's value cannot hold a line end or another control character; remove it")
	case slices.Contains([]string{"Content-Length", "Transfer-Encoding", "Trailer"}, name):
		err = errors.New("a GET has no body for this header to describe; leave the header out")
	case name == "Host" && strings.Trim(strings.ToLower(value), hostCharacters) != "":
		err = errors.New("give only a host in ASCII, with or without a port, as in 'Host: app.example.com'")
	}
	return name, value, err
}

// IsHeaderName reports whether s is a token, as RFC 9110 defines it. It refuses an apostrophe, which
// is far more likely a quote that no shell has removed.
func IsHeaderName(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"'(),/:;<=>?@[\]{}`, r) })
}
