// Package gnupg finds the home that one of GnuPG's daemons serves, and the home that a process would use.
package gnupg

import (
	"cmp"
	"path"
	"strings"

	"initbox/internal/environ"
	"initbox/internal/procfs"
)

// Daemons are the programs that gpg starts once for each home.
var Daemons = []string{"gpg-agent", "dirmngr", "keyboxd", "scdaemon"}

// Home is the path of a home directory of GnuPG, or "" if the home is unknown.
type Home string

// HomeOf returns the home that a daemon serves. gpg gives it as an argument to a daemon that it starts.
func HomeOf(fs *procfs.FS, daemon int) Home {
	commandLine, _ := fs.CommandLine(daemon)
	args := strings.Split(commandLine, "\x00")
	for i, arg := range args {
		if home, ok := strings.CutPrefix(arg, "--homedir="); ok {
			return Home(home)
		}
		if arg == "--homedir" && i+1 < len(args) {
			return Home(args[i+1])
		}
	}
	env, _ := fs.Environment(daemon)
	return HomeIn(env)
}

// HomeIn returns the home that gpg uses in an environment.
func HomeIn(env environ.Env) Home {
	home := cmp.Or(env.Get("GNUPGHOME"), "~/.gnupg")
	below, inUsersHome := strings.CutPrefix(home, "~/")
	switch {
	case !inUsersHome:
		return Home(home)
	case env.Get("HOME") == "":
		return ""
	}
	return Home(env.Get("HOME") + "/" + below)
}

// From returns h as a clean, absolute path, for a process whose working directory is dir.
func (h Home) From(dir string) Home {
	switch {
	case h == "":
		return ""
	case path.IsAbs(string(h)):
		return Home(path.Clean(string(h)))
	}
	return Home(path.Join(dir, string(h)))
}

// LeadsTo reports whether two homes are one directory. It follows links, and so may meet a hung mount.
func (h Home) LeadsTo(fs *procfs.FS, other Home) bool {
	ours, err := fs.FileAt(string(h))
	if err != nil {
		return false
	}
	theirs, err := fs.FileAt(string(other))
	return err == nil && ours == theirs
}
