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
		fields := bytes.Fields(line)
		if skipping {
			skipping = len(fields) > 0
			continue
		}
		if len(fields) < 2 || !bytes.HasPrefix(line, []byte("HTTP/")) || len(fields[1]) != 3 {
			return 0, errNotHTTP
		}
		status, err := strconv.Atoi(string(fields[1]))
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
