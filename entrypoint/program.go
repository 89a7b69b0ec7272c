package entrypoint

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"

	"initbox/internal/log"
	"initbox/internal/proc"
	"initbox/internal/program"
	"initbox/internal/self"
	"initbox/internal/syntax"
	"initbox/internal/text"
)

func (s *startup) parseProgram(written string) error {
	words, err := syntax.ParseCommand(written)
	if err == nil {
		s.program = words
	}
	return err
}

func (s *startup) parseProgramArgs(written string) (err error) {
	s.programArgs, err = syntax.ParseWords(written)
	return err
}

// chooseProgram settles the workload's command line, and reports whether that program gets the set-up.
// It comes after the env files, which may set PATH.
func (s *startup) chooseProgram(hasSetUp bool) (getsSetUp bool) {
	// The arguments of another program may be a script with a ${name%.txt} of its own.
	words, malformed := s.parseArguments()
	s.words = words
	s.withdraw("expand")
	if s.NoSetUp {
		return false
	}
	innerLength, isKnown := s.innerInitboxLength(words)
	if !isKnown {
		if len(s.programArgs) > 0 {
			s.report("program-args", s.ProgramArgs, errors.New("cannot tell where the flags of the inner initbox end; put -- before the program"))
		}
		return true
	}
	main, args, isMain := s.splitAtMainProgram(words[innerLength:])
	if !isMain {
		s.skipSetUp(words[innerLength:], hasSetUp)
		return false
	}
	s.report("", "", cannotExpand(malformed))
	getsSetUp = !asksForText(args.Strings())
	line := slices.Concat(main, args)
	if getsSetUp && len(line) > 0 {
		line = s.withProgramArgs(line)
	}
	s.words = slices.Concat(words[:innerLength], line)
	return getsSetUp
}

func (s *startup) parseArguments() (words syntax.Words, malformed error) {
	var problems *multierror.Error
	for _, arg := range s.args {
		word := syntax.Literal(arg)
		if s.Expand {
			word, malformed = syntax.ParseArgument(arg)
			problems = multierror.Append(problems, malformed)
		}
		words = append(words, word)
	}
	return words, problems.ErrorOrNil()
}

// innerInitboxLength counts the words with which the workload calls initbox again, as when a chart's args
// repeat the image's ENTRYPOINT. The program is chosen from the words after them. Without a "--" after
// that initbox's flags, the length is not known.
func (s *startup) innerInitboxLength(words syntax.Words) (length int, isKnown bool) {
	written := words.Strings()
	runsRest := func(name string) bool { return name == "init" || name == "entrypoint" }
	if len(words) == 0 {
		return 0, true
	}
	name := filepath.Base(written[0])
	if proc.RunsItsArguments(name) || runsRest(strings.TrimPrefix(name, "initbox-")) {
		length = 1
	} else if len(words) > 1 && runsRest(written[1]) {
		length = 2
	}
	if length == 0 || !self.IsCommandAt(written[0], s.env.Env()) {
		return 0, true
	}
	rest := written[length:]
	isScript := strings.HasSuffix(name, ".sh") // All the arguments of such a name are the workload's.
	if len(rest) == 0 || !strings.HasPrefix(rest[0], "-") || isScript && rest[0] != "--" {
		return length, true
	}
	end := slices.Index(rest, "--")
	return length + end + 1, end >= 0
}

// splitAtMainProgram returns the words that start the main program, and the arguments that the user has
// given it. Without --program, any workload is the main program.
func (s *startup) splitAtMainProgram(given syntax.Words) (main, args syntax.Words, isMain bool) {
	if len(given) == 0 {
		return s.program, nil, true
	}
	if s.program == nil {
		return given[:1], given[1:], true
	}
	first, name := s.likelyText(given[0]), s.likelyText(s.program[0])
	if first != name && (strings.HasPrefix(first, "-") || !s.isProgram(first)) {
		return s.program, given, true
	}
	return given[:1], given[1:], filepath.Base(first) == filepath.Base(name)
}

// withProgramArgs puts the words of --program-args after the program's name, unless the user has typed
// them there: a program such as redis refuses a second config file.
func (s *startup) withProgramArgs(line syntax.Words) syntax.Words {
	s.withdraw("program-args")
	given := line[1:]
	isSame := func(a, b syntax.Text) bool { return s.likelyText(a) == s.likelyText(b) }
	if len(given) >= len(s.programArgs) && slices.EqualFunc(given[:len(s.programArgs)], s.programArgs, isSame) {
		return line
	}
	return slices.Concat(line[:1], s.programArgs, given)
}

// skipSetUp lets another program than the main one run, unless the user has most likely meant the main one.
func (s *startup) skipSetUp(given syntax.Words, hasSetUp bool) {
	if !hasSetUp && (len(s.programArgs) == 0 || s.isBesideWorkload.Load()) {
		return
	}
	other, main := text.WithoutSecret(given[0].String()), s.likelyText(s.program[0])
	var line []string
	for _, word := range given {
		line = append(line, s.likelyText(word))
	}
	switch {
	case !s.isProgram(main):
		s.report("program", s.Program, fmt.Errorf("cannot tell whether %s is the main program, since %s is not found; "+
			`correct that name, or use "initbox exec" to run a program without the set-up`, other, s.program[0]))
	case slices.Contains(launchedBy(line), filepath.Base(main)):
		s.report("program", s.Program, fmt.Errorf("cannot start %s through %s, since it would get neither its set-up nor its arguments; "+
			"start it directly, and move the rest to --set, --run or a hook", s.program[0], other))
	case hasSetUp && s.dry:
		s.tell("skip the set-up, since %s is not the main program", other)
	case !s.record.isInner && (hasSetUp || mentions(line, main)):
		log.Warnf("skipping the set-up, since %s is not the main program %s", other, s.program[0])
	}
}

// launchers are the usual programs and words of the shell that run what follows them.
var launchers = strings.Fields(`sh ash bash dash zsh env nice nohup setsid stdbuf ionice taskset timeout tini dumb-init
	exec time if then else do {`)

// launchedBy returns the base names of the programs that a launcher's command line starts, as in sh -c 'exec app'.
// It is a guess, which must not take the postgres in sh -c 'psql -U postgres' for a program.
func launchedBy(line []string) (names []string) {
	if !slices.Contains(launchers, filepath.Base(line[0])) {
		return nil
	}
	script := strings.NewReplacer(`"`, "", "'", "").Replace(strings.Join(line, " "))
	for command := range strings.FieldsFuncSeq(script, func(r rune) bool { return strings.ContainsRune(";&|\n", r) }) {
		words := strings.Fields(command)
		for len(words) > 0 && isBeforeProgram(words[0]) {
			takesValue := words[0] == "-u" || strings.HasPrefix(words[0], "-") && strings.HasSuffix(words[0], "o") // As in env -u NAME and bash -eo pipefail.
			words = words[1:]
			if takesValue && len(words) > 0 {
				words = words[1:]
			}
		}
		if len(words) > 0 && !asksForText(words[1:]) {
			names = append(names, filepath.Base(words[0]))
		}
	}
	return names
}

func isBeforeProgram(word string) bool {
	return strings.ContainsAny(word[:1], "-0123456789") || strings.Contains(word, "=") || slices.Contains(launchers, filepath.Base(word))
}

func asksForText(args []string) bool {
	return len(args) == 1 && (args[0] == "--help" || args[0] == "--version")
}

// mentions reports whether a line may start a program in a way that launchedBy does not know, as gosu does.
// An entrypoint in the line will deal with that program itself.
func mentions(line []string, name string) bool {
	words := strings.Fields(strings.Join(line[1:], " "))
	return !slices.Contains(words, "entrypoint") && slices.ContainsFunc(words, func(word string) bool { return filepath.Base(word) == filepath.Base(name) })
}

// likelyText returns the first argument that a word gives. It returns the word as it was written if
// that fails, as when a hook has yet to set a variable.
func (s *startup) likelyText(word syntax.Text) string {
	if args, _ := (syntax.Words{word}).Expand(s.env.Lookup); len(args) > 0 {
		return args[0]
	}
	return word.String()
}

func (s *startup) isProgram(name string) bool {
	file, err := program.Find(name, s.env.Env())
	return err == nil && program.Executable(file)
}
