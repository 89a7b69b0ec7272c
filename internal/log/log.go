// Package log writes initbox's own lines to standard error, which it shares with the workload.
package log

import (
	"encoding/json"
	"fmt"
	"time"

	"initbox/internal/text"
)

// Level says how much is logged.
type Level int

// Each level includes the ones before it.
const (
	Error Level = iota - 1
	Warning
	Info
)

// Options are what the user chose. The zero value logs errors and warnings as text.
type Options struct {
	Level Level
	JSON  bool
}

var options Options

// Configure must be called before any goroutine that logs is started.
func Configure(o Options) { options = o }

// Configured returns the options that Configure was given.
func Configured() Options { return options }

// Verbose reports whether Infof prints, so that a hot path need not build its arguments.
func Verbose() bool { return options.Level >= Info }

// Errorf tells why initbox is giving up.
func Errorf(format string, args ...any) { logf(Error, "error", format, args) }

// Warnf tells of trouble that initbox carries on from.
func Warnf(format string, args ...any) { logf(Warning, "warning", format, args) }

// Infof tells of a step, under --verbose.
func Infof(format string, args ...any) { logf(Info, "info", format, args) }

func logf(level Level, label, format string, args []any) {
	if level > options.Level {
		return
	}
	message := text.Printable(fmt.Sprintf(format, args...))
	switch {
	case options.JSON:
		quoted, _ := json.Marshal(message) // A string always marshals.
		now := time.Now().UTC().Format(time.RFC3339Nano)
		emit(fmt.Appendf(nil, `{"time":%q,"level":%q,"logger":"initbox","msg":%s}`+"\n", now, label, quoted))
	case level == Warning:
		emit([]byte("initbox: warning: " + message + "\n"))
	default:
		emit([]byte("initbox: " + message + "\n"))
	}
}
