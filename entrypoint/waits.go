package entrypoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"initbox/internal/endpoint"
	"initbox/internal/exit"
	"initbox/internal/log"
	"initbox/internal/syntax"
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
	file    string
	target  endpoint.Target
	isEmpty bool
	// name is what messages call the wait. isHidden says that a variable holds a part of it.
	name     string
	isHidden bool
}

func readWait(text string) (w wait, err error) {
	file, isFile := cutFileScheme(text)
	switch {
	case text == "":
		w.isEmpty = true
	case !isFile:
		text, err = addressOfService(text)
		if err == nil {
			w.target, err = endpoint.Parse(text)
		}
	case !filepath.IsAbs(file):
		err = errors.New("use file:// and an absolute path, as in file:///shared/ready")
	default:
		w.file = file
	}
	return w, err
}

// cutFileScheme takes the path from file:///PATH or file:/PATH. A host may be named file too, as in file:80.
func cutFileScheme(target string) (file string, isFile bool) {
	target = strings.TrimSpace(target)
	return strings.TrimPrefix(strings.TrimPrefix(target, "file:"), "//"), strings.HasPrefix(target, "file:/")
}

// addressOfService returns the HOST:PORT of a URL such as postgres://user:password@db/name, and any other
// target as it is. It does not use package url, since people leave a / or a # in a password unescaped.
func addressOfService(target string) (string, error) {
	scheme, rest, isURL := strings.Cut(strings.TrimSpace(target), "://")
	scheme, _, _ = strings.Cut(strings.TrimPrefix(strings.ToLower(scheme), "jdbc:"), "+")
	if !isURL || slices.Contains([]string{"http", "https", "unix"}, scheme) {
		return target, nil
	}
	rest, err := withoutParameters(rest, strings.HasPrefix(target, "jdbc:") || scheme == "sqlserver")
	if err != nil {
		return "", err
	}
	address := rest[strings.LastIndex(rest, "@")+1:]
	if end := strings.IndexAny(address, "/?#;"); end >= 0 {
		address = address[:end]
	}
	usualPort := map[string]string{
		"postgres": "5432", "postgresql": "5432", "mysql": "3306", "mariadb": "3306", "redis": "6379", "rediss": "6379",
		"amqp": "5672", "amqps": "5671", "mongodb": "27017", "nats": "4222", "mqtt": "1883",
	}[scheme]
	switch hasPort := strings.LastIndex(address, ":") > strings.LastIndex(address, "]"); {
	case address == "":
		return "", errors.New("the URL names no host; use one such as postgres://db:5432/app")
	case strings.Contains(address, ","):
		return "", errors.New("the URL names several hosts; wait for one of them, as HOST:PORT")
	case hasPort:
		return address, nil
	case usualPort == "" || strings.Contains(target, "+srv://"):
		return "", errors.New("the URL names no port; add one, as in postgres://db:5432/app")
	}
	return address + ":" + usualPort, nil
}

// withoutParameters cuts off ?NAME=VALUE or ;NAME=VALUE, which may hold an @. Since a password may look like
// such parameters, it refuses a URL that could be read both ways. JDBC has its password among the parameters.
func withoutParameters(url string, isJDBC bool) (string, error) {
	for i, c := range url {
		if c != '?' && c != ';' {
			continue
		}
		before, parameters := url[:i], url[i+1:]
		first, _, hasAt := strings.Cut(parameters, "@")
		hasPathAfterUser := strings.Contains(before, "@") && strings.LastIndex(before, "/") > strings.LastIndex(before, "@")
		switch {
		case !strings.Contains(first, "="):
		case hasAt && !isJDBC && strings.Contains(before, ":") && !hasPathAfterUser:
			return "", errors.New("the URL's host cannot be told from its password; in the password and the parameters, write @ as %40, ? as %3F and ; as %3B")
		case strings.Contains("&"+parameters, "&host="), strings.Contains("&"+parameters, "&port="):
			return "", errors.New("the URL has its host or port in a parameter; wait for HOST:PORT or the socket's path")
		default:
			return before, nil
		}
	}
	return url, nil
}

func (s *startup) waitStep(written string) (step, error) {
	parsed, err := parseValue(written, readWait)
	if file, isFile := cutFileScheme(written); err == nil && (isFile || strings.HasPrefix(file, "/")) {
		_, err = syntax.ParsePath(file)
	}
	name := text.WithoutSecret(written)
	get := func() (wait, error) {
		w, err := parsed.get(s.env.Lookup)
		w.name, w.isHidden = w.target.NameFrom(written), !parsed.IsConstant()
		return w, err
	}
	var w wait
	return step{
		describe: func() {
			if w.isEmpty {
				s.tell("skip the wait for %s, which is empty", name)
			} else {
				s.tell("wait for %s", name)
			}
		},
		check: func() (err error) {
			w, err = get()
			if w.file == "" {
				return err
			}
			s.othersActFirst = true
			return s.checkEnvFilesBeside(w.file)
		},
		do: func() error {
			w, err := get()
			if err := cmp.Or(err, s.checkWaitReveals(parsed.Text)); err != nil || w.isEmpty {
				return err
			}
			defer s.forgetUser() // The user may have arrived with a file.
			return s.await(w)
		},
	}, err
}

// checkEnvFilesBeside refuses a missing env file in the directory of an awaited file. The user expects
// both to arrive together.
func (s *startup) checkEnvFilesBeside(awaited string) error {
	for _, written := range s.EnvFiles {
		if file := strings.TrimPrefix(written, "-"); filepath.Dir(file) == filepath.Dir(awaited) && isMissing(file) {
			return fmt.Errorf("cannot load %s after this wait, since env files are read before the waits; name it *.env, and give it to --hooks", file)
		}
	}
	return nil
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
	timeout := cmp.Or(s.HookTimeout, s.WaitTimeout)
	if timeout > 0 {
		limit = time.After(timeout)
	}
	for notice := time.NewTimer(firstNotice); ; notice.Reset(laterNotice) {
		select {
		case <-passed:
			notice.Stop()
			return nil
		case <-notice.C:
			log.Warnf("still waiting for %s: %v", w.name, *failure.Load())
		case <-limit:
			return exit.With(exit.Timeout, fmt.Errorf("gave up waiting for %s after %v: %w; check %s, or raise %s",
				w.name, timeout, *failure.Load(), w.whatToCheck(), s.setting("hook-timeout")))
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
		if w.isHidden {
			err = innermost(err) // The errors that wrap it may quote the answer, or the URL of a redirect.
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
	client := endpoint.Client{Timeout: tryLimit, Lookup: func(name string) ([]netip.Addr, error) { return lookUp(ctx, name) }}
	err := client.Ask(w.target)[0].Failure()
	// The kernel refuses a connection to a plain file as if that were a socket with no server.
	if socket := w.target.SocketPath(); errors.Is(err, syscall.ECONNREFUSED) && socket != "" {
		if info, statErr := os.Stat(socket); statErr == nil && info.Mode().Type() != fs.ModeSocket {
			return errors.New("it exists, but is no socket (to wait for a file, write file:///PATH)")
		}
	}
	return err
}

// lookUp resolves a host name. It caches nothing, since a name often appears only when its server does.
func lookUp(ctx context.Context, name string) ([]netip.Addr, error) {
	addresses, err := (&net.Resolver{PreferGo: true}).LookupNetIP(ctx, "ip", name)
	if failure, ok := errors.AsType[*net.DNSError](err); ok {
		err = errors.New("cannot look the name up: " + failure.Err)
	}
	return addresses, err
}
