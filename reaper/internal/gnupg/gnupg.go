// Package gnupg finds the home that one of GnuPG's daemons serves, and the home that a process would use.
package gnupg

import (
	"os"
	"path"
	"strings"

	"initbox/internal/environ"
	"initbox/internal/procfs"
)

// Daemons are the programs that gpg starts once for each home.
var Daemons = []string{"gpg-agent", "dirmngr", "keyboxd", "scdaemon"}

// Home is the path of a home directory of GnuPG, or "" if that is unknown.
type Home string

// HomeOf returns the home that a daemon serves. gpg gives it as an argument to a daemon that it starts.
func HomeOf(fs *procfs.FS, daemon int) Home {
	commandLine, _ := fs.CommandLine(daemon)
	args := strings.Split(commandLine, "\x00")
	for i, arg := range args {
		if home, ok := strings.CutPrefix(arg, "--homedir="); ok {
			return Home(home)
		} else if arg == "--homedir" && i+1 < len(args) {
			return Home(args[i+1])
		}
	}
	env, _ := fs.Environment(daemon)
	return HomeIn(env)
}

// HomeIn returns the home that gpg uses in an environment.
func HomeIn(env environ.Env) Home {
	if home := env.Get("GNUPGHOME"); home != "" || env.Get("HOME") == "" {
		return Home(home)
	}
	return Home(env.Get("HOME") + "/.gnupg")
}

// IsPathOf reports whether h leads to a daemon's home, as far as the two paths alone can tell. gpg
// makes a path absolute before it hands it on, so one that is not stands for any path that ends in it.
func (h Home) IsPathOf(daemons Home) bool {
	if h == "" || daemons == "" {
		return false
	}
	ours, theirs := path.Clean(strings.TrimPrefix(string(h), "~/")), path.Clean(string(daemons))
	return ours == theirs || !path.IsAbs(ours) && strings.HasSuffix(theirs, "/"+ours)
}

// LeadsTo is IsPathOf that also follows links, and so may block. A home that is gone is nobody's.
func (h Home) LeadsTo(daemons Home) bool {
	theirs, err := os.Stat(string(daemons))
	if err != nil {
		return false
	}
	ours, err := os.Stat(string(h))
	return h.IsPathOf(daemons) || err == nil && os.SameFile(ours, theirs)
}
