package spawn

import (
	"errors"
	"syscall"
	"unsafe"

	"initbox/internal/sys"
	"initbox/reaper/internal/inbox"

	"golang.org/x/sys/unix"
)

// Program is what to run. It gets the signal state and the limits that we were started with.
type Program struct {
	Path      string
	Args, Env []string
	// Fallback, a path and its arguments, is run if the kernel does not know the format of Path.
	Fallback []string
	// CleanSignals leaves no signal blocked or ignored, whatever we were started with.
	CleanSignals bool
	Limits       []Limit
}

// Limit is a resource limit, as for setrlimit(2).
type Limit struct {
	Resource int
	unix.Rlimit
}

// image is a Program in the form that nosplit code can hand to the kernel.
type image struct {
	path                *byte
	args, env, fallback []*byte
	blocked, ignored    sys.Mask
	limits              []Limit
	// number is the value of the variable that addNumber adds.
	number *digits
}

func newImage(p Program) (*image, error) {
	i := &image{limits: append(originalLimits(), p.Limits...)}
	if !p.CleanSignals {
		i.blocked, i.ignored = inbox.Inherited.Blocked, inbox.Inherited.Ignored
	}
	var errs [4]error
	i.path, errs[0] = syscall.BytePtrFromString(p.Path)
	i.args, errs[1] = syscall.SlicePtrFromStrings(p.Args)
	i.env, errs[2] = syscall.SlicePtrFromStrings(p.Env)
	i.fallback, errs[3] = syscall.SlicePtrFromStrings(p.Fallback)
	return i, errors.Join(errs[:]...)
}

// originalLimits returns the limit on open files that we were started with, if the Go runtime has
// raised it. The runtime does not tell the original, but restores it for an exec, even one that fails.
func originalLimits() []Limit {
	ours, original := Limit{Resource: unix.RLIMIT_NOFILE}, Limit{Resource: unix.RLIMIT_NOFILE}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &ours.Rlimit) // If this call fails, so does the one below.
	_ = syscall.Exec("", nil, nil)
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &original.Rlimit) != nil || original == ours {
		return nil
	}
	ours.set()
	return []Limit{original}
}

// set makes a raw call, since syscall.Setrlimit would make the runtime forget the original limit on open files.
//
//go:nosplit
//go:norace
func (l *Limit) set() {
	sys.Call(unix.SYS_PRLIMIT64, 0, uintptr(l.Resource), uintptr(unsafe.Pointer(&l.Rlimit)), 0)
}

// digits has room for a number and its NUL.
type digits [12]byte

// addNumber adds prefix to the environment, with room after it for a number that is known only after the fork.
func (i *image) addNumber(prefix string) {
	entry := append([]byte(prefix), make([]byte, len(digits{}))...)
	i.env, i.number = append(i.env[:len(i.env)-1], &entry[0], nil), (*digits)(entry[len(prefix):])
}

//go:nosplit
//go:norace
func (d *digits) set(n uint32) {
	last := uint(0)
	for rest := n / 10; rest > 0; rest /= 10 {
		last++
	}
	for ; last < uint(len(d)); last, n = last-1, n/10 {
		d[last] = '0' + byte(n%10)
	}
}

// exec returns only if it fails. The caller has reset the actions of signals.
//
//go:nosplit
//go:norace
func (i *image) exec() syscall.Errno {
	i.setLimits()
	sys.SetMask(unix.SIG_SETMASK, i.blocked)
	errno := i.execve(i.path, unsafe.SliceData(i.args))
	if shell := unsafe.SliceData(i.fallback); errno == unix.ENOEXEC && *shell != nil {
		if second := i.execve(*shell, shell); second != unix.ENOENT {
			errno = second
		}
	}
	return errno
}

//go:nosplit
//go:norace
func (i *image) setLimits() {
	for n := range i.limits {
		i.limits[n].set()
	}
}

//go:nosplit
//go:norace
func (i *image) execve(path *byte, args **byte) syscall.Errno {
	env := unsafe.SliceData(i.env)
	return sys.Errno(sys.Call(unix.SYS_EXECVE, uintptr(unsafe.Pointer(path)), uintptr(unsafe.Pointer(args)), uintptr(unsafe.Pointer(env)), 0))
}

// Exec replaces this process with p, and returns only with an error. After a failed exec, the
// signals no longer have our handler.
// Unless parentDeathSignal is 0, p gets that signal when our parent dies.
func Exec(p Program, parentDeathSignal syscall.Signal) error {
	i, err := newImage(p)
	if err != nil {
		return err
	}
	return i.replace(parentDeathSignal)
}

// replace is nosplit to stay on one thread, whose settings are the ones that outlive the exec.
//
//go:nosplit
//go:norace
func (i *image) replace(parentDeathSignal syscall.Signal) syscall.Errno {
	sys.Call(unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(parentDeathSignal), 0, 0)
	mask := sys.SetMask(unix.SIG_BLOCK, 0)
	resetActions(i.ignored, 1<<(inbox.AllThreads-1))
	errno := i.exec()
	sys.SetMask(unix.SIG_SETMASK, mask)
	return errno
}
