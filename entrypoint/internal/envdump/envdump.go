// Package envdump lets a shell write out its environment, umask, directory and limits by starting our own
// binary, whichever program that is. The image may lack env(1), and no two shells print such things alike.
//
// The initializer writes the dump and exits, so the program's main knows nothing of it and never runs.
// Go initializes packages in the order of their paths, each when its imports have been. This package
// must import nothing but syscall: then it comes before package os, and so before every package of
// an importer's that uses os, however indirectly.
package envdump

import (
	"syscall"
	"unsafe"
)

// Variable makes this binary write a dump to standard output and exit, if its value is 1.
const Variable = "INITBOX_INTERNAL_DUMP"

// State is what a program inherits from its shell.
type State struct {
	Numbers
	Directory string
	Env       []string
}

// Numbers begin a dump, as they lie in memory: the same binary writes and reads them. The Directory and
// the Env follow, each entry ended by a NUL.
type Numbers struct {
	Umask int
	// Limits has an entry for each resource, at the resource's number.
	Limits [16]syscall.Rlimit
}

func (n *Numbers) bytes() []byte { return unsafe.Slice((*byte)(unsafe.Pointer(n)), unsafe.Sizeof(*n)) }

func init() {
	if value, _ := syscall.Getenv(Variable); value != "1" {
		return
	}
	if err := dump(); err != nil {
		_ = writeAll(syscall.Stderr, []byte("initbox: cannot write out the environment: "+err.Error()+"\n"))
		const failure = 125 // This is exit.Failure, whose package imports os.
		syscall.Exit(failure)
	}
	syscall.Exit(0)
}

func dump() error {
	directory, _ := syscall.Getwd() // A directory that was removed has no name, and nobody can change to it.
	_ = syscall.Unsetenv(Variable)  // It cannot fail on Linux.
	// The runtime has raised the limit on open files. It restores the limit for an exec, even one that fails.
	_ = syscall.Exec("", nil, nil)
	numbers := Numbers{Umask: syscall.Umask(0)}
	for resource := range numbers.Limits {
		_ = syscall.Getrlimit(resource, &numbers.Limits[resource]) // Every kernel has these resources.
	}
	content := append(numbers.bytes(), directory+"\x00"...)
	for _, entry := range syscall.Environ() {
		content = append(content, entry+"\x00"...)
	}
	return writeAll(syscall.Stdout, append(content, 0))
}

func writeAll(fd int, content []byte) error {
	for len(content) > 0 {
		n, err := syscall.Write(fd, content)
		if err == nil {
			content = content[n:]
		} else if err != syscall.EINTR {
			return err
		}
	}
	return nil
}

// Parse reads a dump, and reports whether it is whole.
func Parse(content []byte) (state State, isWhole bool) {
	content = content[copy(state.bytes(), content):]
	var entries []string
	start := 0
	for i, c := range content {
		if c == 0 {
			entries = append(entries, string(content[start:i]))
			start = i + 1
		}
	}
	if len(entries) < 2 || entries[len(entries)-1] != "" {
		return state, false
	}
	state.Directory, state.Env = entries[0], entries[1:len(entries)-1]
	return state, true
}
