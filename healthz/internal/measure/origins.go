package measure

import (
	"golang.org/x/sys/unix"

	"initbox/internal/origin"
	"initbox/internal/procfs"
	"initbox/internal/text"
)

// origins reads the origin of each process once.
type origins struct {
	reader *origin.Reader
	known  map[int]string
	// failures say why the origins of processes that still run could not be read.
	failures map[int]error
}

func newOrigins(reader *origin.Reader) *origins {
	return &origins{reader, map[int]string{}, map[int]error{}}
}

func (o *origins) of(p *procfs.Process) string {
	value, known := o.known[p.PID]
	if known || o.reader == nil {
		return value
	}
	value, err := o.reader.Of(p.PID)
	if err != nil && err != unix.ENOENT && err != unix.ESRCH {
		o.failures[p.PID] = err
	}
	o.known[p.PID] = value
	return value
}

// failureAmong returns why the origin of one of the processes could not be read, or nil.
func (o *origins) failureAmong(processes []*procfs.Process) error {
	for _, p := range processes {
		if err := o.failures[p.PID]; err != nil {
			return err
		}
	}
	return nil
}

func (o *origins) name(p *procfs.Process) Named {
	return Named{p.PID, text.Printable(p.Name), o.of(p)}
}
