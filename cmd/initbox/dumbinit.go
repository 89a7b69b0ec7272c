package main

import (
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"initbox/internal/log"
	"initbox/reaper"
)

const dumbInitHelp = `Usage: dumb-init [OPTIONS] PROGRAM [ARGUMENT...]

  -c, --single-child     signal only the program, and give it no session (DUMB_INIT_SETSID=0)
  -r, --rewrite FROM:TO  forward signal FROM as TO, or drop it if TO is 0; repeatable
  -v, --verbose          tell each step (DUMB_INIT_DEBUG=1)
  -h, --help             print this help
  -V, --version          print the version
` + dropInFooter

func (d *dropIn) configureDumbInit(args []string) ([]string, error) {
	options, operands, err := getopt{
		short: "hvVcr:",
		long:  map[string]byte{"help": 'h', "verbose": 'v', "version": 'V', "single-child": 'c', "rewrite": 'r'},
	}.parse(args)
	if err != nil {
		return nil, err
	}
	session := os.Getenv("DUMB_INIT_SETSID") != "0"
	if os.Getenv("DUMB_INIT_DEBUG") == "1" {
		d.entrypoint.logging.Level = log.Info
	}
	for _, o := range options {
		switch o.letter {
		case 'c':
			session = false
		case 'r':
			if err := d.init.addRewrite(o.value); err != nil {
				return nil, fmt.Errorf("bad value %q for -r: %w", o.value, err)
			}
		case 'v':
			d.entrypoint.logging.Level = log.Info
		case 'h':
			d.answer = &answer{standardError(), dumbInitHelp}
			return nil, nil
		case 'V':
			d.answer = &answer{standardError(), "dumb-init v1.2.5 - " + versionLine()}
			return nil, nil
		}
	}
	d.init.Group = session && (d.init.Group || !d.init.option("group").isGiven())
	d.init.Mode.Like = reaper.DumbInitSingleChild
	if session {
		d.init.Mode.Like = reaper.DumbInit
		// A group in a session of its own is orphaned, and these three signals cannot stop an orphaned group.
		for _, sig := range []syscall.Signal{unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU} {
			d.init.rewriteByDefault(sig, unix.SIGSTOP)
		}
	}
	return operands, nil
}
