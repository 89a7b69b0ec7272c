package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"initbox/cmd/initbox/internal/values"
	"initbox/internal/log"
	"initbox/internal/notices"
	"initbox/internal/signals"
	"initbox/internal/sys"
	"initbox/reaper"
)

const tiniHelp = `Usage: tini [OPTIONS] -- PROGRAM [ARGUMENT...]

  -s          adopt orphans when not PID 1 (TINI_SUBREAPER)
  -g          signal the program's whole process group (TINI_KILL_PROCESS_GROUP)
  -e STATUS   report STATUS as 0; repeatable
  -p SIGNAL   receive SIGNAL when the parent dies
  -w          warn of each orphan that is reaped
  -v          tell each step (TINI_VERBOSITY)
  -l          print the licence notices
  -h          print this help
  --version   print the version
` + dropInFooter

func (d *dropIn) configureTini(args []string) ([]string, error) {
	if slices.Equal(args, []string{"--version"}) {
		// Docker takes what stands between "tini version " and " - " for the version.
		d.answer = &answer{standardOutput(), "tini version 0.19.0 - " + versionLine()}
		return nil, nil
	}
	options, operands, err := parseTiniArguments(args)
	if err != nil {
		return nil, err
	}
	_, subreaper := os.LookupEnv("TINI_SUBREAPER")
	_, group := os.LookupEnv("TINI_KILL_PROCESS_GROUP")
	d.init.Group = d.init.Group || group
	for _, o := range options {
		switch o.letter {
		case 's':
			subreaper = true
		case 'g':
			d.init.Group = true
		case 'w':
			d.init.Mode.WarnOfOrphans = true
		case 'v':
			d.entrypoint.logging.Level = log.Info
		case 'e':
			err = onto(&d.init.OKExits, values.Between(0, 255))(o.value)
		case 'p':
			d.init.Mode.ParentDeathSignal, err = signals.Parse(o.value)
		case 'l':
			d.answer = &answer{standardOutput(), notices.Text}
			return nil, nil
		case 'h':
			d.answer = &answer{standardOutput(), tiniHelp}
			return nil, nil
		}
		if err != nil {
			return nil, fmt.Errorf("bad value %q for -%c: %w", o.value, o.letter, err)
		}
	}
	if verbosity, set := os.LookupEnv("TINI_VERBOSITY"); set {
		level, _ := strconv.Atoi(verbosity) // tini too takes anything but a number for 0.
		d.entrypoint.logging.Level = min(log.Error+log.Level(max(level, 0)), log.Info)
	}
	d.init.Mode.Like, d.init.Mode.Subreaper = reaper.Tini, subreaper
	getsOrphans := subreaper || os.Getpid() == 1 || sys.IsSubreaper()
	if !getsOrphans && len(operands) > 0 {
		log.Configure(d.entrypoint.logging)
		log.Warnf("not PID 1 and not a subreaper, so orphans will not be reaped here; use -s or set TINI_SUBREAPER")
	}
	d.init.rewriteByDefault(unix.SIGTTIN, 0)
	d.init.rewriteByDefault(unix.SIGTTOU, 0)
	return operands, nil
}

// parseTiniArguments leaves the flags after the program's name to the program, as tini on musl does.
// tini on glibc drops the "--" in "tini PROGRAM -- ARGUMENTS", and images rely on that too.
func parseTiniArguments(args []string) ([]letterOption, []string, error) {
	options, operands, err := getopt{short: "p:hvwgle:s"}.parse(args)
	beforeProgram := args[:len(args)-len(operands)]
	if err != nil || slices.Contains(beforeProgram, "--") {
		return options, operands, err
	}
	first := slices.IndexFunc(operands, func(arg string) bool { return len(arg) > 1 && arg[0] == '-' })
	if first >= 0 && operands[first] == "--" {
		operands = slices.Delete(operands, first, first+1)
	}
	return options, operands, nil
}
