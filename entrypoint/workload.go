package entrypoint

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/hashicorp/go-multierror"

	"initbox/internal/exit"
	"initbox/internal/program"
	"initbox/internal/self"
	"initbox/internal/syntax"
	"initbox/reaper"
)

// stays reports whether this process remains as the workload's init, or else execs the workload.
func (o Options) stays() bool { return !o.Exec && (o.Stay || os.Getpid() == 1) }

func (s *startup) checkWorkload() error {
	// With no set-up to spare and no other problem to report, trying to start the workload is check enough.
	if len(s.words) == 0 || !s.dry && !s.record.hasSetUp() && s.problems == nil {
		return nil
	}
	err := s.checkCommand(s.words)
	if _, malformed := errors.AsType[syntax.Problem](err); malformed {
		err = cannotExpand(err)
	}
	return multierror.Append(err, s.checkWatchdog()).ErrorOrNil()
}

func (s *startup) checkWatchdog() error {
	watchdog := s.Init.Watchdog
	if watchdog.Configure != nil && s.stays() {
		if err := watchdog.Configure(s.env.Env()); err != nil {
			return err
		}
	}
	// The watchdog looks its hosts up in /etc/hosts, which a template may write.
	if watchdog.Prepare != nil && s.stays() && !s.hasTemplates() {
		return watchdog.Prepare()
	}
	return nil
}

func (s *startup) hasTemplates() bool { return len(s.Templates)+len(s.TemplatesIfMissing) > 0 }

// checkCommand reports a variable that is not set, and a program that is missing. Only a dry run also reports
// a program that looks unable to run, since the kernel may know how to run it after all.
func (s *startup) checkCommand(words syntax.Words) error {
	args, err := s.expandCommand(words)
	switch {
	case err != nil, s.hasTemplates(): // A template may write the program.
		return err
	case s.dry:
		err = program.Check(args[0], s.env.Env())
	default:
		_, err = program.Find(args[0], s.env.Env())
	}
	if err != nil && !words[0].IsConstant() {
		err = exit.With(exit.For(err), fmt.Errorf("cannot run %s: what it expands to is not found, or is no program; check its variables", words[0]))
	}
	return err
}

var errNoProgram = errors.New("no program to run")

// expandCommand returns the arguments of a command that runs as the final user.
func (s *startup) expandCommand(words syntax.Words) ([]string, error) {
	args, err := words.Expand(s.lookUpAsUser)
	if err == nil && len(args) == 0 {
		err = errNoProgram
	}
	return args, err
}

func cannotExpand(err error) error {
	if err == errNoProgram {
		return err
	}
	return wrapEach(err, func(cause error) error { return fmt.Errorf("cannot expand the workload's arguments: %w", cause) })
}

func (s *startup) describeWorkload() {
	shown := s.words.Strings()
	if !s.dry && len(shown) > 1 {
		shown = []string{shown[0], "..."} // Logs are kept, and an argument may be a password.
	}
	if s.stays() {
		s.tell("stay as the init, and start %s", strings.Join(shown, " "))
	} else {
		s.tell("exec %s", strings.Join(shown, " "))
	}
}

// prepareWorkload is the last step. It settles the command that start runs.
func (s *startup) prepareWorkload() error {
	args, err := s.expandCommand(s.words)
	if err != nil {
		return cannotExpand(err)
	}
	s.updateDone()
	s.workload = reaper.Command{Args: args, Env: s.env.Env()}
	if s.stays() {
		returnGarbage()
	}
	return s.setOpenness(false) // A command may have replaced a variable.
}

// start takes the steps, and then starts the workload.
func (s *startup) start(setUp *reaper.SetUp) (status int, err error) {
	if err := s.serve(setUp, s.run); err != nil {
		return 0, err
	}
	if !s.stays() {
		s.passOnHeld()
		return 0, setUp.Exec(s.workload)
	}
	// A program that imports this package would run its main again, so it stays closed instead.
	if s.withholds && self.IsCommand() {
		if err := setUp.Renew(s.freshEnv(), s.held); err != nil {
			return 0, err
		}
	}
	return setUp.Run(s.workload)
}

// returnGarbage gives back the memory that a large tree or file took, which an idle init would keep.
// It never causes the first collection, after which the runtime would wake every two minutes.
func returnGarbage() {
	var stats debug.GCStats
	debug.ReadGCStats(&stats)
	if stats.NumGC > 0 {
		debug.FreeOSMemory()
	}
}
