// Package envdump lets a shell write out its environment by starting our own binary, whichever
// program that is. The image may lack env(1), and no two shells print their exports alike.
//
// The initializer writes the dump and exits, so the program's main knows nothing of it and never runs.
// Go initializes packages in the order of their paths, each when its imports have been. This package
// must import nothing but syscall: then it comes before package os, and so before every package of
// an importer's that uses os, however indirectly.
package envdump

import "syscall"

// Variable makes this binary write a dump to standard output and exit, whatever its value is.
const Variable = "INITBOX_INTERNAL_DUMP"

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

// dump ends each NAME=VALUE with a NUL, and the whole with one more.
func dump() error {
	if err := syscall.Unsetenv(Variable); err != nil {
		return err
	}
	var content []byte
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

// Parse returns the environments that were dumped one after the other into content. It leaves out
// a dump that was cut short.
func Parse(content []byte) (dumps [][]string) {
	var entries []string
	start := 0
	for i, c := range content {
		if c != 0 {
			continue
		}
		if i > start {
			entries = append(entries, string(content[start:i]))
		} else {
			dumps = append(dumps, entries)
			entries = nil
		}
		start = i + 1
	}
	return dumps
}
