package healthz

import (
	"slices"
	"strings"

	"initbox/healthz/internal/judge"
	"initbox/internal/log"
	"initbox/internal/text"
)

// logbook keeps a watchdog from filling the log with trouble that lasts.
type logbook struct {
	// Each kind of warning has its own intervals, so that an old one does not delay a new one.
	kinds [judge.Checks]struct {
		// warned counts the checks with this warning, and calm those since the last of them.
		warned, calm int
	}
	// noted are the notes that have been logged.
	noted []string
}

// warn takes the warnings of each check, and logs them at growing intervals.
func (l *logbook) warn(lines map[judge.Check][]string) {
	for check := range judge.Checks {
		kind := &l.kinds[check]
		if len(lines[check]) == 0 {
			// Trouble that comes and goes must not start the intervals afresh each time.
			kind.calm++
			if kind.calm > kind.warned {
				kind.warned = 0
			}
			continue
		}
		kind.warned++
		kind.calm = 0
		if text.WorthRepeating(kind.warned) {
			log.Warnf("watchdog: %s", strings.Join(lines[check], " | "))
		}
	}
}

// note tells once of each thing that checks cannot see, since that seldom changes.
func (l *logbook) note(notes []string) {
	for _, line := range notes {
		if !slices.Contains(l.noted, line) {
			l.noted = append(l.noted, line)
			log.Warnf("watchdog: %s", line)
		}
	}
}
