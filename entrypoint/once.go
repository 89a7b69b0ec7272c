package entrypoint

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"initbox/entrypoint/internal/claim"
	"initbox/internal/environ"
	"initbox/internal/log"
	"initbox/internal/syntax"
	"initbox/reaper"
)

// This file keeps one rule: a step that the running workload has had is not taken again. An entrypoint further
// down, as when a chart's args repeat the image's ENTRYPOINT, finds the steps in INITBOX_DONE. A call from
// "docker exec" inherits nothing, and may not read the workload's environment, so it looks for their claims.

// record is what this start knows of the steps that have been taken.
type record struct {
	// isInner says that an entrypoint further up has set INITBOX_DONE.
	isInner bool
	// taken are the settings that this start obeys, and claims are the names of their steps.
	taken  []setting
	claims []string
}

// lateUserClaim says that a hook may have named the workload's user.
const lateUserClaim = "late user"

// withoutDone drops the steps that an entrypoint further up has taken.
func (s *startup) withoutDone(steps []step) []step {
	done, isInner := s.env.Env().Lookup(environ.DoneVariable) // This spares a bare start the index of s.env.
	s.record.isInner = isInner
	if !isInner {
		return steps
	}
	for _, c := range s.settings() {
		if c.mustNotRepeat() && slices.Contains(strings.Fields(done), s.doneEntry(c)) {
			s.tell("skip %s, which an entrypoint further up has obeyed", cmp.Or(s.setting(c.flag), DefaultHooks))
			steps = slices.DeleteFunc(steps, c.hasMade)
		}
	}
	return steps
}

// hasMade reports whether a step comes from this setting. The stage tells apart two settings of one flag.
func (c setting) hasMade(next step) bool { return next.flag == c.flag && next.stage == c.stage }

func (c setting) mustNotRepeat() bool {
	// A secret is gone from its pointer once it is loaded, and a pipe is another file in another process.
	isPipe := func(value string) bool { return c.flag == "env-file" && strings.HasPrefix(value, "/dev/") }
	return c.stage != always && c.flag != "secret" && len(c.values) > 0 && !slices.ContainsFunc(c.values, isPipe)
}

func (s *startup) doneEntry(c setting) string {
	hash := fnv.New64a()
	for _, value := range c.values {
		_, _ = fmt.Fprintln(hash, value) // A hash takes any write.
		if s.isFlag(c.flag) {
			_, _ = fmt.Fprintln(hash, s.meaningForCaller(c.flag, c.stage, value))
		}
	}
	return fmt.Sprintf("%s:%x", c.flag, hash.Sum64())
}

// isFlag tells a caller's own flag from a variable, which is the container's one setting wherever the caller stands.
func (s *startup) isFlag(flag string) bool { return strings.HasPrefix(s.setting(flag), "--") }

// meaningForCaller returns what a flag's value depends on: its variables, and for a relative path the directory.
func (s *startup) meaningForCaller(flag string, stage stage, value string) string {
	if flag == "set" { // It may change its own variables, and names no path.
		return ""
	}
	parsed, _ := syntax.ParseText(strings.TrimPrefix(value, "-")) // A command line may keep a $ for its own shell.
	expanded, err := parsed.Expand(s.env.Lookup)
	firstWord, _, _ := strings.Cut(expanded, " ")
	isRelative := err == nil && !filepath.IsAbs(expanded) && (flag != "run" || strings.Contains(firstWord, "/"))
	if stage != setUp { // An env file may change its own variables.
		expanded = ""
	}
	if isRelative && flag != "wait-for" {
		directory, _ := unix.Getwd() // A directory that was removed has no name.
		return directory + "/" + expanded
	}
	return expanded
}

// claimsOf returns the names by which a second call knows a step: if it has the step from a variable, and if it has
// it from a flag. Two jobs that run one program, and give it other variables, have different steps.
func (s *startup) claimsOf(next step, sets []string) (asVariable, asFlag string) {
	asVariable = next.flag + "=" + next.value
	asFlag = asVariable + "\x00" + s.meaningForCaller(next.flag, next.stage, next.value)
	if next.flag != "remove" && next.flag != "dir" {
		asFlag += fmt.Sprint(s.EnvFiles, sets)
	}
	return asVariable, asFlag
}

func (s *startup) isClaimed(next step) bool {
	asVariable, asFlag := s.claimsOf(next, s.Sets)
	if !s.isFlag(next.flag) {
		return claim.IsHeld(asVariable)
	}
	_, withoutSets := s.claimsOf(next, nil) // A probe may add a --set to the workload's flags.
	return claim.IsHeld(asFlag) || claim.IsHeld(withoutSets)
}

// canDoDamage is false for a wait and for a template of a missing file. Two jobs that start together both need those.
func (s *startup) canDoDamage(next step) bool {
	isIdleDefault := next.flag == "hooks" && len(s.Hooks) == 0 && !hasDefaultHooks()
	return next.stage == setUp && next.flag != "wait-for" && next.flag != "template-if-missing" && !isIdleDefault
}

// withoutClaimed drops the steps that a workload beside us has had. If that leaves nothing of the container's
// set-up, this start becomes an "initbox exec".
func (s *startup) withoutClaimed(steps []step) []step {
	if s.NoSetUp || !hasSetUp(steps) || os.Getpid() == 1 || !claim.IsAnyHeld() { // Nothing in the container is older than PID 1.
		return steps
	}
	isBeside, isContainers, hasNewStep := false, false, false
	steps = slices.DeleteFunc(steps, func(next step) bool {
		if !s.canDoDamage(next) {
			return false
		}
		isClaimed := s.isClaimed(next)
		isBeside = isBeside || isClaimed
		isContainers = isContainers || isClaimed && !s.isFlag(next.flag)
		hasNewStep = hasNewStep || !isClaimed
		return isClaimed
	})
	if !isBeside {
		return steps
	}
	log.Warnf(`not repeating the set-up of the running workload; to run a command beside it, use "initbox exec"`)
	s.isBesideWorkload.Store(true)
	if !isContainers || hasNewStep {
		return steps
	}
	s.Exec = s.Exec || s.Init.Mode.Like == reaper.Initbox
	return without(setUp, steps)
}

// noteTaken records which steps this start is going to take.
func (s *startup) noteTaken(steps []step) {
	s.record.taken = slices.DeleteFunc(s.settings(), func(c setting) bool { return !c.mustNotRepeat() || !slices.ContainsFunc(steps, c.hasMade) })
	for _, next := range steps {
		if s.canDoDamage(next) {
			asVariable, asFlag := s.claimsOf(next, s.Sets)
			s.record.claims = append(s.record.claims, asVariable, asFlag)
		}
	}
}

func (r *record) hasSetUp() bool {
	return slices.ContainsFunc(r.taken, func(c setting) bool { return c.stage == setUp })
}

// publishRecord comes before the first step, since a hook or a probe may call the entrypoint at any time.
func (s *startup) publishRecord() {
	s.updateDone()
	s.claim(s.record.claims...)
	for _, c := range s.record.taken {
		if c.stage == setUp && c.flag != "hooks" {
			s.withdraw(c.flag)
		}
	}
}

func (s *startup) claim(names ...string) {
	if len(names) == 0 {
		return
	}
	fd, err := claim.Take(names)
	if err != nil {
		log.Infof("cannot tell a second entrypoint of this set-up: %v", err)
		return
	}
	s.held = append(s.held, fd)
}

// updateDone lists our settings in INITBOX_DONE, as a program that we start now would see them.
func (s *startup) updateDone() {
	if len(s.record.taken)+len(s.Secrets)+len(s.Variables) == 0 {
		return
	}
	done := strings.Fields(s.env.Get(environ.DoneVariable))
	for _, c := range s.record.taken {
		done = append(done, s.doneEntry(c))
	}
	slices.Sort(done)
	s.env.Set(environ.DoneVariable, strings.Join(slices.Compact(done), " "))
}

// withdraw keeps the variable of a flag that has been obeyed from the workload.
func (s *startup) withdraw(flag string) {
	if s.isFromVariable(flag) {
		s.env.Unset(variableOf(flag))
	}
}

// passOnHeld lets the workload that takes our place hold the claims. The descriptor's number is one that
// a shell script does not use.
func (s *startup) passOnHeld() {
	const outOfTheWay = 100
	for _, fd := range s.held {
		if _, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD, outOfTheWay); err != nil {
			_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFD, 0) // The limit on open files is lower. This cannot fail.
		}
	}
}
