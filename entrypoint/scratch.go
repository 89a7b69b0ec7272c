package entrypoint

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"initbox/entrypoint/internal/textfile"
	"initbox/internal/procfs"
)

// scratchFile is a file of ours that other processes open by its path.
type scratchFile struct {
	// fd is a bare descriptor so that no finalizer closes it while the path is in use.
	fd   int
	path string
}

// newScratchFile tries each way to make a scratch file, and returns the first result.
func newScratchFile(ways ...func() *scratchFile) (*scratchFile, error) {
	for _, way := range ways {
		if file := way(); file != nil {
			return file, nil
		}
	}
	return nil, errors.New("there is neither /proc nor a writable /tmp or /dev/shm; mount one of them")
}

// inMemory makes a scratch file that needs no writable directory, or returns nil. The path leads through
// our own descriptor in /proc, so it works even in a process that has closed its inherited descriptors.
func inMemory() *scratchFile {
	pid, err := new(procfs.FS).OwnPID()
	if err != nil {
		return nil
	}
	fd, err := unix.MemfdCreate("initbox", unix.MFD_CLOEXEC)
	if err != nil {
		return nil
	}
	return &scratchFile{fd, fmt.Sprintf("/proc/%d/fd/%d", pid, fd)}
}

// noDescriptor is the fd of a scratch file on disk.
const noDescriptor = -1

// onDisk makes a scratch file in a temporary directory, or returns nil.
func onDisk() *scratchFile {
	for _, dir := range []string{os.TempDir(), "/dev/shm"} {
		if file, err := os.CreateTemp(dir, "initbox-"); err == nil && file.Close() == nil {
			return &scratchFile{noDescriptor, file.Name()}
		}
	}
	return nil
}

// read returns what other processes have written. They opened the file anew, so our offset is still 0.
func (f *scratchFile) read() ([]byte, error) {
	if f.fd == noDescriptor {
		return textfile.Read(f.path)
	}
	return textfile.ReadFrom(f.fd)
}

func (f *scratchFile) remove() {
	if f.fd == noDescriptor {
		_ = os.Remove(f.path) // A hook may have removed it.
	} else {
		_ = unix.Close(f.fd)
	}
}
