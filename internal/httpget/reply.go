package httpget

import (
	"bytes"
	"errors"
	"strconv"
)

// replyLimit is how much may come before the final status is known.
const replyLimit = 16 << 10

var errNotHTTP = errors.New("the answer is not HTTP")

// parseStatus returns the final status of a reply, or 0 if more must be read first.
func parseStatus(reply []byte) (int, error) {
	skipping := false // The headers of an interim reply, such as 103 Early Hints.
	for line := range bytes.Lines(reply[:min(len(reply), replyLimit)]) {
		if line[len(line)-1] != '\n' {
			break
		}
		if skipping {
			skipping = len(bytes.TrimSpace(line)) > 0
			continue
		}
		version, rest, _ := bytes.Cut(line, []byte{' '})
		code, _, _ := bytes.Cut(bytes.TrimSpace(rest), []byte{' '})
		if !bytes.HasPrefix(version, []byte("HTTP/")) || len(code) != 3 {
			return 0, errNotHTTP
		}
		status, err := strconv.Atoi(string(code))
		if err != nil || status < 100 {
			return 0, errNotHTTP
		}
		const switchingProtocols = 101
		if skipping = status < 200 && status != switchingProtocols; !skipping {
			return status, nil
		}
	}
	if len(reply) >= replyLimit {
		return 0, errNotHTTP
	}
	return 0, nil
}
