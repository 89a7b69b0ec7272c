package entrypoint

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"

	"initbox/internal/expand"
	"initbox/reaper"
)

// stays reports whether this process remains as the workload's init, or else execs the workload.
func (o Options) stays() bool { return !o.Exec && (o.Stay || os.Getpid() == 1) }

func planWorkload(s *startup, _ string) ([]action, error) {
	if len(s.args) == 0 && s.Program != "" {
		return nil, nil // Program is malformed, which its own step has reported.
	}
	if len(s.args) == 0 {
		return nil, errors.New("no program to run")
	}
	if _, err := s.expandArguments(nil); err != nil && err != errNotYet {
		return nil, cannotExpand(err)
	}
	start := action{describe: s.describeWorkload, do: s.prepareWorkload}
	// With no set-up to spare and no other problem to report, trying to start the workload is check enough.
	if s.dry || s.hasSetUpAction || s.problems != nil {
		start.check = s.checkWorkload
	}
	return []action{start}, nil
}

func (s *startup) checkWorkload() error {
	args, err := s.expandArguments(s.lookup)
	if err != nil {
		err = cannotExpand(err)
	} else {
		err = s.checkProgram(args[0])
	}
	// The watchdog looks its hosts up in /etc/hosts, so it cannot be checked if a hook or a template may add to that file.
	hostsMayChange := s.othersActFirst || slices.Contains(s.planned.files, "hosts")
	if prepare := s.Init.Watchdog.Prepare; prepare != nil && !hostsMayChange {
		return multierror.Append(err, prepare()).ErrorOrNil()
	}
	return err
}

// expandArguments returns the workload's command line. Unless the workload is known to be the main
// program, an argument may be a script with a ${} of its own, such as ${name%.txt}.
func (s *startup) expandArguments(lookup expand.Lookup) ([]term, error) {
	return expander{on: s.Expand, lookup: lookup, lenient: s.otherProgram || s.innerEntrypoint}.terms(s.args...)
}

func cannotExpand(err error) error {
	return wrapEach(err, func(cause error) error { return fmt.Errorf("cannot expand the workload's arguments: %w", cause) })
}

func (s *startup) describeWorkload() string {
	shown := s.args
	if !s.dry && len(shown) > 1 {
		shown = []string{shown[0], "..."} // Logs are kept, and an argument may be a password.
	}
	if s.stays() {
		return "stay as the init, and start " + strings.Join(shown, " ")
	}
	return "exec " + strings.Join(shown, " ")
}

// prepareWorkload is the last step. It settles the command that startWorkload runs.
func (s *startup) prepareWorkload() error {
	args, err := s.expandArguments(s.lookup)
	if err != nil {
		return cannotExpand(err)
	}
	if s.innerEntrypoint {
		if err := s.leaveProgramToInner(); err != nil {
			return err
		}
	}
	if s.stays() {
		s.hideWithheld()
		returnGarbage()
	}
	s.workload = reaper.Command{Args: texts(args), Env: s.env.Env()}
	return nil
}

func (s *startup) startWorkload(setUp *reaper.SetUp) (status int, err error) {
	if !s.stays() {
		return 0, setUp.Exec(s.workload)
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
