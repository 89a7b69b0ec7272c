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

// resources has the name of each limit at its number.
var resources = [...]string{
	unix.RLIMIT_AS: "as", unix.RLIMIT_CORE: "core", unix.RLIMIT_CPU: "cpu", unix.RLIMIT_DATA: "data",
	unix.RLIMIT_FSIZE: "fsize", unix.RLIMIT_LOCKS: "locks", unix.RLIMIT_MEMLOCK: "memlock", unix.RLIMIT_MSGQUEUE: "msgqueue",
	unix.RLIMIT_NICE: "nice", unix.RLIMIT_NOFILE: "nofile", unix.RLIMIT_NPROC: "nproc", unix.RLIMIT_RSS: "rss",
	unix.RLIMIT_RTPRIO: "rtprio", unix.RLIMIT_RTTIME: "rttime", unix.RLIMIT_SIGPENDING: "sigpending", unix.RLIMIT_STACK: "stack",
}

// tooFewBytes has the limits that a shell counts in KiB. An amount up to this one is too small to be meant as bytes.
var tooFewBytes = [len(resources)]uint64{
	unix.RLIMIT_AS: 16 << 20, unix.RLIMIT_DATA: 8 << 20, unix.RLIMIT_MEMLOCK: 16 << 10, unix.RLIMIT_STACK: 64 << 10,
}

type ulimit struct {
	resource int
	syscall.Rlimit
}

func readUlimit(text string) (limit ulimit, err error) {
	name, amounts, hasAmounts := strings.Cut(text, "=")
	limit.resource = slices.Index(resources[:], strings.TrimPrefix(strings.ToLower(strings.TrimSpace(name)), "rlimit_"))
	soft, hard, hasHard := strings.Cut(amounts, ":")
	if !hasHard {
		hard = soft
	}
	var softErr, hardErr error
	limit.Cur, softErr = parseAmount(soft)
	limit.Max, hardErr = parseAmount(hard)
	switch {
	case hasAmounts && limit.resource < 0:
		err = fmt.Errorf("no limit has that name; use one of %s", strings.Join(slices.Sorted(slices.Values(resources[:])), ", "))
	case softErr != nil || hardErr != nil:
		err = errors.New("use NAME=SOFT or NAME=SOFT:HARD, each a number or unlimited, such as nofile=65535")
	case limit.Cur > limit.Max:
		err = errors.New("the soft limit is above the hard one; put the lower first")
	case 0 < limit.Cur && limit.Cur <= tooFewBytes[limit.resource]:
		err = errors.New("the unit is a byte, as in Docker, and this is too few; multiply the number of a shell's ulimit by 1024")
	}
	return limit, err
}

func parseAmount(s string) (uint64, error) {
	s = strings.ToLower(strings.TrimSpace(s))
	if s == "unlimited" || s == "infinity" || s == "-1" {
		return unix.RLIM_INFINITY, nil
	}
	return strconv.ParseUint(s, 10, 64)
}

func (s *startup) ulimitStep(written string) (step, error) {
	parsed, err := parseValue(written, readUlimit)
	return step{
		describe: s.says("set the limit %s", written),
		check: func() error {
			limit, err := parsed.forRoot(s)
			if err != nil {
				return err
			}
			s.limits[limit.resource] = &limit // The size that the environment may have depends on the stack's.
			if limit.Max > ownLimit(limit.resource).Max && !capable(unix.CAP_SYS_RESOURCE) {
				return limit.cannotRaise(unix.EPERM)
			}
			return nil
		},
		do: func() error {
			limit, err := parsed.forRoot(s)
			if err != nil {
				return err
			}
			return s.setLimit(limit)
		},
	}, err
}

// setLimit has each child set the limit for itself, since the init could not live under every limit that a
// workload can. Only a higher hard limit is set here, before the change of user takes away the right.
func (s *startup) setLimit(limit ulimit) error {
	if own := ownLimit(limit.resource); limit.Max > own.Max {
		if err := syscall.Setrlimit(limit.resource, &syscall.Rlimit{Cur: own.Cur, Max: limit.Max}); err != nil {
			return limit.cannotRaise(err)
		}
	}
	s.limits[limit.resource] = &limit
	return s.withReaper(func(setUp *reaper.SetUp) error {
		setUp.Limit(limit.resource, limit.Rlimit)
		return nil
	})
}

func ownLimit(resource int) (limit syscall.Rlimit) {
	_ = syscall.Getrlimit(resource, &limit) // It fails only for a resource that does not exist.
	return limit
}

func (l ulimit) cannotRaise(err error) error {
	return fmt.Errorf("cannot set the limit %s=%d: %w, since the hard limit is %d; ask for no more, or have the runtime raise it",
		resources[l.resource], int64(l.Max), err, ownLimit(l.resource).Max)
}
