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

// steps lists the steps of the start, in order. A start has two passes. First, plan turns the steps into
// actions and checks all that it can, with no effect outside this process. Then perform does the
// actions. A dry run is the first pass alone.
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
		{flag: "dir", values: s.Dirs, plan: planDirectoryAccess, forMain: true},
		{flag: "run", values: s.Commands, validate: validator(parseCommand), doubt: doubtCommand, plan: planCommand, forMain: true},
		{values: always(""), plan: planWorkload},
	}
}

// A step is taken once for each value of its flag.
type step struct {
	flag   string
	values []string
	// forMain marks a step that is skipped when the workload is not the main program.
	forMain bool
	// validate checks the form of a value, without looking at any file or variable.
	validate func(x expander, value string) error
	// doubt says why a value is likely to be meant in another way than it is read, or returns "".
	doubt func(x expander, value string) string
	// plan returns the actions for a value. A step that changes only the startup's own state does its work here.
	plan func(s *startup, value string) ([]action, error)
}

// always returns the values of a step that is planned once, even if its flag is not set.
func always(value string) []string { return []string{value} }

// ifSet returns the values of a step that is planned once if its flag is set.
func ifSet(value string) []string {
	if value == "" {
		return nil
	}
	return always(value)
}

// An action is one thing to do, and one line of the plan. Of its functions, only do is required.
type action struct {
	// describe returns the line, or "" for none. The line shows each ${} unexpanded.
	describe func() string
	// check reports what would make do fail if it ran now.
	check func() error
	do    func() error
	// letsOthersAct marks an action that runs or awaits other programs, which may change any file or user.
	letsOthersAct bool

	// flag and value are the setting that asked for the action.
	flag, value string
}

func fixedLine(line string) func() string { return func() string { return line } }

// startup is the state that the steps work on.
type startup struct {
	Options
	*relay
	// dry says that this is a dry run.
	dry bool
	// tell prints a line of the plan.
	tell func(format string, args ...any)
	// args are the workload's command line, with each ${} still in it.
	args []string
	// env is the environment for hooks, commands and the workload.
	env *environ.Table
	// otherProgram says that the workload is not the main program.
	otherProgram bool
	// innerEntrypoint says that the workload is initbox's entrypoint again, which will choose the program.
	innerEntrypoint bool

	// The first pass sets the next fields.

	problems *multierror.Error
	// hasSetUpAction says that the plan holds more than the change of user and the workload's start.
	hasSetUpAction bool
	// othersActFirst says that the plan so far has a hook, a command or a wait for a file. Any of them
	// may mend what looks wrong now.
	othersActFirst bool
	// awaitsFile says that the plan so far has a wait for a file. Hooks may arrive with the file.
	awaitsFile bool
	planned    plannedResults

	// The steps leave their results in the next fields.

	lateUser lateUser
	// identity caches finalUser. It is nil when the user has to be looked up again.
	identity *identity
	// directories has an entry for each value of --dir that was dealt with.
	directories map[string]madeDirectory
	workload    reaper.Command
}

// plannedResults holds results that the planned actions will have, so that the checks of later actions can count on them.
type plannedResults struct {
	// home is the HOME that the change of user will set.
	home string
	// files are the base names of the files that templates will write.
	files []string
}

func newStartup(workload reaper.Command, options Options) *startup {
	s := &startup{
		Options:     options.withoutEmptyValues(),
		relay:       newRelay(),
		tell:        log.Infof,
		args:        workload.Args,
		env:         environ.NewTable(workload.Env),
		directories: map[string]madeDirectory{},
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
	// The threads are made before the hooks run. A later thread could get any PID, even the one in a stale PID file.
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
			s.identity = nil // Another program may have created the user.
		}
	}
	return nil
}

// begin is called before each action, and fails if a request to stop has come. During a set-up it drops
// the other signals, since there is no workload to forward them to.
func (s *startup) begin(a action) error {
	options := s.Options // A copy, since the action may change s.Options while a stop is being reported.
	return s.withReaper(func(setUp *reaper.SetUp) error {
		s.blameStop = func(err error) error { return options.blame(a.flag, a.value, err) }
		if !s.hasSetUp() {
			return nil
		}
		s.inSetUp = true
		return setUp.CheckInterrupted()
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
				a.flag = step.flag
				a.value = value
				s.checkAction(a)
				all = append(all, a)
			}
		}
	}
	s.planned.home = ""
	return all, s.problems.ErrorOrNil()
}

// checkAction is the first pass over an action. It records what would make the action fail, and what the
// action means for the checks that follow. A dry run also prints the action.
func (s *startup) checkAction(a action) {
	if s.dry {
		s.announce(a)
	}
	if a.check != nil && (s.dry || !s.othersActFirst) {
		s.report(a.flag, a.value, a.check())
	}
	if a.letsOthersAct {
		s.othersActFirst = true
	}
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
		if value == "" { // The flag is not set; see always.
			return false
		}
		err := step.validate(expander{on: s.Expand}, value)
		s.report(step.flag, value, asBadValue(err))
		return err != nil
	})
}
