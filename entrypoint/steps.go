package entrypoint

import (
	"errors"
	"slices"

	"github.com/hashicorp/go-multierror"

	"initbox/internal/environ"
	"initbox/internal/log"
	"initbox/internal/threads"
	"initbox/reaper"
)

// steps is the start, in order. It is walked twice: plan checks all that it can and has no effect
// outside this process, and then run does what was planned. A dry run is the first walk alone.
func (s *startup) steps() []step {
	return []step{
		{flag: "env-file", values: s.EnvFiles, doubt: doubtFile, plan: planEnvFile},
		{flag: "secret", values: s.Secrets, validate: validator(parseSecret), doubt: doubtSecret, plan: planSecret},
		{flag: "program", values: always(s.Program), validate: validator(parseCommand), doubt: doubtWords, plan: planProgram},
		{flag: "program-args", values: ifSet(s.ProgramArgs), validate: validator(parseWords), doubt: doubtWords, plan: planProgramArgs, forMain: true},
		{flag: "umask", values: ifSet(s.Umask), validate: validator(parseUmask), doubt: doubtUmask, plan: planUmask},
		{flag: "ulimit", values: s.Ulimits, validate: validator(parseUlimit), doubt: doubtUlimit, plan: planUlimit},
		{flag: "wait-for", values: s.Waits, validate: validator(parseWait), doubt: doubtWait, plan: planWait, forMain: true},
		{flag: "remove", values: s.Removals, validate: validator(parseRemoval), doubt: doubtRemoval, plan: planRemoval, forMain: true},
		{flag: "hooks", values: hookPaths(s.Options), doubt: doubtFile, plan: planHooks, forMain: true},
		{flag: "hooks", values: always(""), plan: planAwaitedHooks, forMain: true},
		{flag: "dir", values: s.Dirs, validate: validator(parseDirectory), doubt: doubtDirectory, plan: planDirectory, forMain: true},
		{flag: "template", values: s.Templates, validate: validator(parseTemplate), doubt: doubtTemplate, plan: planTemplate, forMain: true},
		{flag: "template-if-missing", values: s.TemplatesIfMissing, validate: validator(parseTemplate), doubt: doubtTemplate, plan: planTemplateIfMissing, forMain: true},
		{flag: "passwd-entry", values: ifSet(s.PasswdEntry), validate: validateUserName, plan: planPasswdEntry},
		{flag: "user-if-root", values: ifSet(s.UserIfRoot), validate: validator(parseUser), doubt: doubtUser},
		{flag: "user", values: always(s.User), validate: validator(parseUser), doubt: doubtUser, plan: planUser},
		{flag: "dir", values: s.Dirs, plan: planTrialOfDirectory, forMain: true},
		{flag: "run", values: s.Commands, validate: validator(parseCommand), doubt: doubtCommand, plan: planCommand, forMain: true},
		{values: always(""), plan: planWorkload},
	}
}

// A step is taken once for each value of its flag.
type step struct {
	flag   string
	values []string
	// forMain is set for what another program than the main one does without.
	forMain bool
	// validate looks at the value alone.
	validate func(x expander, value string) error
	// doubt says why a value is likely to be meant in another way than it is read, or returns "".
	doubt func(x expander, value string) string
	// plan returns what is to be done. A step that changes only our own state does that at once.
	plan func(s *startup, value string) ([]action, error)
}

func always(value string) []string { return []string{value} }

func ifSet(value string) []string {
	if value == "" {
		return nil
	}
	return always(value)
}

// An action is a line of the plan. Only do is required.
type action struct {
	// describe returns the line, or "" for none. It shows a ${} as that was written.
	describe func() string
	// check reports what would make do fail, as things stand.
	check func() error
	do    func() error
	// letsOthersAct says that anything may be different afterwards.
	letsOthersAct bool

	flag, value string
}

func saying(line string) func() string { return func() string { return line } }

// startup is the state that the steps work on.
type startup struct {
	Options
	*relay
	dry bool
	// tell prints a line of the plan.
	tell func(format string, args ...any)
	// args are the workload's, with each ${} still in them.
	args []string
	env  *environ.Table
	// otherProgram says that the workload is not the main program.
	otherProgram bool
	// innerEntrypoint says that the workload is initbox's entrypoint again, which will choose the program.
	innerEntrypoint bool

	// What the first walk has learnt.
	problems *multierror.Error
	// hasSetUpAction says that the plan holds more than the change of user and the workload's start.
	hasSetUpAction bool
	// unforeseeable says that a hook, a command or the wait for a file comes earlier, and may mend what looks wrong now.
	unforeseeable bool
	// awaitsFile says that the wait for a file comes earlier. Hooks may arrive with that file.
	awaitsFile bool
	foreseen   foreseen

	// What the steps have done.
	lateUser    lateUser
	identity    *identity
	directories map[string]madeDirectory
	// startedOthers says that there may be processes to end if the start fails.
	startedOthers bool
	workload      reaper.Command
}

// foreseen is what actions that are only planned yet will bring about.
type foreseen struct {
	home string
	// files are the base names of those that templates write.
	files []string
}

func newStartup(workload reaper.Command, options Options) *startup {
	s := &startup{
		Options: options.withoutEmptyValues(), relay: newRelay(), tell: log.Infof,
		args: workload.Args, env: environ.NewTable(workload.Env), directories: map[string]madeDirectory{},
	}
	s.inSetUp = s.hasSetUp()
	if s.HookTimeout < 0 {
		s.report("hook-timeout", s.HookTimeout.String(), badValue{errors.New("it is negative; use 0 for no limit")})
	}
	return s
}

// hasSetUp reports whether this start is known to do more than change user and start the workload.
// Env files and secrets count from the outset, since they are read while the plan is made.
func (s *startup) hasSetUp() bool {
	return len(s.EnvFiles) > 0 || len(s.Secrets) > 0 || s.hasSetUpAction
}

func (s *startup) run() error {
	actions, err := s.plan()
	if err != nil {
		return err
	}
	// A thread that came after the hooks could have any PID, even the one in a stale PID file.
	budget := threads.Budget(s.Init.Watchdog.Interval > 0, s.Init.Origin != "")
	_ = threads.Reserve(budget) // If no PID is free, the workload's start says so.
	return s.perform(actions)
}

func (s *startup) perform(actions []action) error {
	for _, a := range actions {
		if err := s.begin(a); err != nil {
			return err
		}
		if log.Verbose() {
			s.announce(a)
		}
		if err := a.do(); err != nil {
			return s.blame(a.flag, a.value, err)
		}
		if a.letsOthersAct {
			s.identity = nil // They may have created the user.
		}
	}
	return nil
}

// begin comes before each action, and fails if a request to stop has come. It drops the other signals
// that came during a set-up, when nobody was there to take them.
func (s *startup) begin(a action) error {
	options := s.Options // The action may change them while a stop is being reported.
	return s.withReaper(func(r *reaper.Reaper) error {
		s.blameStop = func(err error) error { return options.blame(a.flag, a.value, err) }
		if !s.hasSetUp() {
			return nil
		}
		s.inSetUp = true
		return r.CheckInterrupted()
	})
}

// plan returns the actions, and every problem that is certain. A dry run also reports the likely ones.
func (s *startup) plan() (all []action, err error) {
	for _, step := range s.steps() {
		values := s.validValues(step)
		if step.forMain && s.otherProgram {
			continue
		}
		s.warnOfDoubts(step)
		if step.plan == nil {
			continue
		}
		for _, value := range values {
			actions, err := step.plan(s, value)
			s.report(step.flag, value, err)
			for _, a := range actions {
				a.flag, a.value = step.flag, value
				s.rehearse(a)
				all = append(all, a)
			}
		}
	}
	s.foreseen.home = ""
	return all, s.problems.ErrorOrNil()
}

func (s *startup) rehearse(a action) {
	if s.dry {
		s.announce(a)
	}
	if a.check != nil && (s.dry || !s.unforeseeable) {
		s.report(a.flag, a.value, a.check())
	}
	s.unforeseeable = s.unforeseeable || a.letsOthersAct
	if a.flag != "user" && a.flag != "" {
		s.hasSetUpAction = true
	}
}

func (s *startup) announce(a action) {
	if a.describe == nil {
		return
	}
	if line := a.describe(); line != "" {
		s.tell("%s", line)
	}
}

// validValues returns the well-formed values of a step, and records a problem for each bad one.
func (s *startup) validValues(step step) []string {
	if step.validate == nil {
		return step.values
	}
	return slices.DeleteFunc(slices.Clone(step.values), func(value string) bool {
		if value == "" {
			return false
		}
		err := step.validate(expander{on: s.Expand}, value)
		s.report(step.flag, value, asBadValue(err))
		return err != nil
	})
}
