package log

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"initbox/internal/text"
	"initbox/internal/threads"
)

// DefaultTermination is where kubelet mounts the termination log. It is never created.
const DefaultTermination = "/dev/termination-log"

// capacity is the size of a termination log. Of a longer message kubelet would keep the end, and the
// start matters most, so we cut the message ourselves.
const capacity = 4096

// WriteTermination leaves the reason for a container's end where Kubernetes shows it. An empty
// path is no log.
func WriteTermination(path, message string) {
	if path == "" {
		return
	}
	// The file may be on a hung mount, which must not keep the container from ending.
	_, err := threads.Do(threads.NewWorker(), func() (int, error) { return overwrite(path, message) })
	outsideKubernetes := path == DefaultTermination && errors.Is(err, fs.ErrNotExist)
	if err != nil && !outsideKubernetes {
		Warnf("cannot write the termination log %s: %v", path, text.Cause(err))
	}
}

func overwrite(path, message string) (written int, err error) {
	flags := os.O_WRONLY | os.O_TRUNC | syscall.O_NONBLOCK | syscall.O_NOCTTY
	if path != DefaultTermination {
		flags |= os.O_CREATE
	}
	file, err := os.OpenFile(path, flags, 0o644)
	if err != nil {
		return 0, err
	}
	written, err = file.WriteString(text.Truncate("initbox: "+text.Printable(message), capacity-1) + "\n")
	return written, errors.Join(err, file.Close())
}
