// Package gnupg tells the daemons of a GnuPG home that many runs share from those of one run's own.
package gnupg

import (
	"cmp"
	"iter"
	"os"
	"strings"

	"initbox/internal/environ"
	"initbox/internal/procfs"
)

// Daemons are the programs that gpg starts once for each home.
var Daemons = []string{"gpg-agent", "dirmngr", "keyboxd", "scdaemon"}

// IsShared reports whether daemon serves the home that the caller was started with. Our own
// environment will not do, since a caller may give each run a new home. It counts only if one of the
// other runs has that home too, as under a script that has exported it.
func IsShared(fs *procfs.FS, daemon, caller int, otherRuns iter.Seq[int]) bool {
	args, _ := fs.CommandLine(daemon)
	env, _ := fs.Environment(daemon)
	home, err := os.Stat(cmp.Or(homeInArguments(strings.Split(args, "\x00")), homeInEnvironment(env)))
	if err != nil {
		return false
	}
	names := func(env []string) bool {
		named, err := os.Stat(homeInEnvironment(env))
		return err == nil && os.SameFile(home, named)
	}
	callers, _ := fs.Environment(caller)
	switch {
	case names(callers):
		return true
	case !names(os.Environ()):
		return false
	case caller == procfs.Self || len(callers) == 0: // It is out of sight, so ours is all that we know.
		return true
	}
	for pid := range otherRuns {
		if theirs, _ := fs.Environment(pid); names(theirs) {
			return true
		}
	}
	return false
}

// homeInArguments is how gpg tells a daemon that it starts.
func homeInArguments(args []string) string {
	for i, arg := range args {
		if home, ok := strings.CutPrefix(arg, "--homedir="); ok {
			return home
		} else if arg == "--homedir" && i+1 < len(args) {
			return args[i+1]
		}
	}
	return ""
}

func homeInEnvironment(env environ.Env) string {
	if home := env.Get("GNUPGHOME"); home != "" || env.Get("HOME") == "" {
		return home
	}
	return env.Get("HOME") + "/.gnupg"
}
