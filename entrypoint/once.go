package entrypoint

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"initbox/internal/environ"
	"initbox/internal/log"
	"initbox/internal/syntax"
	"initbox/reaper"
)

// This file keeps one rule: a step that the running workload has had is not taken again. Each setting is
// known by a fingerprint of its values, which two kinds of callers find in two places:
//
//   - An entrypoint further down, as when a chart's args repeat the image's ENTRYPOINT, finds it in INITBOX_DONE.
//   - A call from "docker exec" inherits nothing, and may not read the workload's environment. It finds a lock on
//     the container's mount namespace, at the byte with that number. Such a lock needs no writable directory, and
//     ends with the workload.

// record holds the fingerprints of this start's settings.
type record struct {
	// inherited is the value of INITBOX_DONE, and isInner says that an entrypoint further up has set it.
	inherited string
	isInner   bool
	// prints has an entry for each flag that must not be obeyed twice, and taken for each that this start obeys.
	prints, taken map[string]fingerprint
}

type fingerprint struct {
	// written stands for the values as they were written, and expanded also for their variables.
	written  string
	expanded int64
	isSetUp  bool
}

const mountNamespace = "/proc/self/ns/mnt"

// withoutRepeats drops the steps that the running workload has had. If that leaves nothing of a set-up,
// this start becomes an "initbox exec".
func (s *startup) withoutRepeats(steps []step) []step {
	s.record.inherited, s.record.isInner = s.env.Lookup(environ.DoneVariable)
	var repeated []string
	isBeside, hasNewSetUp := false, false
	for _, c := range s.settings() {
		if !c.mustNotRepeat() {
			continue
		}
		id := s.fingerprintOf(c)
		put(&s.record.prints, c.flag, id)
		switch {
		case strings.Contains(s.record.inherited, id.written):
			s.tell("skip %s, which an entrypoint further up has obeyed", cmp.Or(s.setting(c.flag), DefaultHooks))
			repeated = append(repeated, c.flag)
		case !id.isSetUp, c.flag == "template-if-missing": // Two calls at once must both find that file when they go on.
		case isLocked(id):
			isBeside = true
			repeated = append(repeated, c.flag)
		default:
			hasNewSetUp = true
		}
	}
	if isBeside {
		log.Warnf("not repeating the set-up of the running workload; to run a command beside it, use \"initbox exec\"")
	}
	if isBeside && !hasNewSetUp {
		s.actAsExec()
	}
	return slices.DeleteFunc(steps, func(next step) bool { return next.stage != always && slices.Contains(repeated, next.flag) })
}

func (s *startup) actAsExec() {
	s.NoSetUp = true
	s.Exec = s.Exec || s.Init.Mode.Like == reaper.Initbox
	s.isBesideWorkload.Store(true)
}

func (c setting) mustNotRepeat() bool {
	// A secret is gone from its pointer once it is loaded, and a pipe is another file in another process.
	isPipe := func(value string) bool { return c.flag == "env-file" && strings.HasPrefix(value, "/dev/") }
	return c.stage != always && c.flag != "secret" && len(c.values) > 0 && !slices.ContainsFunc(c.values, isPipe)
}

// fingerprintOf takes a variable for the container's one setting, wherever the caller stands. A flag is
// its caller's own, so its meaning also depends on that caller's directory and variables.
func (s *startup) fingerprintOf(c setting) fingerprint {
	written := strings.Join(c.values, "\x00")
	isFlag := strings.HasPrefix(s.setting(c.flag), "--")
	hash := fnv.New64a()
	_, _ = fmt.Fprint(hash, c.flag, "=", written) // A hash takes any write.
	if isFlag && slices.ContainsFunc(c.values, isRelative) {
		directory, _ := unix.Getwd() // A directory that was removed has no name.
		_, _ = fmt.Fprint(hash, directory)
	}
	id := fingerprint{written: fmt.Sprintf("%s:%x", c.flag, hash.Sum64()), isSetUp: c.stage == setUp}
	if isFlag {
		_, _ = fmt.Fprint(hash, os.Expand(written, func(inside string) string { return s.env.Get(syntax.LeadingName(inside)) }))
	}
	id.expanded = int64(hash.Sum64() >> 2)
	return id
}

func isRelative(value string) bool { return !strings.HasPrefix(strings.TrimPrefix(value, "-"), "/") }

// note records which settings this start is going to obey.
func (r *record) note(steps []step) {
	for _, next := range steps {
		if id, found := r.prints[next.flag]; found && next.stage != always {
			put(&r.taken, next.flag, id)
		}
	}
}

func (r *record) hasSetUp() bool {
	for _, id := range r.taken {
		if id.isSetUp {
			return true
		}
	}
	return false
}

// publishRecord comes before the first step, since a hook or a probe may call the entrypoint at any time.
func (s *startup) publishRecord() {
	done := strings.Fields(s.record.inherited)
	var locks []fingerprint
	for flag, id := range s.record.taken {
		done = append(done, id.written)
		if id.isSetUp {
			locks = append(locks, id)
		}
		if id.isSetUp && flag != "hooks" {
			s.withdraw(flag)
		}
	}
	if len(done) > 0 || len(s.Variables) > 0 {
		slices.Sort(done)
		s.env.Set(environ.DoneVariable, strings.Join(done, " "))
	}
	if len(locks) == 0 {
		return
	}
	fd, err := lock(locks)
	if err != nil {
		log.Infof("cannot tell a second entrypoint of this set-up: %v", err)
		return
	}
	s.held = append(s.held, fd)
}

// withdraw keeps the variable of a flag that has been obeyed from the workload.
func (s *startup) withdraw(flag string) {
	if slices.Contains(s.Variables, variableOf(flag)) {
		s.env.Unset(variableOf(flag))
	}
}

// lock returns a descriptor that holds the locks for as long as it is open in any process.
func lock(ids []fingerprint) (fd int, err error) {
	fd, err = unix.Open(mountNamespace, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	for i := 0; i < len(ids) && err == nil; i++ {
		err = unix.FcntlFlock(uintptr(fd), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_RDLCK, Start: ids[i].expanded, Len: 1})
	}
	if err != nil {
		_ = unix.Close(fd)
	}
	return fd, err
}

func isLocked(id fingerprint) bool {
	if os.Getpid() == 1 { // Nothing in the container is older.
		return false
	}
	fd, err := unix.Open(mountNamespace, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	wanted := unix.Flock_t{Type: unix.F_WRLCK, Start: id.expanded, Len: 1}
	return unix.FcntlFlock(uintptr(fd), unix.F_OFD_GETLK, &wanted) == nil && wanted.Type != unix.F_UNLCK
}

// passOnHeld lets the workload that takes our place hold the locks. The descriptor's number is one that
// a shell script does not use.
func (s *startup) passOnHeld() {
	const outOfTheWay = 100
	for _, fd := range s.held {
		if _, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD, outOfTheWay); err != nil {
			_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFD, 0) // The limit on open files is lower. This cannot fail.
		}
	}
}
