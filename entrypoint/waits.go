package entrypoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"initbox/internal/endpoint"
	"initbox/internal/exit"
	"initbox/internal/log"
	"initbox/internal/text"
)

const (
	// tryLimit is the time for one try. A probe has less, but a server that we wait for is remote and busy starting.
	tryLimit                 = 5 * time.Second
	firstPause, longestPause = 25 * time.Millisecond, 500 * time.Millisecond
	firstNotice, laterNotice = 3 * time.Second, 30 * time.Second
)

// A wait is a value of --wait-for. It has a file or a target, or neither if the value expands to nothing.
type wait struct {
	term
	file   string
	target endpoint.Target
}

// String returns the value as it was written, without any password.
func (w wait) String() string { return text.WithoutSecret(w.written) }

func (w wait) isEmpty() bool { return w.hidden() && strings.TrimSpace(w.text) == "" }

func parseWait(x expander, value string) (w wait, err error) {
	w.term, err = x.term(value)
	if err != nil || w.isEmpty() {
		return w, err
	}
	path, isFile := cutFileScheme(w.text)
	switch {
	case !isFile:
		w.target, err = endpoint.Parse(w.text)
	case !filepath.IsAbs(path):
		err = errors.New("use file:// and an absolute path, as in file:///shared/ready")
	default:
		w.file = path
	}
	return w, err
}

// cutFileScheme takes the path from file:///PATH or file:/PATH. A host may be named file too, as in file:80.
func cutFileScheme(target string) (path string, isFile bool) {
	target = strings.TrimSpace(target)
	return strings.TrimPrefix(strings.TrimPrefix(target, "file:"), "//"), strings.HasPrefix(target, "file:/")
}

func planWait(s *startup, value string) ([]action, error) {
	w, err := parseWait(s.expander(), value) // No action before the waits sets a variable.
	if err != nil {
		return nil, asBadValue(err)
	}
	if w.isEmpty() {
		s.tell("skip the wait for %v, which is empty", w)
		return nil, nil
	}
	if w.file != "" {
		s.awaitsFile = true
		s.warnOfEnvFilesBeside(w.file)
	}
	return []action{{
		describe:      fixedLine("wait for " + w.String()),
		do:            func() error { return s.await(w) },
		letsOthersAct: w.file != "",
	}}, nil
}

// warnOfEnvFilesBeside warns of a missing env file in the directory of an awaited file. The user likely
// expects both to arrive together.
func (s *startup) warnOfEnvFilesBeside(awaited string) {
	for _, value := range s.EnvFiles {
		if path, _ := (expander{}).cutOptional(value); filepath.Dir(path) == filepath.Dir(awaited) && isMissing(path) {
			log.Warnf("%s is missing, and env files are read before the waits; to load it after them, name it *.env and give it to --hooks", path)
		}
	}
}

// await returns when w has passed or its time is up. Another goroutine makes the tries, so that a name
// server which does not answer holds up neither the "still waiting" notice nor the time limit.
func (s *startup) await(w wait) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var failure atomic.Pointer[error]
	failure.Store(new(errors.New("no answer yet")))
	passed := make(chan struct{})
	go w.keepTrying(ctx, &failure, passed)

	var limit <-chan time.Time
	if s.HookTimeout > 0 {
		limit = time.After(s.HookTimeout)
	}
	for notice := time.NewTimer(firstNotice); ; notice.Reset(laterNotice) {
		select {
		case <-passed:
			notice.Stop()
			return nil
		case <-notice.C:
			log.Warnf("still waiting for %v: %v", w, *failure.Load())
		case <-limit:
			return exit.With(exit.Timeout, fmt.Errorf("gave up waiting for %v after %v: %w; check %s, or raise %s",
				w, s.HookTimeout, *failure.Load(), w.whatToCheck(), s.setting("hook-timeout")))
		}
	}
}

func (w wait) whatToCheck() string {
	if w.file != "" {
		return "the path and what is to write it"
	}
	return "the address and its server"
}

// keepTrying closes passed when a try succeeds. Until then it stores each try's error in failure.
func (w wait) keepTrying(ctx context.Context, failure *atomic.Pointer[error], passed chan<- struct{}) {
	for pause := firstPause; ctx.Err() == nil; pause = min(2*pause, longestPause) {
		err := w.try(ctx)
		if err == nil {
			close(passed)
			return
		}
		if w.hidden() {
			err = innermost(err) // The errors that wrap it may name the host, or the URL of a redirect.
		}
		failure.Store(&err)
		time.Sleep(pause)
	}
}

func innermost(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

func (w wait) try(ctx context.Context) error {
	if w.file != "" {
		_, err := os.Stat(w.file)
		return text.Cause(err)
	}
	err := endpoint.Try(w.target, func(name string) ([]netip.Addr, error) { return lookUp(ctx, name) }, tryLimit)
	// The kernel refuses a connection to a plain file as if that were a socket with no server.
	if path := w.target.SocketPath(); errors.Is(err, syscall.ECONNREFUSED) && path != "" {
		if info, statErr := os.Stat(path); statErr == nil && info.Mode().Type() != fs.ModeSocket {
			return errors.New("it exists, but is no socket (to wait for a file, write file:///PATH)")
		}
	}
	return err
}

// lookUp resolves a host name. It caches nothing, since a name often appears only when its server does.
// Its errors leave out the name, which may come from a secret.
func lookUp(ctx context.Context, name string) ([]netip.Addr, error) {
	addresses, err := (&net.Resolver{PreferGo: true}).LookupNetIP(ctx, "ip", name)
	if failure, ok := errors.AsType[*net.DNSError](err); ok {
		err = errors.New("cannot look the name up: " + failure.Err)
	}
	return addresses, err
}
