package entrypoint

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/hashicorp/go-multierror"

	"initbox/internal/program"
	"initbox/internal/text"
	"initbox/reaper"
)

// DryRun writes the steps that Run would take to out, runs nothing, and returns every problem that
// it can find. It cannot know what a hook would install or export.
func DryRun(out io.Writer, workload reaper.Command, options Options) error {
	var problems *multierror.Error
	step := 0
	tell := func(format string, args ...any) {
		step++
		_, _ = fmt.Fprintf(out, "%d. %s\n", step, text.Printable(fmt.Sprintf(format, args...))) // The status is the verdict.
	}
	s := newStartup(nil, workload, options)
	hooks, err := s.prepare(tell)
	problems = multierror.Append(problems, err)
	for _, hook := range hooks {
		tell("%v", hook)
		problems = multierror.Append(problems, hook.check())
		if hook.action == load {
			_ = s.loadEnvFile(hook.path) // For its PATH. prepare has reported its errors.
		}
	}

	user, changes, err := s.targetUser()
	if err == nil && s.PasswdEntry != "" {
		s.planPasswdEntry(user, tell)
	}
	if changes {
		tell("become %s: %s", s.User, describeUser(user))
		if os.Geteuid() != 0 {
			err = fmt.Errorf("cannot become %s: this is uid %d; %s", s.User, os.Geteuid(), howToBecome)
		}
	}

	how := "exec"
	if options.stays() {
		how = "stay as the init, and start"
	}
	tell("%s %s", how, strings.Join(s.args, " "))
	return multierror.Append(problems, err, program.Check(s.args[0], s.env)).ErrorOrNil()
}
