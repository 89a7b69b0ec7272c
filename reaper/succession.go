package reaper

import (
	"errors"
	"net/url"
	"os"
	"strconv"
	"time"

	"initbox/internal/log"
	"initbox/internal/self"
	"initbox/reaper/internal/spawn"
)

// successorVariable makes this binary a successor. Its value is a succession, in the form of a URL's query.
const successorVariable = "INITBOX_INTERNAL_SUCCESSOR"

// succession is all that a successor knows of the front that has died. A successor parses no arguments.
type succession struct {
	// caller is the PID of the process that started the front.
	caller  int
	grace   time.Duration
	keep    []string
	logging log.Options
	// handover is the keeper's state, for spawn.ParseHandover.
	handover int
}

// planSuccessor tells the keeper how to start a successor with the front's settings.
func planSuccessor(plan *spawn.KeeperPlan, options WrapOptions) {
	// With one processor, the runtime starts with the fewest threads. This entry comes first, and so
	// wins over an inherited GOMAXPROCS.
	env := append([]string{"GOMAXPROCS=1"}, os.Environ()...)
	plan.Successor = spawn.Program{Path: self.Executable, Args: os.Args, Env: env, CleanSignals: true}

	logging := log.Configured()
	settings := url.Values{
		"caller": {strconv.Itoa(os.Getppid())}, "grace": {options.Grace.String()}, "keep": options.Keep,
		"level": {strconv.Itoa(int(logging.Level))}, "json": {strconv.FormatBool(logging.JSON)},
	}
	plan.HandoverPrefix = successorVariable + "=" + settings.Encode() + "&handover="
}

// parseSuccession reads what planSuccessor has begun, and the keeper has completed.
func parseSuccession(query string) (succession, error) {
	settings, queryErr := url.ParseQuery(query)
	caller, callerErr := strconv.Atoi(settings.Get("caller"))
	grace, graceErr := time.ParseDuration(settings.Get("grace"))
	level, levelErr := strconv.Atoi(settings.Get("level"))
	handover, handoverErr := strconv.Atoi(settings.Get("handover"))
	return succession{
		caller: caller, grace: grace, keep: settings["keep"], handover: handover,
		logging: log.Options{Level: log.Level(level), JSON: settings.Get("json") == "true"},
	}, errors.Join(queryErr, callerErr, graceErr, levelErr, handoverErr)
}
