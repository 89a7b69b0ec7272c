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
	"unsafe"
)

// These variables take the workload's GODEBUG, and the process's name, across the exec.
const savedSettings, savedName = "INITBOX_INTERNAL_GODEBUG", "INITBOX_INTERNAL_NAME"

// If a step fails, as without /proc, the start goes on with the workload's setting.
func init() {
	var name [16]byte
	if settings, hasStartedAgain := os.LookupEnv(savedSettings); hasStartedAgain {
		copy(name[:], os.Getenv(savedName))
		prctl(syscall.PR_SET_NAME, &name)
		_, _, _ = os.Setenv("GODEBUG", settings), os.Unsetenv(savedSettings), os.Unsetenv(savedName)
		return
	}
	settings := os.Getenv("GODEBUG")
	if !turnsFIPSOn(settings) {
		return
	}
	prctl(syscall.PR_GET_NAME, &name)
	length := 0
	for name[length] != 0 {
		length++
	}
	_ = os.Setenv("GODEBUG", settings+",fips140=off") // The last value wins.
	_ = syscall.Exec("/proc/self/exe", os.Args, append(os.Environ(), savedSettings+"="+settings, savedName+"="+string(name[:length])))
	_ = os.Setenv("GODEBUG", settings)
}

func prctl(option uintptr, name *[16]byte) {
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, option, uintptr(unsafe.Pointer(name)), 0)
}

func turnsFIPSOn(settings string) bool {
	for ; settings != ""; settings = settings[1:] {
		if startsWith(settings, "fips140=") && !startsWith(settings, "fips140=off") {
			return true
		}
	}
	return false
}

func startsWith(s, prefix string) bool { return s[:min(len(s), len(prefix))] == prefix }
