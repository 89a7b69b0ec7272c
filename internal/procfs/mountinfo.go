package procfs

import (
	"slices"
	"strings"
)

// Mount is what initbox uses of a line of /proc/self/mountinfo.
type Mount struct {
	// Root is the directory of the file system that appears at Point.
	Root, Point string
	Type        string
	// Options are the file system's options. For cgroup v1 they name its controllers.
	Options string
}

// CgroupMounts lists the caller's mounts of either version of cgroups, oldest first.
func (fs *FS) CgroupMounts() ([]Mount, error) {
	lines, err := fs.read(fs.pathOf(Self, "/mountinfo"), inPieces)
	return parseMounts(string(lines), "cgroup"), err
}

// Mounts lists all the caller's mounts, oldest first.
func (fs *FS) Mounts() ([]Mount, error) {
	lines, err := fs.read(fs.pathOf(Self, "/mountinfo"), inPieces)
	return parseMounts(string(lines), ""), err
}

// parseMounts returns the mounts whose type begins with typePrefix.
func parseMounts(lines, typePrefix string) []Mount {
	wanted := " - " + typePrefix
	var mounts []Mount
	for line := range strings.Lines(lines) {
		if !strings.Contains(line, wanted) {
			continue
		}
		// ID PARENT DEVICE ROOT POINT OPTIONS [TAG...] - TYPE SOURCE OPTIONS
		fields := strings.Split(strings.TrimSuffix(line, "\n"), " ")
		dash := slices.Index(fields, "-")
		if dash >= 6 && dash+3 < len(fields) {
			mounts = append(mounts, Mount{Root: unescape(fields[3]), Point: unescape(fields[4]), Type: fields[dash+1], Options: fields[dash+3]})
		}
	}
	return mounts
}

// unescape restores the four characters that the kernel escapes in a path.
var unescape = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace
