package proc

import (
	"path"
	"slices"
	"strings"

	"initbox/internal/procfs"
)

var (
	// small inits start at most one program, and supervisors start many.
	small       = []string{"tini", "tini-static", "docker-init", "podman-init", "dumb-init", "catatonit", "pause"}
	supervisors = []string{"init", "systemd", "s6-svscan", "runit"}
	others      = slices.Concat(small, supervisors)
	// scripts are the drop-in names that stand for shell scripts. A process has such a name under the
	// original script too, so only an executable with the name is initbox.
	scripts = []string{"entrypoint.sh", "docker-entrypoint.sh", "uid_entrypoint.sh"}
)

// KeeperName is what ps shows for the keeper of an "initbox wrap".
const KeeperName = "initbox-keeper"

// IsInitbox reports whether a process or a file has one of initbox's own names.
func IsInitbox(name string) bool { return strings.HasPrefix(name, "initbox") }

// RunsItsArguments reports whether a program of this name is an init or an entrypoint, whose arguments are a command.
func RunsItsArguments(name string) bool {
	return slices.Contains(small, name) || slices.Contains(scripts, name)
}

// IsSupervisor reports whether an init of this name may have started any number of its children itself.
func IsSupervisor(name string) bool { return slices.Contains(supervisors, name) }

// RecognizeInit reports whether p is an init, and whether that init is certainly initbox.
func RecognizeInit(fs *procfs.FS, p procfs.Process) (isInit, isInitbox bool) {
	executable, _ := fs.Executable(p.PID) // If the link cannot be read, the process's name has to do.
	program := path.Base(executable)
	isInitbox = IsInitbox(p.Name) || IsInitbox(program) || slices.Contains(scripts, program)
	return isInitbox || slices.Contains(others, p.Name) || slices.Contains(others, program), isInitbox
}
