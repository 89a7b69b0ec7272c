package program

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"initbox/internal/exit"
	"initbox/internal/text"
)

// NoPIDFree explains EAGAIN from fork.
const NoPIDFree = `no PID is free; raise the PID limit, or find what uses them up with "initbox health"`

// Explain turns the error of a fork or an exec of path into one that names the cause. The kernel's
// own error misleads: a script whose interpreter is missing is "not found" itself.
func Explain(path string, err error) error {
	var why string
	switch {
	case errors.Is(err, unix.EAGAIN):
		why = NoPIDFree
	case errors.Is(err, unix.E2BIG):
		why = "its arguments and environment are too large, or one value is over 128 KiB; pass large values in files"
	case errors.Is(err, unix.ETXTBSY):
		why = "it is still open for writing; wait until it has been copied"
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.EACCES), errors.Is(err, unix.ENOEXEC):
		why = diagnose(path)
	}
	return exit.With(exit.CannotRun, startError{path, cmp.Or(why, err.Error()), err})
}

// diagnose returns what is wrong with path as a program, or "".
func diagnose(path string) string {
	if why := diagnoseAccess(path); why != "" {
		return why
	}
	head := readHead(path)
	switch {
	case head.isELF():
		return diagnoseELF(path, head)
	case head.isScript():
		return diagnoseInterpreter(head)
	case head.isBinary():
		return "it is neither a Linux program nor a script; check that it was built for Linux and copied whole"
	case len(head) > 0 && !Executable(Shell):
		return "it has no #! line, and there is no " + Shell + " to run it; add a #! line that names an interpreter"
	}
	return ""
}

func diagnoseAccess(path string) string {
	info, err := os.Stat(path)
	var mount unix.Statfs_t
	switch {
	case errors.Is(err, unix.EACCES):
		return fmt.Sprintf("uid %d may not enter a directory on the way to it; fix that with chmod", os.Getuid())
	case err != nil:
		return text.Cause(err).Error()
	case info.IsDir():
		return "it is a directory; name a program"
	case !info.Mode().IsRegular():
		return "it is not a regular file; name a program"
	case Executable(path):
		return ""
	case unix.Statfs(path, &mount) == nil && mount.Flags&unix.ST_NOEXEC != 0:
		return "it is on a file system mounted noexec; move it, or mount that without noexec"
	}
	return fmt.Sprintf("it is not executable by uid %d (mode %04o); fix that with chmod +x", os.Getuid(), info.Mode().Perm())
}

func diagnoseELF(path string, head head) string {
	if arch := head.architecture(); arch != runtime.GOARCH {
		return fmt.Sprintf("it is built for another architecture, %s, and this machine is %s; use a build for %[2]s", arch, runtime.GOARCH)
	}
	if loader := dynamicLoader(path, head); loader != "" && !Executable(loader) {
		return "its dynamic loader " + loader + " is not found; use an image with the C library that it was built for, or a static build"
	}
	return ""
}
