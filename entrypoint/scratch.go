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

// newScratchFile makes one in the first way that works.
func newScratchFile(ways ...func() *scratchFile) (*scratchFile, error) {
	for _, way := range ways {
		if file := way(); file != nil {
			return file, nil
		}
	}
	return nil, errors.New("there is neither /proc nor a writable /tmp or /dev/shm; mount one of them")
}

// inMemory needs no writable directory. Its path leads through our own descriptor, so it still
// works in a process that has closed the ones it inherited.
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

const noDescriptor = -1

func onDisk() *scratchFile {
	for _, dir := range []string{os.TempDir(), "/dev/shm"} {
		if file, err := os.CreateTemp(dir, "initbox-"); err == nil && file.Close() == nil {
			return &scratchFile{noDescriptor, file.Name()}
		}
	}
	return nil
}

// read returns what others have written. They opened the file anew, so our descriptor is at its start.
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
