// Package install copies the running binary into a directory, with no shell and no cp.
package install

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/go-multierror"
	"golang.org/x/sys/unix"

	"initbox/internal/log"
	"initbox/internal/self"
	"initbox/internal/text"
)

// Name is the file name of the copy.
const Name = "initbox"

// Into installs this binary as dir/initbox, with links to it. Unless force is set, it writes
// no file when one of those names belongs to another program, or when no program can run from dir.
func Into(dir string, links []string, force bool) error {
	var problems *multierror.Error
	for _, name := range append([]string{Name}, links...) {
		problems = multierror.Append(problems, checkReplaceable(filepath.Join(dir, name), force))
	}
	if problems.ErrorOrNil() != nil {
		return problems
	}
	binary, err := os.ReadFile(self.Executable)
	if err != nil {
		binary, err = os.ReadFile(self.Path())
	}
	if err != nil {
		return fmt.Errorf("cannot read this binary: %w", err)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return fmt.Errorf("cannot create %s: %w; name a writable directory", dir, text.Cause(err))
	}
	var mount unix.Statfs_t
	if !force && unix.Statfs(dir, &mount) == nil && mount.Flags&unix.ST_NOEXEC != 0 {
		return fmt.Errorf("cannot install into %s: it is on a file system mounted noexec, so the copy could not run; "+
			"use another volume, such as an emptyDir with medium Memory, or --force if the copy will run from another mount", dir)
	}
	err = replace(dir, Name, func(path string) error { return writeProgram(path, binary) })
	for _, name := range links {
		if err == nil {
			err = replace(dir, name, func(path string) error { return os.Symlink(Name, path) })
		}
	}
	if err == nil && isDynamic() {
		log.Warnf("%s is not static, so it will not start in an image that lacks this one's C library; "+
			"install a release, or build with make or CGO_ENABLED=0", filepath.Join(dir, Name))
	}
	return err
}

// isDynamic reports whether the kernel had to load a dynamic linker to start this binary.
func isDynamic() bool {
	const atBase = 7 // AT_BASE is the linker's address, or 0.
	entries, _ := unix.Auxv()
	return slices.ContainsFunc(entries, func(entry [2]uintptr) bool { return entry[0] == atBase && entry[1] != 0 })
}

func checkReplaceable(path string, force bool) error {
	info, _ := os.Lstat(path)
	target, _ := os.Readlink(path)
	switch {
	case info == nil:
		return nil // If Lstat failed for another reason than a missing file, the write will report that reason.
	case info.IsDir():
		return fmt.Errorf("cannot replace %s: it is a directory; remove it, or name another place", path)
	case force, target == Name, isInitbox(path):
		return nil
	}
	return fmt.Errorf("cannot replace %s: it is not initbox; remove it, or use --force", path)
}

// isInitbox recognizes any version by a line of the build information that Go puts in a binary.
func isInitbox(path string) bool {
	const largest = 64 << 20
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > largest {
		return false
	}
	content, _ := os.ReadFile(path)
	return bytes.HasPrefix(content, []byte("\x7fELF")) && bytes.Contains(content, []byte("path\tinitbox/cmd/initbox\n"))
}

// replace calls create with a temporary name, and renames the result into place. So a running copy is
// not disturbed, and a failure leaves the old file whole.
func replace(dir, name string, create func(path string) error) error {
	path := filepath.Join(dir, name)
	temporary := filepath.Join(dir, fmt.Sprintf(".%s.%x", Name, rand.Uint64()))
	err := create(temporary)
	if err == nil {
		err = os.Rename(temporary, path)
	}
	if err != nil {
		_ = os.Remove(temporary) // It may never have been made.
		return fmt.Errorf("cannot write %s: %w; it needs a writable directory with room for a second copy", path, text.Cause(err))
	}
	log.Infof("installed %s", path)
	return nil
}

func writeProgram(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	// The mode ignores the umask, since the container that runs the copy may have another user.
	return cmp.Or(err, file.Chmod(0o755), file.Sync(), file.Close())
}
