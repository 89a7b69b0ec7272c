package entrypoint

import (
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"initbox/internal/environ"
	"initbox/internal/self"
	"initbox/reaper"
)

// This file keeps a value that the workload does not get, such as a password that a hook has unset, out of
// the workload's reach. The init has the workload's user, who could read it in /proc/1/environ and /proc/1/mem.
//
// So a process that withholds a value closes its /proc directory. Scripts write to /proc/1/fd/1, though, so
// the initbox command then execs itself: the fresh init has never held the value, and can be open.

// handoverVariable tells a fresh init what the steps have left it. Its value has the form of a URL's query.
const handoverVariable = "INITBOX_INTERNAL_HANDOVER"

// startingEnv is what the kernel handed us. An importer may since have unset a variable.
var startingEnv = os.Environ()

// lacksStartingValue reports whether the caller has left a variable out of the workload's environment.
func lacksStartingValue(env []string) bool {
	if slices.Equal(env, startingEnv) {
		return false
	}
	given := environ.NewTable(env)
	return slices.ContainsFunc(startingEnv, func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return !isReadByInit(entry) && !strings.Contains(given.Get(name), value)
	})
}

// isReadByInit recognizes our settings, and those of the Go runtime, which aborts on a value that it does not know.
func isReadByInit(entry string) bool {
	name, _, _ := strings.Cut(entry, "=")
	return strings.HasPrefix(name, variablePrefix) || slices.Contains([]string{"GODEBUG", "GOGC", "GOMAXPROCS", "GOMEMLIMIT", "GOTRACEBACK"}, name)
}

// setOpenness comes before anything runs as the workload's user. A change of user has given our /proc
// directory to root, and this takes it back unless a value is withheld.
func (s *startup) setOpenness(hasChangedUser bool) error {
	switch {
	case s.withholds:
		return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	case hasChangedUser:
		return unix.Prctl(unix.PR_SET_DUMPABLE, 1, 0, 0, 0)
	}
	return nil
}

// freshEnv returns the environment for a fresh init. It is the workload's, but with the settings of
// our own start, which the init reads again.
func (s *startup) freshEnv() []string {
	handover := url.Values{"arg": s.workload.Args}
	var env []string
	for _, entry := range s.workload.Env {
		if isReadByInit(entry) {
			handover.Add("variable", entry)
		} else {
			env = append(env, entry)
		}
	}
	for _, entry := range startingEnv {
		if isReadByInit(entry) {
			env = append(env, entry)
		}
	}
	for _, limit := range s.limits {
		if limit != nil {
			handover.Add("limit", fmt.Sprint(limit.resource, limit.Cur, limit.Max))
		}
	}
	for _, fd := range s.held {
		handover.Add("held", strconv.Itoa(fd))
	}
	handover.Set("name", self.Name())
	return append(env, handoverVariable+"="+handover.Encode())
}

// resume returns the workload, if this process is a fresh init.
func resume(setUp *reaper.SetUp, env environ.Env) (workload reaper.Command, isFresh bool) {
	query := env.Get(handoverVariable)
	if query == "" {
		return workload, false
	}
	handover, _ := url.ParseQuery(query) // We have written it, as we have the numbers below.
	self.Rename(handover.Get("name"))    // The kernel has named us after /proc/self/exe.
	for _, numbers := range handover["limit"] {
		var limit ulimit
		_, _ = fmt.Sscan(numbers, &limit.resource, &limit.Cur, &limit.Max)
		setUp.Limit(limit.resource, limit.Rlimit)
	}
	for _, number := range handover["held"] {
		fd, _ := strconv.Atoi(number)
		unix.CloseOnExec(fd)
	}
	return reaper.Command{Args: handover["arg"], Env: append(slices.DeleteFunc(env, isReadByInit), handover["variable"]...)}, true
}
