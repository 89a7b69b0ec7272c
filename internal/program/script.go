package program

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// CheckScript reports what would keep a script from running when it is handed to its interpreter,
// or to the shell if it has no #! line.
func CheckScript(path string) error {
	head := readHead(path)
	if head.isScript() {
		return cannotRun(path, diagnoseInterpreter(head))
	}
	return CheckShellScript(path)
}

// CheckShellScript reports what would keep the shell from reading a script as it was meant.
func CheckShellScript(path string) error {
	head := readHead(path)
	firstLine, _, _ := bytes.Cut(head, []byte{'\n'})
	switch {
	case unix.Access(path, unix.R_OK) != nil:
		return cannotRun(path, fmt.Sprintf("it is not readable by uid %d; fix that with chmod +r", os.Getuid()))
	case !Executable(Shell):
		return cannotRun(path, "it needs "+Shell+", which the image lacks; add a shell, or use a program in its place")
	case bytes.HasSuffix(firstLine, []byte{'\r'}):
		return cannotRun(path, "its lines end in CR LF, which the shell does not understand; save it with LF line ends")
	case bytes.HasPrefix(head, []byte("\ufeff")):
		return cannotRun(path, "it begins with a byte-order mark, which the shell does not understand; save it without one")
	}
	return nil
}

func diagnoseInterpreter(head head) string {
	if why := diagnoseLineEnd(head); why != "" {
		return why
	}
	interpreter, _ := head.shebang()
	if interpreter == "" {
		return "its #! line names no interpreter; add one, such as #!" + Shell
	}
	if _, err := os.Stat(interpreter); errors.Is(err, unix.ENOENT) {
		return "its interpreter " + interpreter + " is not found; add that to the image, or change the #! line"
	}
	why := diagnoseAccess(interpreter)
	if head := readHead(interpreter); why == "" && head.isELF() {
		why = diagnoseELF(interpreter, head)
	}
	if why != "" {
		return "its interpreter " + interpreter + " cannot be run: " + why
	}
	return ""
}

// diagnoseLineEnd finds a CR on the #! line where it is sure to be fatal. Some interpreters, such as Perl, cope.
func diagnoseLineEnd(head head) string {
	const format = "its first line ends in CR LF, so %s %q; save it with LF line ends"
	interpreter, argument := head.shebang()
	switch name := filepath.Base(interpreter); {
	case strings.HasSuffix(interpreter, "\r"):
		return fmt.Sprintf(format, "the kernel looks for", interpreter)
	case !strings.HasSuffix(argument, "\r"):
	case strings.HasSuffix(name, "sh"), name == "env" && !strings.HasPrefix(argument, "-"):
		return fmt.Sprintf(format, name+" is given", argument)
	}
	return ""
}
