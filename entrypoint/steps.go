package entrypoint

import (
	"errors"
	"slices"
	"sync/atomic"

	"github.com/hashicorp/go-multierror"

	"initbox/entrypoint/internal/volume"
	"initbox/internal/environ"
	"initbox/internal/log"
	"initbox/internal/syntax"
	"initbox/internal/threads"
	"initbox/reaper"
)

// settings lists what a start does, in order. Each value is parsed into a step, and each step is taken once.
func (s *startup) settings() []setting {
	return []setting{
		{"env-file", reading, s.EnvFiles, s.envFileStep},
		{"secret", reading, s.Secrets, s.secretStep},
		{"set", reading, s.Sets, s.setStep},
		{"program", always, ifSet(s.Program), noStep(s.parseProgram)},
		{"program-args", always, ifSet(s.ProgramArgs), noStep(s.parseProgramArgs)},
		{"umask", always, ifSet(s.Umask), s.umaskStep},
		{"ulimit", always, s.Ulimits, s.ulimitStep},
		{"wait-for", setUp, s.Waits, s.waitStep},
		{"remove", setUp, s.Removals, s.removalStep},
		{"hooks", setUp, s.hookPaths, s.findHooksStep},
		everyStart("hooks", step{describe: s.describeHooks, check: s.noteHooks, do: s.runHooks}),
		{"chown", always, ifSet(s.Chown), noStep(s.parseChown)},
		{"dir", setUp, s.Dirs, s.directoryStep},
		{"template", setUp, s.Templates, s.templateStep},
		{"template-if-missing", setUp, s.TemplatesIfMissing, s.templateIfMissingStep},
		{"passwd-entry", always, ifSet(s.PasswdEntry), s.passwdStep},
		{"user-if-root", always, ifSet(s.UserIfRoot), noStep(validateUser)},
		{"user", always, ifSet(s.User), noStep(validateUser)},
		everyStart("user", step{describe: s.describeUser, check: s.checkUser, do: s.changeUser}),
		everyStart("dir", step{do: s.tryDirectories}),
		{"run", setUp, s.Commands, s.commandStep},
		everyStart("", step{describe: s.describeWorkload, check: s.checkWorkload, do: s.prepareWorkload}),
	}
}

// A setting is a flag with its values.
type setting struct {
	flag   string
	stage  stage
	values []string
	// parse looks at no file and no variable.
	parse func(value string) (step, error)
}

type stage int

const (
	// reading steps change nothing outside this process. They are taken first, in a dry run too.
	reading stage = iota
	// always marks the steps that any program gets.
	always
	// setUp marks the steps that only the main program gets.
	setUp
)

// everyStart returns the setting of a step that needs no value. Its problems are blamed on flag.
func everyStart(flag string, fixed step) setting {
	return setting{flag, always, []string{""}, func(string) (step, error) { return fixed, nil }}
}

// noStep is the parse function of a value that only serves other steps. It returns the zero step.
func noStep(parse func(string) error) func(string) (step, error) {
	return func(value string) (step, error) { return step{}, parse(value) }
}

func ifSet(value string) []string {
	if value == "" {
		return nil
	}
	return []string{value}
}

// A step is one thing to do. Only do is required.
type step struct {
	// describe tells what the step does, with each ${} unexpanded.
	describe func()
	// check reports what is wrong already, such as a variable that is not set. It changes nothing outside this process.
	check func() error
	do    func() error

	// flag, stage and value are those of the setting that asked for the step.
	flag  string
	stage stage
	value string
}

// startup is the state that the steps work on.
type startup struct {
	Options
	*relay
	dry bool
	// tell prints a line of the plan.
	tell     func(format string, args ...any)
	problems *multierror.Error
	// othersActFirst says that a hook, a command or an awaited file comes before the step that is being
	// checked. Any of them may provide what is missing now.
	othersActFirst bool

	variables
	trust
	record record
	// isBesideWorkload says that a running workload has had this set-up. Any goroutine may read it.
	isBesideWorkload atomic.Bool
	user             userChoice

	// These come from parsing.
	hookPaths            []string
	program, programArgs syntax.Words
	directories          []*directory
	chown                volume.Scope

	// The steps leave their results in the next fields.

	// args are the workload's command line as it was given, and words are the line that will be expanded.
	args   []string
	words  syntax.Words
	hooks  []hook
	limits [len(resources)]*ulimit
	// held are descriptors that must stay open for as long as the workload runs.
	held     []int
	workload reaper.Command
}

func newStartup(workload reaper.Command, options Options) *startup {
	s := &startup{Options: options.withoutEmptyValues(), relay: newRelay(), tell: log.Infof, args: workload.Args}
	s.env = environ.NewTable(workload.Env)
	s.setByUser, s.copiedByUser = map[string]overridden{}, map[string]string{}
	s.trusted = map[string]*volume.User{}
	s.withholds = lacksStartingValue(workload.Env)
	s.hookPaths = s.Hooks
	s.inSetUp = slices.ContainsFunc(s.settings(), func(c setting) bool { return c.stage != always && len(c.values) > 0 })
	return s
}

// says returns a describe function for a line that is known at once.
func (s *startup) says(format string, args ...any) func() {
	return func() { s.tell(format, args...) }
}

// parse returns the steps of the well-formed values, and records a problem for each other value.
func (s *startup) parse() (steps []step) {
	if s.HookTimeout < 0 {
		s.report("hook-timeout", s.HookTimeout.String(), badValue{errors.New("it is negative; use 0 for no limit")})
	}
	for _, c := range s.settings() {
		for _, value := range c.values {
			next, err := c.parse(value)
			s.report(c.flag, value, asBadValue(err))
			next.flag, next.stage, next.value = c.flag, c.stage, value
			if err == nil && next.do != nil {
				steps = append(steps, next)
			}
		}
	}
	return steps
}

// prepare does all that has no effect outside this process. It returns the steps that are left, and
// every problem that it has found. A dry run ends here.
func (s *startup) prepare() ([]step, error) {
	// The default hooks may arrive with an awaited file.
	if len(s.Hooks) == 0 && !s.NoSetUp && (len(s.Waits) > 0 || hasDefaultHooks()) {
		s.hookPaths = []string{DefaultHooks}
	}
	steps := s.withoutDone(s.parse())
	for _, next := range steps {
		if next.stage == reading {
			s.report(next.flag, next.value, next.do())
		}
	}
	steps = s.withoutClaimed(steps)
	if isMain := s.chooseProgram(hasSetUp(steps)); !isMain {
		steps = without(setUp, steps)
	}
	if len(s.words) == 0 && (s.Program == "" || s.NoSetUp) { // Otherwise Program is malformed, which is reported.
		s.report("", "", errNoProgram)
	}
	s.noteTaken(steps)
	for _, next := range steps {
		if next.check != nil && !s.othersActFirst {
			s.report(next.flag, next.value, next.check())
		}
		if s.dry && next.describe != nil {
			next.describe()
		}
	}
	s.report("", "", s.checkSize())
	return without(reading, steps), s.problems.ErrorOrNil()
}

func hasSetUp(steps []step) bool {
	return slices.ContainsFunc(steps, func(next step) bool { return next.stage == setUp })
}

func without(unwanted stage, steps []step) []step {
	return slices.DeleteFunc(steps, func(next step) bool { return next.stage == unwanted })
}

func (s *startup) run() error {
	steps, err := s.prepare()
	if err != nil {
		return err
	}
	// The threads are made before the hooks run. A later thread could get any PID, even the one in a stale PID file.
	_ = threads.Reserve(s.Init.Threads()) // If no PID is free, the workload's start says so.
	s.publishRecord()
	for _, next := range steps {
		if err := s.begin(next); err != nil {
			return err
		}
		if log.Verbose() && next.describe != nil {
			next.describe()
		}
		if err := next.do(); err != nil {
			return s.blame(next.flag, next.value, err)
		}
	}
	return nil
}

// begin comes before each step, and fails if a request to stop has come. During a set-up it drops
// the other signals, since there is no workload to forward them to.
func (s *startup) begin(next step) error {
	if !s.inSetUp && next.stage != setUp {
		return nil
	}
	options := s.Options // A copy, since the step may change s.Options while a stop is being reported.
	return s.withReaper(func(setUp *reaper.SetUp) error {
		s.blameStop = func(err error) error { return options.blame(next.flag, next.value, err) }
		s.inSetUp = true
		return setUp.CheckInterrupted()
	})
}
