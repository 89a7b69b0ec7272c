package shorthand

// SlowWorker takes its time after the first SIGTERM, and tells of each.
const SlowWorker = `sh -c 'trap "echo TERM; n=30" TERM; n=-1; echo ready; while [ $n != 0 ]; do [ $n = -1 ] || n=$((n-1)); sleep 0.01; done 2>&-; echo clean'`

// Leftovers are programs that say "done" once they have had SIGTERM and the time to clean up.
var Leftovers = map[string]string{
	"tidy*":  Script + `trap 'sleep 0.1 && echo done; exit' TERM; echo >"$1"; while :; do sleep 0.01; done 2>/dev/null`,
	"stuck*": Script + `trap '' TERM; echo >"$1"; exec sleep 1000`,
	// This one needs its child in order to shut down.
	"app*":    Script + `trap 'sleep 0.2; kill -0 $! && [ ! -e hit ] && echo helped; exit' TERM; ./helper "$1" & wait`,
	"helper*": Script + `trap 'mkdir hit; echo done; exit' TERM; echo >"$1"; while :; do sleep 0.01; done 2>/dev/null`,
	// This one outlives SIGTERM, and leaves only when its child has.
	"parent*": Script + `trap : TERM; ./tidy "$1" & until wait; do :; done`,
}

// Leaving is a script that starts a leftover, waits until that is set, and then does the rest.
func Leaving(leftover, rest string) string {
	return "mkfifo set; " + leftover + " set & read _ <set; " + rest
}

// GPGHome is short, as the path of the agent's socket has to be.
const GPGHome = `export GNUPGHOME=$(mktemp -d "$HOME/g.XXX"); `

// Detached keeps a background command from holding the output.
const Detached = " >/dev/null 2>&1 "

// Script is the first line of a shell script.
const Script = "#!/bin/sh\n"
