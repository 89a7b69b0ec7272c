package entrypoint

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/go-multierror"
	"golang.org/x/sys/unix"

	"initbox/entrypoint/internal/volume"
	"initbox/internal/procfs"
)

// tryDirectories checks that the final user can use each directory. It comes after the change of
// user, since only the kernel can say what modes, ACLs and a file server will allow.
func (s *startup) tryDirectories() error {
	var problems *multierror.Error
	// realNames maps each directory that was made to its entry, and is how a mount finds the directory above it.
	realNames := map[string]*directory{}
	for _, d := range s.directories {
		if d.made.name == "" {
			continue
		}
		if name, err := filepath.EvalSymlinks(volume.Absolute(d.made.name)); err == nil {
			realNames[name] = d
		}
		problems = multierror.Append(problems, d.unlessOptional(s.tryDirectory(d)))
	}
	if problems.ErrorOrNil() != nil || len(realNames) == 0 || s.chown == volume.Top {
		return problems.ErrorOrNil()
	}
	return checkMountsBelow(realNames)
}

func (s *startup) tryDirectory(d *directory) error {
	if d.isLeftToUser {
		if err := s.createAndGive(d, volume.Guard{}); err != nil {
			return err
		}
	}
	needs := uint32(unix.R_OK | unix.W_OK | unix.X_OK)
	if mode, err := d.mode.resolve(s); d.mode.isGiven() && err == nil {
		needs &= mode >> 6 // The owner's bits.
	}
	err := unix.Access(d.made.name, needs)
	if err == nil {
		return nil
	}
	why := ""
	var stat unix.Stat_t
	if unix.Stat(d.made.name, &stat) != nil {
		why = ", at a directory above it"
	} else if err != unix.EROFS {
		why = fmt.Sprintf(", since it belongs to %d:%d with mode %04o", stat.Uid, stat.Gid, stat.Mode&^unix.S_IFMT)
	}
	return fmt.Errorf("cannot use %s as uid %d: %w%s%s", d.made.shown, os.Geteuid(), err, why, adviceOnWriting(err))
}

// checkMountsBelow refuses a volume that --dir has skipped, and that the workload could not save its data to.
func checkMountsBelow(realNames map[string]*directory) error {
	var problems *multierror.Error
	mounts, _ := new(procfs.FS).Mounts() // Without /proc, nothing lists the mounts.
	for _, mount := range mounts {
		above := mount.Point
		for realNames[above] == nil && above != filepath.Dir(above) {
			above = filepath.Dir(above)
		}
		d := realNames[above]
		if d == nil || above == mount.Point || !isOthersVolume(mount.Point) {
			continue
		}
		shown := below(d.made.shown, strings.TrimPrefix(mount.Point, above+"/"))
		problems = multierror.Append(problems, d.unlessOptional(fmt.Errorf(
			"cannot use %s as uid %d: it is a mount of its own, which is not given with %s; add --dir %[1]s, or mount it read-only",
			shown, os.Geteuid(), d.made.shown)))
	}
	return problems.ErrorOrNil()
}

// isOthersVolume reports whether a directory is mounted for writing, but neither is ours nor lets us write.
func isOthersVolume(point string) bool {
	var stat unix.Stat_t
	var mount unix.Statfs_t
	if unix.Stat(point, &stat) != nil || unix.Statfs(point, &mount) != nil {
		return false
	}
	isWritableDirectory := stat.Mode&unix.S_IFMT == unix.S_IFDIR && mount.Flags&unix.ST_RDONLY == 0
	return isWritableDirectory && int(stat.Uid) != os.Geteuid() && unix.Access(point, unix.W_OK|unix.X_OK) != nil
}
