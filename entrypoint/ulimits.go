package entrypoint

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"initbox/reaper"
)

type resource struct {
	name   string
	number int
}

var resources = []resource{
	{"as", unix.RLIMIT_AS}, {"core", unix.RLIMIT_CORE}, {"cpu", unix.RLIMIT_CPU}, {"data", unix.RLIMIT_DATA},
	{"fsize", unix.RLIMIT_FSIZE}, {"locks", unix.RLIMIT_LOCKS}, {"memlock", unix.RLIMIT_MEMLOCK}, {"msgqueue", unix.RLIMIT_MSGQUEUE},
	{"nice", unix.RLIMIT_NICE}, {"nofile", unix.RLIMIT_NOFILE}, {"nproc", unix.RLIMIT_NPROC}, {"rss", unix.RLIMIT_RSS},
	{"rtprio", unix.RLIMIT_RTPRIO}, {"rttime", unix.RLIMIT_RTTIME}, {"sigpending", unix.RLIMIT_SIGPENDING}, {"stack", unix.RLIMIT_STACK},
}

type ulimit struct {
	resource
	syscall.Rlimit
}

func parseUlimit(x expander, value string) (limit ulimit, err error) {
	errForm := errors.New("use NAME=SOFT or NAME=SOFT:HARD, each a number or unlimited, such as nofile=65535")
	name, amounts, found := strings.Cut(value, "=")
	if !found {
		return limit, errForm
	}
	limit.resource, err = resourceNamed(name)
	if err != nil {
		return limit, err
	}
	pair, err := x.term(amounts)
	if err != nil {
		return limit, err
	}
	soft, hard, hasHard := strings.Cut(pair.text, ":")
	if !hasHard {
		hard = soft
	}
	var softErr, hardErr error
	limit.Cur, softErr = parseAmount(soft)
	limit.Max, hardErr = parseAmount(hard)
	switch {
	case softErr != nil || hardErr != nil:
		err = errForm
	case limit.Cur > limit.Max:
		err = errors.New("the soft limit is above the hard one; put the lower first")
	}
	return limit, err
}

func resourceNamed(name string) (resource, error) {
	name = strings.TrimPrefix(strings.ToLower(strings.TrimSpace(name)), "rlimit_")
	if i := slices.IndexFunc(resources, func(r resource) bool { return r.name == name }); i >= 0 {
		return resources[i], nil
	}
	var names []string
	for _, r := range resources {
		names = append(names, r.name)
	}
	return resource{}, fmt.Errorf("no limit has that name; use one of %s", strings.Join(names, ", "))
}

func parseAmount(s string) (uint64, error) {
	s = strings.ToLower(strings.TrimSpace(s))
	if s == "unlimited" || s == "infinity" || s == "-1" {
		return unix.RLIM_INFINITY, nil
	}
	return strconv.ParseUint(s, 10, 64)
}

func planUlimit(s *startup, value string) ([]action, error) {
	return []action{{
		describe: fixedLine("set the limit " + value),
		check: withParsed(s, parseUlimit, value, func(limit ulimit) error {
			if own := ownLimit(limit.number); limit.Max > own.Max && !capable(unix.CAP_SYS_RESOURCE) {
				return cannotRaise(value, own, unix.EPERM)
			}
			return nil
		}),
		do: withParsed(s, parseUlimit, value, func(limit ulimit) error {
			// Each child sets the limit for itself, since the init could not live under every limit that a
			// workload can. Only a higher hard limit is set here, before the change of user takes away the right.
			if own := ownLimit(limit.number); limit.Max > own.Max {
				if err := syscall.Setrlimit(limit.number, &syscall.Rlimit{Cur: own.Cur, Max: limit.Max}); err != nil {
					return cannotRaise(value, own, err)
				}
			}
			return s.withReaper(func(setUp *reaper.SetUp) error {
				setUp.Limit(limit.number, limit.Rlimit)
				return nil
			})
		}),
	}}, nil
}

func ownLimit(resource int) (limit syscall.Rlimit) {
	_ = syscall.Getrlimit(resource, &limit) // It fails only for a resource that does not exist.
	return limit
}

func cannotRaise(value string, own syscall.Rlimit, err error) error {
	return fmt.Errorf("cannot set the limit %s: %w, since the hard limit is %d; ask for no more, or have the runtime raise it", value, err, own.Max)
}
