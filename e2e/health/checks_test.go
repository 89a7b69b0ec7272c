package health_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
)

func TestWatchdogThatOnlyWarnsTellsTheTrend(t *testing.T) {
	t.Parallel()
	box := lab.Serve(t, lab.Spec{Args: Argv("initbox init --watch 2ms --min-age 0 --watch-failures off --max-zombies 2 --")})
	box.Do("zombies 3")
	box.Await("check failed: 3 zombies").Do("zombies 4")
	box.Await("from 3 to 7 zombies").Await("still failing after 8 checks").Do("reap")
	box.Await("healthy again").CloseInput()
	box.Wait().Exits(0).Never("after 3 checks", "after 5 checks", "stopping")
}

func TestConnect(t *testing.T) {
	Cases(t, map[string]string{"tcp": "127.0.0.1:0", "unix": lab.Dir(t, nil) + "/socket"}, func(t *testing.T, address string) {
		network := map[bool]string{true: "unix", false: "tcp"}[address[0] == '/']
		listener, err := net.Listen(network, address)
		lab.Must(t, err)
		address = listener.Addr().String()
		watched := Start(t, Argv("initbox init --watch 20ms --http-timeout "+Forever+" actor", "say ready", "sleep"), "INITBOX_CONNECT="+address)
		probe := Argv("initbox health --http-timeout " + Forever + " --connect " + address)
		Run(t, probe).Exits(0).Shows("1 connection accepted")
		Run(t, append(probe, "--json")).Exits(0).Shows(fmt.Sprintf(`"connect":[{"address":%q}]`, address))
		for range 6 { // More than the failures that it takes. The probes made two, so the watchdog has passed.
			connection, err := listener.Accept()
			lab.Must(t, err)
			lab.Must(t, connection.Close())
		}
		lab.Must(t, listener.Close())
		watched.Wait().Exits(123).Says("connect to " + address + ": ")
		Run(t, probe).Exits(1).Shows("unhealthy: connect to " + address + ": ")
	})
}

func TestBadAddressIsRefusedBeforeTheStart(t *testing.T) {
	t.Parallel()
	for address, says := range map[string]string{"redis": "use HOST:PORT", "db:0": "port from 1", "no.such.host:5432": "DNS is not used"} {
		Run(t, Argv("initbox health --connect "+address)).Exits(1).Says(says)
		Run(t, Argv("initbox init --watch 1 --connect "+address+" echo ran")).Exits(125).Prints("").Says(says)
	}
}

func TestHTTPJudgesTheEndOfARedirect(t *testing.T) {
	t.Parallel()
	routes := http.NewServeMux() // It redirects to the path with a slash.
	routes.HandleFunc("/healthz/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	routes.HandleFunc("/ready/", func(http.ResponseWriter, *http.Request) {})
	server := httptest.NewServer(routes)
	defer server.Close()
	probe := "initbox health --http-timeout " + Forever + " --http " + server.URL
	Run(t, Argv(probe+"/ready")).Exits(0)
	Run(t, Argv(probe+"/healthz")).Exits(1).Shows("redirected to " + server.URL + "/healthz/: status 503")
}

func TestHTTPDoesNotHangUpInTheMiddleOfAnAnswer(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	defer server.Close()
	Run(t, Argv("initbox health --http-timeout 2s --http "+server.URL)).Exits(1).Shows("status 200, but the answer did not end within 2s")
}

func TestWatchdogHeedsRLimitNPROCOfTheFinalUser(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	args := Argv("initbox entrypoint --user 40002 --watch 10ms --min-age 0 --grace 10ms --min-free-pids off actor", "sleepers 70", "sleep")
	lab.Run(t, lab.Spec{Args: args, Setup: protocol.Setup{Limits: map[int]uint64{unix.RLIMIT_NPROC: 100}}}).Exits(123).Says("RLIMIT_NPROC")
}

func TestWatchdogKnowsANameThatAHookAddsToEtcHosts(t *testing.T) {
	t.Parallel()
	server := lab.NewServer(t, http.StatusOK)
	dir := lab.Dir(t, map[string]string{"hosts": "", "adds*": Script + "echo 127.0.0.1 backend >>/etc/hosts", "forgets*": Script})
	spec := func(hook string) lab.Spec {
		return lab.Spec{
			Setup: protocol.Setup{Mounts: []protocol.Mount{Bind(dir+"/hosts", "/etc/hosts")}},
			Args: Argv("initbox entrypoint --watch 1ms --watch-failures 1 --http-timeout "+Forever+" --hooks "+dir+hook,
				"--http", strings.Replace(server.URL, "127.0.0.1", "backend", 1), "actor", "say ready", "read"),
		}
	}
	lab.Run(t, spec("/forgets")).Exits(125).Prints("").Says("backend is not in /etc/hosts")
	box := lab.Start(t, spec("/adds"))
	box.Until("it has done some rounds", func() bool { return server.Requests() > 3 })
	box.CloseInput()
	box.Wait().Exits(0).Quietly()
}

func TestProbeInCRIOsExecCgroupCountsItsContainer(t *testing.T) {
	t.Parallel()
	container := lab.NewCgroup(t, "pids")
	container.Set("pids.max", 200)
	lab.Must(t, os.Mkdir(container.Dir+"/exec", 0o755))
	t.Cleanup(func() { lab.Must(t, os.Remove(container.Dir+"/exec")) })
	box := lab.Serve(t, lab.Spec{Setup: protocol.Setup{Cgroup: container.Dir}})
	box.Do("zombies 5 git")
	probe := "echo 0 >" + container.Dir + "/exec/cgroup.procs; exec initbox health"
	box.Run(Shell("", probe)...).Exits(0).Shows("healthy: 5 zombies, 1", " of 200 tasks").Never("other containers")
	box.Run(Shell("", probe+" --max-zombies 4")...).Exits(1).Shows("5 git under PID 1 actor")
}

func TestHealthShortOfDescriptorsFailsWithStatusOne(t *testing.T) {
	t.Parallel()
	box, url := lab.Serve(t, lab.Spec{}), lab.NewServer(t, http.StatusOK).URL
	box.Do("zombies 2500") // Enough for a timer and for two readers.
	seen := regexp.MustCompile(`^unhealthy: 2500 zombies|too many open files; raise the limit \(ulimit -n\)`)
	for limit := range 14 {
		result := box.Run(Shell("", fmt.Sprintf("ulimit -n %d; exec initbox health --http-timeout %s --http %s", limit, Forever, url))...).Exits(1)
		if !seen.MatchString(result.Stdout + result.Stderr) {
			t.Errorf("with %d descriptors: %s%s", limit, result.Stdout, result.Stderr)
		}
	}
	box.Run(Shell("", "ulimit -n 12; exec initbox health --max-zombies off")...).Exits(0).Shows("healthy: 2500 zombies")
}
