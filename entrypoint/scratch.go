package entrypoint

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"initbox/internal/procfs"
)

// scratchFile is a file of ours that other processes open by its path.
type scratchFile struct {
	*os.File
	path     string
	isOnDisk bool
}

// temporaryDirectories are tried in this order.
func temporaryDirectories() []string { return []string{os.TempDir(), "/dev/shm"} }

// newScratchFile makes a file in memory, which needs no writable directory, or else one on disk.
func newScratchFile() (scratchFile, error) {
	if fd, path := inMemory(); path != "" {
		return scratchFile{os.NewFile(uintptr(fd), path), path, false}, nil
	}
	for _, dir := range temporaryDirectories() {
		if file, err := os.CreateTemp(dir, "initbox-"); err == nil {
			return scratchFile{file, file.Name(), true}, nil
		}
	}
	return scratchFile{}, errors.New("there is neither /proc nor a writable /tmp or /dev/shm; mount one of them")
}

// inMemory returns a new file and its path, or "" for the path if it can make none.
func inMemory() (fd int, path string) {
	fd, err := unix.MemfdCreate("initbox", unix.MFD_CLOEXEC)
	if err != nil {
		return -1, ""
	}
	path = pathForOthers(fd)
	if path == "" {
		_ = unix.Close(fd)
	}
	return fd, path
}

// pathForOthers returns the path in /proc of one of our descriptors, or "" if our children cannot open it.
// Such a path works even in a process that has closed its inherited descriptors.
func pathForOthers(fd int) string {
	pid, err := new(procfs.FS).OwnPID()
	isOpen, _ := unix.PrctlRetInt(unix.PR_GET_DUMPABLE, 0, 0, 0, 0)
	if err != nil || isOpen != 1 {
		return ""
	}
	return fmt.Sprintf("/proc/%d/fd/%d", pid, fd)
}

func (f scratchFile) remove() {
	_ = f.Close()
	if f.isOnDisk {
		_ = os.Remove(f.path) // A hook may have removed it.
	}
}
