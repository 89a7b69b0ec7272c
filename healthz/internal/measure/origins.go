package measure

import (
	"cmp"

	"golang.org/x/sys/unix"

	"initbox/internal/origin"
	"initbox/internal/procfs"
	"initbox/internal/text"
)

// origins reads the origin of each process once.
type origins struct {
	reader *origin.Reader
	known  map[int]string
	// err is the first reason why the origin of a process that still runs could not be read.
	err error
}

func (o *origins) of(p *procfs.Process) string {
	value, known := o.known[p.PID]
	if known || o.reader == nil {
		return value
	}
	value, err := o.reader.Of(p.PID)
	if err != unix.ENOENT && err != unix.ESRCH {
		o.err = cmp.Or(o.err, err)
	}
	if o.known == nil {
		o.known = map[int]string{}
	}
	o.known[p.PID] = value
	return value
}

func (o *origins) name(p *procfs.Process) Named {
	return Named{p.PID, text.Printable(p.Name), o.of(p)}
}
