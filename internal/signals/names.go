// Package signals names signals.
package signals

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// The real-time range as glibc, and so kill(1) and Docker, number it.
const (
	rtMin syscall.Signal = 34
	rtMax syscall.Signal = 64
)

// Name returns a name such as SIGTERM or SIGRTMIN+3.
func Name(sig syscall.Signal) string {
	if name := unix.SignalName(sig); name != "" {
		return name
	}
	if sig >= rtMin {
		return fmt.Sprintf("SIGRTMIN+%d", sig-rtMin)
	}
	return fmt.Sprintf("signal %d", sig)
}

// Parse takes TERM, sigterm, 15, RTMIN+3 or RTMAX-1.
func Parse(s string) (syscall.Signal, error) {
	name := strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(s)), "SIG")
	if sig := unix.SignalNum("SIG" + name); sig != 0 {
		return sig, nil
	}
	lowest, base := syscall.Signal(1), syscall.Signal(0)
	if offset, ok := strings.CutPrefix(name, "RTMIN"); ok {
		name, lowest, base = offset, rtMin, rtMin
	} else if offset, ok := strings.CutPrefix(name, "RTMAX"); ok {
		name, lowest, base = offset, rtMin, rtMax
	}
	n, err := strconv.ParseInt(name, 10, 8)
	wellFormed := err == nil || name == "" // RTMIN and RTMAX need no offset.
	sig := base + syscall.Signal(n)
	if wellFormed && sig >= lowest && sig <= rtMax {
		return sig, nil
	}
	return 0, errors.New("not a signal; use a name such as TERM, or a number from 1 to 64")
}

// CheckForwardable explains why initbox can never pass sig on, if it cannot.
func CheckForwardable(sig syscall.Signal) error {
	if why := whyNotForwardable(sig); why != "" {
		return fmt.Errorf("%s cannot be forwarded: %s; use another signal", Name(sig), why)
	}
	return nil
}

func whyNotForwardable(sig syscall.Signal) string {
	switch sig {
	case unix.SIGKILL, unix.SIGSTOP:
		return "no process can catch it"
	case unix.SIGCHLD:
		return "it tells initbox of its own children"
	case 32, 33:
		return "C libraries and the Go runtime keep it for themselves"
	}
	return ""
}
