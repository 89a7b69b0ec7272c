package entrypoint

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"initbox/internal/environ"
	"initbox/internal/syntax"
)

// variables are the workload's environment, and what is known of where its values come from.
type variables struct {
	env *environ.Table
	// setByUser has an entry for each variable that comes from a file which the user can write.
	setByUser map[string]overridden
	// copiedByUser maps each variable that such a file refers to, and so can copy, to that file.
	copiedByUser map[string]string
	// hasToldOfUsersFile says that the log has said what hooks do not get.
	hasToldOfUsersFile bool
	// shortened has the search paths of which the last hook did not get every directory.
	shortened map[string]searchPath
	// secrets are the values that must not land in a file which others can read.
	secrets []string
	// secretPatterns name more of them, since a hook or an entrypoint further up may give the value itself.
	secretPatterns []secretPattern
	// withholds says that this process has held a value that is to be kept from the workload.
	withholds bool
	// hasGrown says that a step has set a variable.
	hasGrown bool
}

// overridden is what a variable was before the user's file set it. Root's hooks still get that.
type overridden struct {
	file, value string
	wasSet      bool
}

// origin is what sets a variable.
type origin struct {
	// name is a file or a flag, for messages.
	name string
	// isUsers says that the workload's user can choose the value, and isHook that a hook's program has chosen it.
	isUsers, isHook bool
}

// rootsEnv returns a copy of the environment without what the user has set.
func (v *variables) rootsEnv() *environ.Table {
	env := environ.NewTable(v.env.Env())
	for name, old := range v.setByUser {
		env.Set(name, old.value)
		if !old.wasSet {
			env.Unset(name)
		}
	}
	return env
}

// assign sets a variable to the expansion of a text.
func (s *startup) assign(name string, t syntax.Text, from origin) error {
	value, err := t.Expand(s.env.Lookup)
	if err != nil {
		return err
	}
	if from.isUsers {
		for _, copied := range t.Names() {
			if _, isUsers := s.setByUser[copied]; !isUsers {
				s.copiedByUser[copied] = from.name
			}
		}
	} else if users := s.usersVariableIn(t); users != "" {
		from = origin{name: s.setByUser[users].file, isUsers: true}
	}
	if s.refersToSecret(t) && !s.holdsSecret(value) { // A filter has changed the secret's text.
		s.secrets = append(s.secrets, value)
	}
	return s.set(name, value, from)
}

// refersToSecret reports whether a variable in t holds a secret, as it is or within other text.
func (s *startup) refersToSecret(t syntax.Text) bool {
	if len(s.secretPatterns) == 0 {
		return false
	}
	return slices.ContainsFunc(slices.Compact(slices.Sorted(slices.Values(t.Names()))), func(name string) bool {
		isDeclared := slices.ContainsFunc(s.secretPatterns, func(p secretPattern) bool {
			_, hadPointer := p.secretOf(name + doubleSuffix)
			return p.standsFor(name) || hadPointer && s.record.isInner
		})
		return isDeclared && s.env.Get(name) != "" || s.holdsSecret(s.env.Get(name))
	})
}

func (v *variables) holdsSecret(value string) bool {
	return slices.ContainsFunc(v.secrets, func(secret string) bool { return secret != "" && strings.Contains(value, secret) })
}

// set gives the workload a variable.
func (s *startup) set(name, value string, from origin) error {
	const longestEntry = 128 << 10 // MAX_ARG_STRLEN
	if from.isHook {
		value = s.withUsersDirectories(name, value)
	}
	old, wasSet := s.env.Lookup(name)
	switch {
	case strings.Contains(value, "\x00"):
		return errors.New("the value holds a NUL byte, which no variable can; encode it, with base64 for example")
	case len(name)+len(value)+len("=\x00") > longestEntry:
		return errors.New("the value is over 128 KiB, which Linux cannot pass in a variable; have the program read it from a file")
	case from.isUsers && wasSet && old == value:
		return nil
	}
	if err := s.noteChange(name, value, from); err != nil {
		return err
	}
	s.env.Set(name, value)
	s.hasGrown = true
	return nil
}

func (s *startup) unset(name string, from origin) error {
	err := s.noteChange(name, "", from)
	s.env.Unset(name)
	return err
}

// noteChange comes before a variable gets a new value, and refuses a change that cannot be obeyed.
func (s *startup) noteChange(name, value string, from origin) error {
	before, isUsers := s.setByUser[name]
	if !isUsers {
		before.value, before.wasSet = s.env.Lookup(name)
	}
	if strings.HasPrefix(name, variablePrefix) && value != before.value {
		if err := s.takeLateSetting(name, value, from); err != nil {
			return err
		}
	}
	if isUsers && from.isHook && value != s.env.Get(name) {
		return fmt.Errorf("cannot change %s, whose value from %s hooks do not get; %s", name, before.file, adviceOnUsersFile)
	}
	// An env file that replaces an ordinary value, such as LANG, does not mean to hide the old one.
	mayHide := from.isHook || value == "" || s.holdsSecret(before.value)
	if mayHide && !strings.Contains(value, before.value) {
		if file := s.copiedByUser[name]; file != "" && from.isHook {
			return fmt.Errorf("cannot keep %s from the workload: %s refers to it, and the workload's user can write that file; remove the reference", name, file)
		}
		s.withholds = true
	}
	delete(s.setByUser, name)
	if from.isUsers {
		before.file = from.name
		s.setByUser[name] = before
	}
	s.forgetUser() // The variable may name the user or a directory.
	return nil
}

// takeLateSetting deals with an INITBOX_ variable that changes during the start. The settings were read
// before the first step, so only the user can still be named.
func (s *startup) takeLateSetting(name, value string, from origin) error {
	isForOthers := strings.HasPrefix(name, "INITBOX_WRAP_") || strings.HasPrefix(name, "INITBOX_INSPECT_") || environ.IsNoSetting(name)
	// The caller may have taken a variable that it obeys out of the workload's environment.
	isObeyed := value != "" && (value == os.Getenv(name) || name == variableOf("user") && value == s.User)
	if isForOthers || isObeyed || !from.isUsers && s.nameUserLate(name, value) {
		return nil
	}
	return fmt.Errorf("%s comes too late to change this start; check its name, and set it in the image or for the container, or use its flag", name)
}

// checkSize refuses an environment that the steps have made too large for any program to start with.
func (s *startup) checkSize() error {
	const least, most, pointerSize = 128 << 10, 6 << 20, 8 // The kernel allows a quarter of the stack, within these bounds.
	if !s.hasGrown {
		return nil
	}
	stack := ownLimit(unix.RLIMIT_STACK).Cur
	if chosen := s.limits[unix.RLIMIT_STACK]; chosen != nil {
		stack = chosen.Cur
	}
	size, limit := 0, int(min(max(stack/4, least), most))
	for _, entry := range slices.Concat(s.env.Env(), s.words.Strings()) {
		size += len(entry) + len("\x00") + pointerSize
	}
	if size > limit {
		return fmt.Errorf("cannot start: the environment is too large, at %d KiB where Linux passes %d KiB; have the program read the large values from files", size>>10, limit>>10)
	}
	return nil
}
