package entrypoint

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"initbox/internal/endpoint"
	"initbox/internal/exit"
	"initbox/internal/log"
	"initbox/internal/text"
)

const (
	// tryLimit is longer than a probe's, since what we wait for is far away and busy starting.
	tryLimit                 = 5 * time.Second
	firstPause, longestPause = 25 * time.Millisecond, 500 * time.Millisecond
	firstNotice, laterNotice = 3 * time.Second, 30 * time.Second
)

type wait struct {
	term
	target endpoint.Target
}

// String holds no password.
func (w wait) String() string { return text.WithoutSecret(w.written) }

func parseWait(x expander, value string) (w wait, err error) {
	if w.term, err = x.term(value); err == nil {
		w.target, err = endpoint.Parse(w.text)
	}
	return w, err
}

func planWait(s *startup, value string) ([]action, error) {
	return []action{{
		describe: saying("wait for " + text.WithoutSecret(value)),
		check:    with(s, parseWait, value, nothingMore),
		do:       with(s, parseWait, value, s.await),
	}}, nil
}

// await has the tries made by a goroutine of their own, so that a name server which does not answer
// holds up neither the notice nor the time limit.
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
			return exit.With(exit.Timeout, fmt.Errorf("gave up waiting for %v after %v: %w; check the address and its server, or raise %s",
				w, s.HookTimeout, *failure.Load(), s.setting("hook-timeout")))
		}
	}
}

func (w wait) keepTrying(ctx context.Context, failure *atomic.Pointer[error], passed chan<- struct{}) {
	for pause := firstPause; ctx.Err() == nil; pause = min(2*pause, longestPause) {
		err := endpoint.Try(w.target, func(name string) ([]netip.Addr, error) { return lookUp(ctx, name) }, tryLimit)
		if err == nil {
			close(passed)
			return
		}
		for cause := err; w.hidden() && cause != nil; cause = errors.Unwrap(cause) {
			err = cause // What wraps it may name the host, or the URL of a redirect.
		}
		failure.Store(&err)
		time.Sleep(pause)
	}
}

// lookUp asks anew each time: a name often appears only with its server. Its errors hold no name.
func lookUp(ctx context.Context, name string) ([]netip.Addr, error) {
	addresses, err := (&net.Resolver{PreferGo: true}).LookupNetIP(ctx, "ip", name)
	if failure, ok := errors.AsType[*net.DNSError](err); ok {
		err = errors.New("cannot look the name up: " + failure.Err)
	}
	return addresses, err
}
