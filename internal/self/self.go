// Package self manages this process as a Go program: its threads, the variables that tune its
// runtime, and the further copies of the binary that it starts.
package self

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"initbox/internal/program"
)

// RoleVariable tells a copy of initbox what another has started it for: a role, a colon, and a
// detail. It never reaches a workload.
const RoleVariable = "INITBOX_INTERNAL_ROLE"

// Executable is this binary, even after its file was replaced.
const Executable = "/proc/self/exe"

// hiddenPrefix keeps a variable from the runtime of a copy, on its way to the workload.
const hiddenPrefix = "INITBOX_INTERNAL_HIDDEN_"

// tuning are the variables that the Go runtime obeys. Whoever set them meant the workload.
var tuning = []string{"GOMAXPROCS", "GOGC", "GOMEMLIMIT", "GODEBUG", "GOTRACEBACK"}

// Role reports whether another initbox started this one for role, and with which detail.
func Role(role string) (detail string, ok bool) {
	return strings.CutPrefix(os.Getenv(RoleVariable), role+":")
}

// EnvironFor returns the environment for a copy that is to play role with an untuned runtime,
// and whose Environ is to return env.
func EnvironFor(role, detail string, env []string) []string {
	result := make([]string, 0, len(env)+2)
	for _, entry := range env {
		if name, _, _ := strings.Cut(entry, "="); slices.Contains(tuning, name) {
			entry = hiddenPrefix + entry
		}
		result = append(result, entry)
	}
	return append(result, RoleVariable+"="+role+":"+detail, "GOMAXPROCS=1")
}

// Environ returns the environment that the user gave to initbox.
func Environ() []string {
	env := os.Environ()
	ours := slices.IndexFunc(env, func(entry string) bool { return strings.HasPrefix(entry, RoleVariable+"=") })
	if ours < 0 {
		return env
	}
	env = env[:ours]
	for i, entry := range env {
		env[i] = strings.TrimPrefix(entry, hiddenPrefix)
	}
	return env
}

// Rename sets the name that ps shows. Without /proc nobody could see it.
func Rename(name string) { _ = os.WriteFile("/proc/self/comm", []byte(name), 0) }

// Path returns a path by which another process can run this binary.
func Path() string {
	path, err := os.Executable()
	if err != nil { // There is no /proc, so we find ourselves as our caller did.
		path, _ = program.Find(os.Args[0], os.Environ())
		path, _ = filepath.Abs(path)
	}
	return path
}
