// Package nofips keeps a GODEBUG=fips140 that is meant for the workload away from initbox.
//
// Go's crypto packages panic on a value that only a vendor's Go knows, such as auto, and with on they keep 32 MB.
// initbox has no use for the mode, since it verifies no certificate. The runtime fixes the setting before any of
// our code runs, so the only way round it is to start again.
//
// Packages are initialized in the order of their paths, each after its imports. To come before crypto, this
// package must not import unicode, as strings and bytes do.
package nofips

import (
	"os"
	"syscall"
)

const (
	// These variables take the workload's GODEBUG, and the process's name, across the exec.
	savedSettings, savedName = "INITBOX_INTERNAL_GODEBUG", "INITBOX_INTERNAL_NAME"
	nameFile                 = "/proc/self/comm"
)

// If a step fails, as without /proc, the start goes on with the workload's setting.
func init() {
	if settings, hasStartedAgain := os.LookupEnv(savedSettings); hasStartedAgain {
		_ = os.WriteFile(nameFile, []byte(os.Getenv(savedName)), 0)
		_, _, _ = os.Setenv("GODEBUG", settings), os.Unsetenv(savedSettings), os.Unsetenv(savedName)
		return
	}
	settings := os.Getenv("GODEBUG")
	if !mentionsFIPS(settings) {
		return
	}
	name, err := os.ReadFile(nameFile)
	if err != nil {
		return
	}
	_ = os.Setenv("GODEBUG", settings+",fips140=off") // The last value wins.
	_ = syscall.Exec("/proc/self/exe", os.Args, append(os.Environ(), savedSettings+"="+settings, savedName+"="+string(name[:len(name)-1])))
	_ = os.Setenv("GODEBUG", settings)
}

func mentionsFIPS(settings string) bool {
	const setting = "fips140="
	for ; len(settings) >= len(setting); settings = settings[1:] {
		if settings[:len(setting)] == setting {
			return true
		}
	}
	return false
}
