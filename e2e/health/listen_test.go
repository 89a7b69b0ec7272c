package health_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
)

// listening starts a serving actor under an init that checks often, and never stops it.
func listening(t *testing.T, flags string, setup protocol.Setup, env ...string) (*lab.Box, lab.Site) {
	site := lab.NewSite(t)
	args := Argv("initbox init --watch 20ms --watch-failures off --min-age 0 --listen " + site.Address + " " + flags + " --")
	// The runtime keeps memory for each processor that it has seen, and some tests bound the memory.
	box := lab.Serve(t, lab.Spec{Args: args, Setup: setup, Env: append(env, "GOMAXPROCS=2")})
	site.Await("/metrics", "initbox_tasks ")
	return box, site
}

func wantPage(t *testing.T, site lab.Site, path string, status int, texts ...string) {
	t.Helper()
	got, body := site.Get(path)
	if lab.Contains(t, body, texts...); got != status {
		t.Errorf("%s: status %d, want %d\n%s", path, got, status, body)
	}
}

func TestListenServesTheVerdictAndTheMetrics(t *testing.T) {
	t.Parallel()
	setup, _ := lab.Limited(t, 500, false)
	box, site := listening(t, "--max-zombies 4", setup)
	wantPage(t, site, "/healthz", http.StatusOK, "healthy: 0 zombies")
	wantPage(t, site, "/other", http.StatusNotFound)

	box.Run(Shell("", "sleep 1000 >/dev/null 2>&1 &")...)
	box.Do("orphans 7", "zombies 5 git")
	site.Await("/metrics", "initbox_orphans_reaped_total 7\n")
	awaitNextCheck(t, site)
	awaitNextCheck(t, site)
	wantPage(t, site, "/healthz?full=true", http.StatusServiceUnavailable, "unhealthy: 5 zombies (limit 4): 5 git under PID")
	metrics, tasks := site.Metrics(), len(ThreadIDs(t, box.PID()))
	for _, p := range box.Processes() {
		if inTrial := strings.HasPrefix(p.Name, "initbox"); !inTrial {
			tasks += p.Threads
		}
	}
	for series, want := range map[string]float64{
		"initbox_healthy": 0, "initbox_zombies": 5, `initbox_zombies_by_parent{parent="actor"}`: 5,
		"initbox_orphans_ended_total": 0, "initbox_tasks": float64(tasks), `initbox_pid_limit{source="cgroup"}`: 500,
	} {
		if got, present := metrics[series]; !present || got != want {
			t.Errorf("%s is %v, want %v, in %v", series, got, want, metrics)
		}
	}
	box.Do("reap")
	site.Await("/metrics", "initbox_zombies 0\n") // A check in the middle of the reaping is healthy too.
	site.Await("/metrics", "initbox_healthy 1\n")
	wantPage(t, site, "/healthz", http.StatusOK, "healthy: 0 zombies")
}

func awaitNextCheck(t *testing.T, site lab.Site) {
	t.Helper()
	const series = "initbox_check_timestamp_seconds"
	last := site.Metrics()[series]
	lab.Eventually(t, "the next check is done", func() bool { return site.Metrics()[series] > last })
}

func TestListenAnswersCurl(t *testing.T) {
	t.Parallel()
	lab.Need(t, "curl")
	box, site := listening(t, "--max-zombies 0", protocol.Setup{})
	curl := func(flags, path string) lab.Result { return box.Run(Argv("curl -sS "+flags, site.URL(path))...) }
	curl("-i", "/metrics").Exits(0).Shows("Content-Type: text/plain; version=0.0.4", `initbox_build_info{version="`)
	curl("--head", "/healthz").Exits(0).Shows("HTTP/1.1 200 OK").Never("healthy")
	curl("--http1.0 --fail", "/healthz").Exits(0).Shows("healthy: ")
	curl("-i --data x", "/healthz").Exits(0).Shows("405", "Allow: GET, HEAD")
	box.Do("zombies 1")
	site.Await("/healthz", "unhealthy")
	curl("--fail", "/healthz").Exits(22).Says("503")
}

func TestListenAloneChecksEveryTenSecondsAndStopsNothing(t *testing.T) {
	t.Parallel()
	site := lab.NewSite(t)
	box := lab.Serve(t, lab.Spec{Args: Argv("initbox init --max-zombies 0 --min-age 0 --listen " + site.Address + " --"), Env: Argv("INITBOX_WATCH_FAILURES=1")})
	site.Await("/metrics", "initbox_check_interval_seconds 10\n")
	box.Do("zombies 1")
	site.Await("/healthz", "unhealthy")
	box.Await("warning: watchdog").CloseInput()
	box.Wait().Exits(0)
}

func TestRequestStartsNoCheck(t *testing.T) {
	t.Parallel()
	site := lab.NewSite(t)
	box := lab.Serve(t, lab.Spec{Args: Argv("initbox init --max-zombies 5 --min-age 0 --watch " + Forever + " --listen " + site.Address + " --")})
	site.Await("/metrics", "initbox_zombies 0\n")
	box.Do("zombies 10")
	for range 50 {
		wantPage(t, site, "/healthz", http.StatusOK)
		wantPage(t, site, "/metrics", http.StatusOK, "initbox_zombies 0\n")
	}
}

func TestListenAnswersWithNoPIDFree(t *testing.T) {
	BothLimits(t, func(t *testing.T, hidden bool) {
		setup, _ := lab.Limited(t, 80, hidden)
		box, site := listening(t, "", setup)
		box.Until("the workload has the PIDs that a trial had borrowed too", func() bool {
			box.Do("fill")
			_, verdict := site.Get("/healthz")
			return strings.Contains(verdict, "only 0 PIDs free")
		})
		newCrowd(t, site).await(t, 500)
		for range 10 {
			wantPage(t, site, "/healthz", http.StatusServiceUnavailable, "zombies")
		}
		box.CloseInput()
		box.Wait().Exits(0)
	})
}

func TestListenAnswersWhileACheckHangs(t *testing.T) {
	t.Parallel()
	server := lab.NewServer(t, http.StatusOK)
	box, site := listening(t, "--http-timeout "+Forever+" --http "+server.URL, protocol.Setup{})
	site.Await("/healthz", "1 URL answered")
	server.Answer(lab.Hang)
	box.Until("a check hangs", func() bool {
		before := server.Requests()
		box.Do("nap 200")
		return server.Requests() == before
	})
	wantPage(t, site, "/healthz", http.StatusOK, "healthy: ")
	wantPage(t, site, "/metrics", http.StatusOK, "initbox_healthy 1\n")
}

func TestStuckCheckTurnsHealthzTo503(t *testing.T) {
	t.Parallel()
	dir, site := lab.Dir(t, nil), lab.NewSite(t)
	spec, device := WithUnservedFUSE(t, dir)
	spec.Args = Argv("initbox init --watch 10ms --watch-failures off --listen " + site.Address + " --connect " + dir + "/socket --")
	began := time.Now()
	box := lab.Serve(t, spec)
	site.Await("/healthz", "stuck")
	if waited := time.Since(began); waited < 30*time.Second {
		t.Errorf("the check was given only %v", waited)
	}
	wantPage(t, site, "/healthz", http.StatusServiceUnavailable, "unhealthy: a check has been stuck for ", "while asking "+dir+"/socket")
	wantPage(t, site, "/metrics", http.StatusOK, "initbox_check_timestamp_seconds")

	lab.Must(t, device.Close())
	site.Await("/healthz", "unhealthy: connect to ")
	box.CloseInput()
	box.Wait().Exits(0)
}

func TestListenAnswersBeforeTheFirstCheckHasEnded(t *testing.T) {
	t.Parallel()
	server, site := lab.NewServer(t, lab.Hang), lab.NewSite(t)
	lab.Serve(t, lab.Spec{Args: Argv("initbox init --listen " + site.Address + " --http-timeout " + Forever + " --http " + server.URL + " --")})
	site.Await("/metrics", "initbox_build_info")
	wantPage(t, site, "/healthz", http.StatusServiceUnavailable, "not asked yet")
}

func TestPagesAreWholeWhileThousandsAreScanned(t *testing.T) {
	t.Parallel()
	setup, _ := lab.Limited(t, 4000, false)
	box, site := listening(t, "", setup)
	box.Do("zombies 3000")
	site.Await("/metrics", "initbox_zombies 3000\n")
	checks := map[float64]bool{}
	box.Until("five checks are done", func() bool {
		metrics := site.Metrics()
		if metrics["initbox_zombies"] != 3000 || metrics[`initbox_zombies_by_parent{parent="actor"}`] != 3000 {
			t.Fatalf("in mid-scan: %v", metrics)
		}
		checks[metrics["initbox_check_timestamp_seconds"]] = true
		return len(checks) > 5
	})
}

func TestListenAnswersDuringAGracefulStop(t *testing.T) {
	t.Parallel()
	site := lab.NewSite(t)
	const leftover = `actor report "say left" sleep & exec actor report "say ready" read`
	box := Start(t, Shell("initbox init --verbose --stop-delay "+Forever+" --grace "+Forever+" --listen "+site.Address, leftover)).Await("left")
	site.Await("/metrics", "initbox_tasks ")
	for _, stage := range []struct {
		enter func()
		shows string
		times int
	}{
		{func() { box.Signal(unix.SIGTERM) }, "holding SIGTERM back", 1},
		{func() { box.Signal(unix.SIGTERM) }, Got(unix.SIGTERM), 1},
		// The leftover gets SIGCONT too, and may tell of that first.
		{func() { box.Type("\n") }, Got(unix.SIGTERM), 2},
	} {
		stage.enter()
		box.Until("the output holds "+stage.shows, func() bool { return strings.Count(box.Stdout()+box.Stderr(), stage.shows) == stage.times })
		wantPage(t, site, "/healthz", http.StatusOK, "healthy: ")
		wantPage(t, site, "/metrics", http.StatusOK, "initbox_tasks ")
	}
}

// crowd is hundreds of idle, slow and malformed clients, each of which comes back when it is dropped.
type crowd struct{ dropped atomic.Int64 }

func newCrowd(t *testing.T, site lab.Site) *crowd {
	texts := []string{
		"", "GET /hea", "GET /metrics HTTP/1.1\r\nHost: a", "GET /metrics HTTP/1.0\r\n\r\n",
		"\x16\x03\x01\x02\x00", "GET / HTTP/1.1\r\nA: " + strings.Repeat("b", 20_000),
		"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9000000\r\n\r\n",
		"OPTIONS * HTTP/1.1\r\nHost: a\r\nContent-Length: 5000\r\n\r\n" + strings.Repeat("b", 5000),
	}
	c, clients := new(crowd), new(sync.WaitGroup)
	t.Cleanup(clients.Wait)
	for i := range 400 {
		clients.Go(func() {
			for ; t.Context().Err() == nil; time.Sleep(200 * time.Millisecond) {
				conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", site.Address)
				if err != nil {
					continue
				}
				_ = conn.(*net.TCPConn).SetLinger(0) // Or thousands of the machine's ports stay in TIME_WAIT.
				stop := context.AfterFunc(t.Context(), func() { _ = conn.Close() })
				_, _ = io.WriteString(conn, texts[i%len(texts)])
				_, _ = io.Copy(io.Discard, conn)
				stop()
				_ = conn.Close()
				c.dropped.Add(1)
			}
		})
	}
	return c
}

func (c *crowd) await(t *testing.T, connections int64) {
	t.Helper()
	goal := c.dropped.Load() + connections
	lab.Eventually(t, "the crowd has been through", func() bool { return c.dropped.Load() >= goal })
}

func TestCrowdHoldsUpNoSignalAndNoProbe(t *testing.T) {
	t.Parallel()
	site := lab.NewSite(t)
	box := Start(t, Argv("initbox init --listen "+site.Address, "actor", "report", "say ready", "read", "exit 7"))
	site.Await("/healthz", "healthy")
	newCrowd(t, site).await(t, 500)
	for _, sig := range Forwardable() {
		box.Signal(sig)
		box.Await(Got(sig))
		wantPage(t, site, "/healthz", http.StatusOK, "healthy")
	}
	box.Type("\n")
	box.Wait().Exits(7).Quietly()
}

func TestThreadsAreFewAndMemoryIsBoundedUnderACrowd(t *testing.T) {
	t.Parallel()
	setup, _ := lab.Limited(t, 2000, false)
	box, site := listening(t, "--watch 2s", setup)
	box.Do("zombies 990")
	site.Await("/metrics", "initbox_zombies 990")
	box.Until("it has one thread more than the watchdog", func() bool { return len(ThreadIDs(t, box.PID())) <= 7 })
	threads, crowd := ThreadIDs(t, box.PID()), newCrowd(t, site)
	for range 6 {
		crowd.await(t, 1000)
		wantBoundedMemory(t, box, memoryBound+crowdsMemory)
	}
	if now := ThreadIDs(t, box.PID()); !slices.Equal(now, threads) {
		t.Errorf("the threads were %v, and are %v", threads, now)
	}
}

// net/http keeps the goroutine of some requests for half a second after the client has gone.
func TestMemoryIsBoundedUnderOneFastClient(t *testing.T) {
	Cases(t, map[string]string{
		"long head": "GET / HTTP/1.0\r\nA: " + strings.Repeat("b", 20_000),
		"long body": "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9000000\r\n\r\n",
		"options":   "OPTIONS * HTTP/1.1\r\nHost: a\r\nContent-Length: 5000\r\n\r\n" + strings.Repeat("b", 5000),
	}, func(t *testing.T, request string) {
		box, site := listening(t, "", protocol.Setup{})
		for range 1500 {
			conn, err := net.Dial("tcp", site.Address)
			lab.Must(t, err)
			_, _ = io.WriteString(conn, request)
			_, _ = conn.Read(make([]byte, 1))
			_, _ = conn.(*net.TCPConn).SetLinger(0), conn.Close()
			wantBoundedMemory(t, box, memoryBound+crowdsMemory)
		}
	})
}

// A home-made probe may read only once.
func TestSmallReplyComesInOnePiece(t *testing.T) {
	t.Parallel()
	_, site := listening(t, "", protocol.Setup{})
	reply := make([]byte, 4096)
	for range 2000 {
		connection, err := net.Dial("tcp", site.Address)
		lab.Must(t, err)
		_, err = io.WriteString(connection, "GET /healthz HTTP/1.0\r\n\r\n")
		lab.Must(t, err)
		n, err := connection.Read(reply)
		lab.Must(t, errors.Join(err, connection.Close()))
		if !strings.Contains(string(reply[:n]), "healthy") {
			t.Fatalf("the first read gave %q", reply[:n])
		}
	}
}

// memoryBound holds with up to 1,000 processes, and a crowd of clients adds at most crowdsMemory.
const memoryBound, crowdsMemory = 4_200_000, 1_500_000

func privateMemory(box *lab.Box) int { return 1024 * lab.Number(lab.Status(box.PID())["RssAnon"]) }

func wantBoundedMemory(t *testing.T, box *lab.Box, bound int) {
	t.Helper()
	if private := privateMemory(box); private > bound {
		t.Fatalf("the init has %d bytes of private memory, and may have %d", private, bound)
	}
}

// The runtime may keep free pages after a burst (docs/limits.md), so this test reads the live heap from the runtime's trace.
func TestNothingIsKeptOfABurst(t *testing.T) {
	t.Parallel()
	setup, _ := lab.Limited(t, 13000, false)
	box, site := listening(t, "", setup, "GODEBUG=gctrace=1")
	forcedCollection := regexp.MustCompile(`->(\d+) MB, .*\(forced\)\n$`)
	awaitLiveHeap := func(what string, holds func(megabytes int) bool) {
		box.Until(what, func() bool {
			last := forcedCollection.FindStringSubmatch(box.Stderr())
			return last != nil && holds(lab.Number(last[1]))
		})
	}
	box.Do("zombies 12000")
	site.Await("/metrics", "initbox_zombies 12000")
	awaitLiveHeap("the burst shows in the heap", func(megabytes int) bool { return megabytes > 0 })
	box.Do("reap")
	awaitLiveHeap("less than a megabyte is left", func(megabytes int) bool { return megabytes == 0 })
}

// In each state the checks also see processes whose names are new.
func TestWatchdogsMemoryIsBounded(t *testing.T) {
	type state struct{ sleepers, names, flags, verdict string }
	Cases(t, map[string]state{
		"healthy":          {"900", "90", "--min-age 1ms", "initbox_healthy 1"},
		"too many zombies": {"0", "990", "", "initbox_healthy 0"},
		"too many tasks":   {"900", "90", "--max-pids 100", "initbox_healthy 0"},
	}, func(t *testing.T, c state) {
		setup, _ := lab.Limited(t, 2000, false)
		box, site := listening(t, c.flags, setup)
		box.Do("sleepers " + c.sleepers)
		for range 20 {
			box.Do("reap", "names "+c.names)
			checks := map[float64]bool{}
			box.Until("a whole check has seen them", func() bool {
				wantBoundedMemory(t, box, memoryBound)
				checks[site.Metrics()["initbox_check_timestamp_seconds"]] = true
				return len(checks) > 2
			})
		}
		site.Await("/metrics", c.verdict)
	})
}

func TestCrowdLeavesDescriptorsForTheCheck(t *testing.T) {
	t.Parallel()
	box, site := listening(t, "", protocol.Setup{Limits: map[int]uint64{unix.RLIMIT_NOFILE: 32}})
	newCrowd(t, site).await(t, 500)
	for range 5 {
		awaitNextCheck(t, site)
	}
	box.CloseInput()
	box.Wait().Exits(0).Quietly()
}

func TestListenRevealsOnlyNamesAndKeepsThemText(t *testing.T) {
	t.Parallel()
	site := lab.NewSite(t)
	const hostile = "a\"} 1\n\\\x1b\xff"
	dir := lab.Dir(t, map[string]string{hostile: "-> " + lab.Bin + "/actor"})
	args := Argv("initbox init --watch 10ms --min-age 0 --watch-failures off --max-zombies 1 --max-pids 1 --listen "+site.Address, dir+"/"+hostile, "zombies 2", "say ready", "sleep", "hunter2")
	Start(t, args, "PASSWORD=hunter2")
	for path, text := range map[string]string{"/healthz": "2 zombies", "/metrics": "initbox_zombies 2\n"} {
		if body := site.Await(path, text); strings.Contains(body, "hunter2") || strings.Contains(body, "1\n\\") || strings.Contains(body, "\x1b") || !utf8.ValidString(body) {
			t.Errorf("%s:\n%q", path, body)
		}
	}
	wantPage(t, site, "/metrics", http.StatusOK, `initbox_zombies_by_parent{parent="a\"} 1\\n\\\\x1b\\xff"} 2`+"\n")
}

func TestSocketDoesNotReachTheWorkload(t *testing.T) {
	t.Parallel()
	box, _ := listening(t, "", protocol.Setup{})
	box.Run(Shell("", "ls -l /proc/1/fd/")...).Shows("socket:")
	box.Run(Shell("", "ls -l /proc/$PPID/fd/")...).Shows("pipe:").Never("socket:")
}

func TestListenAddresses(t *testing.T) {
	lab.Need(t, "curl")
	type form struct{ network, address, answers, refuses string }
	Cases(t, map[string]form{
		"port":                      {"", "9100", "127.0.0.1 [::1]", ""},
		"colon":                     {"", ":9100", "127.0.0.2 [::1]", ""},
		"IPv4":                      {"", "127.0.0.1:9100", "127.0.0.1", "127.0.0.2 [::1]"},
		"IPv6":                      {"", "[::1]:9100", "[::1]", "127.0.0.1"},
		"localhost":                 {"", "localhost:9100", "localhost", "127.0.0.2"},
		"all of IPv6":               {"", "[::]:9100", "127.0.0.1 [::1]", ""},
		"colon, without IPv6":       {"ipv4", ":9100", "127.0.0.1", "[::1]"},
		"all of IPv6, without IPv6": {"ipv4", "[::]:9100", "127.0.0.1", "[::1]"},
	}, func(t *testing.T, c form) {
		box := lab.Serve(t, lab.Spec{Args: []string{"actor", "own-network " + c.network, "exec", "initbox", "init", "--listen", c.address, "--"}})
		box.Until("it listens", func() bool {
			return strings.Contains(box.Run("sh", "-c", "cat /proc/net/tcp*").Stdout, fmt.Sprintf(":%X ", 9100))
		})
		for _, host := range Argv(c.answers) {
			box.Run("curl", "-fsS", "http://"+host+":9100/healthz").Exits(0).Shows("healthy")
		}
		for _, host := range Argv(c.refuses) {
			box.Run("curl", "-fsS", "http://"+host+":9100/healthz").Exits(7)
		}
		box.CloseInput()
		box.Wait().Exits(0).Quietly()
	})
}

func TestBadListenAddressStartsNothing(t *testing.T) {
	t.Parallel()
	for address, says := range map[string]string{"99999": "1 to 65535", "127.0.0.1": "port", "my-pod:9100": "IP address", "http://localhost:9100/": "not a URL"} {
		Run(t, Argv("initbox init --listen "+address+" echo ran")).Exits(125).Prints("").Says("--listen", says)
		Run(t, Argv("initbox inspect --listen "+address)).Exits(125).Prints("").Says("--listen", says)
	}
}

func TestTakenPortIsAWarningAndIsFreeAgainAtOnce(t *testing.T) {
	t.Parallel()
	first, site := listening(t, "", protocol.Setup{})
	args := Argv("initbox init --listen "+site.Address, "actor", "say ready", "read", "exit 7")
	second := Start(t, args).Await("in use")
	second.CloseInput()
	second.Wait().Exits(7).Says("warning", site.Address)

	first.CloseInput()
	first.Wait().Exits(0)
	Start(t, args)
	site.Await("/healthz", "healthy")
}

func TestInnerInitboxDoesNotListenAgain(t *testing.T) {
	t.Parallel()
	site := lab.NewSite(t)
	box := lab.Serve(t, lab.Spec{Args: Argv("initbox init --"), Env: Argv("INITBOX_LISTEN=" + site.Address)})
	site.Await("/healthz", "healthy")
	for _, inner := range [][]string{Argv("initbox init"), Argv("initbox entrypoint"), Argv("initbox wrap"), {lab.Link(t, "tini"), "-s", "--"}} {
		box.Run(append(inner, "actor", "env", "nap 100")...).Exits(0).Shows("PATH=").Never("INITBOX_LISTEN").Quietly()
	}
	wantPage(t, site, "/healthz", http.StatusOK, "healthy")
}

func TestListenAddressStaysInTheInitsEnvironment(t *testing.T) {
	t.Parallel()
	variable := "INITBOX_LISTEN=127.0.0.1:" + lab.FreePort(t)
	Run(t, Argv("initbox entrypoint cat /proc/1/environ"), variable).Exits(0).Shows(variable)
}
