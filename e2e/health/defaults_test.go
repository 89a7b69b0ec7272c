package health_test

import (
	"net"
	"net/http"
	"strings"
	"testing"

	"initbox/e2e/internal/lab"
	. "initbox/e2e/internal/shorthand"
)

func TestWatchdogSparesAParentThatWaitsForItsJobsInOrder(t *testing.T) {
	t.Parallel()
	site := lab.NewSite(t)
	box := lab.Serve(t, lab.Spec{Args: Argv("initbox init --grace 10ms --"), Env: Argv("INITBOX_WATCH=10ms INITBOX_LISTEN=" + site.Address)})
	box.Do("sleepers 1 job", "zombies 120 job")
	site.Await("/metrics", "initbox_zombies 120\n")
	for range 5 {
		awaitNextCheck(t, site)
	}
	wantPage(t, site, "/healthz", http.StatusOK, "under --min-age")
	health(box, "").Exits(1).Shows("120 zombies") // A probe reports the present.
	box.CloseInput()
	box.Wait().Exits(0).Never("watchdog")
}

func TestServerCountsTowardARestartOnlyOnceItHasPassed(t *testing.T) {
	Cases(t, map[string]string{"connect": "--connect ", "http": "--http http://"}, func(t *testing.T, flag string) {
		site, address, other := lab.NewSite(t), "127.0.0.1:"+lab.FreePort(t), lab.NewServer(t, http.StatusOK)
		box := lab.Serve(t, lab.Spec{Args: Argv("initbox init --watch 10ms --grace 10ms --http-timeout " + Forever + " --listen " + site.Address + " --http " + other.URL + " " + flag + address + " --")})
		box.Until("many checks have failed", func() bool { return other.Requests() > 10 })
		wantPage(t, site, "/healthz", http.StatusServiceUnavailable, "connection refused")
		if said := box.Stderr(); said != "" {
			t.Errorf("while the server may be starting: %s", said)
		}

		listener, err := net.Listen("tcp", address)
		lab.Must(t, err)
		go func() { _ = http.Serve(listener, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})) }()
		site.Await("/metrics", "initbox_healthy 1")
		lab.Must(t, listener.Close())
		box.Wait().Exits(123).Says("after 3 failed checks", "connection refused")
	})
}

func TestServerThatNeverPassesIsToldOfAndHidesNoLeak(t *testing.T) {
	t.Parallel()
	box := lab.Serve(t, lab.Spec{Args: Argv("initbox init --watch 10ms --min-age 50ms --grace 10ms --connect " + lab.FreePort(t) + " --")})
	box.Await("a check that has never passed restarts nothing: connect to localhost:").Send("zombies 101")
	box.Wait().Exits(123).Says("101 zombies")
}

func TestHealthzPassesSoonAfterTheServerHoweverLongTheInterval(t *testing.T) {
	t.Parallel()
	site, server := lab.NewSite(t), lab.NewServer(t, http.StatusBadGateway)
	lab.Serve(t, lab.Spec{Args: Argv("initbox init --watch " + Forever + " --listen " + site.Address + " --http " + server.URL + " --")})
	site.Await("/healthz", "status 502")
	server.Answer(http.StatusOK)
	site.Await("/healthz", "1 URL answered")
}

func TestFlagOfAWatchdogThatIsOffIsRefused(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"init", "entrypoint"} {
		for _, flag := range []string{"--max-pids 1", "--min-age 1m", "--http localhost:1", "--watch-failures 5"} {
			name, _, _ := strings.Cut(flag, " ")
			args := Argv("initbox " + command + " " + flag + " -- echo ran")
			Run(t, args).Exits(125).Prints("").Says("no check would obey "+name, "--watch")
			Run(t, args, "INITBOX_WATCH=off").Exits(0).Quietly()
		}
		onlyServes := "initbox " + command + " --listen " + lab.NewSite(t).Address + " --watch-failures "
		Run(t, Argv(onlyServes+"3 -- echo ran")).Exits(125).Prints("").Says("--listen alone only warns", "--watch")
		Run(t, Argv(onlyServes+"off -- echo ran")).Exits(0).Quietly()
		Run(t, Argv("initbox "+command+" -- echo ran"), "INITBOX_MAX_PIDS=1").Exits(0).Quietly() // A probe reads it too.

		imagesEntrypoint := "initbox " + command + " --max-pids 100 -- "
		Run(t, Argv(imagesEntrypoint+imagesEntrypoint+"echo ran"), "INITBOX_WATCH=1h").Exits(0).Prints("ran\n").Quietly()
	}
}

func TestLeakedDaemonsFailWithoutAnyLimit(t *testing.T) {
	t.Parallel()
	setup, _ := lab.Limited(t, 20_000, true) // The limit only protects the machine.
	box := lab.Serve(t, lab.Spec{Setup: setup, Args: Argv("initbox init --")})
	box.Do("sleepers 600 worker")
	box.Run("actor", "sleepers 500 gpg-agent").Exits(0)
	health(box, "--min-age 0").Exits(0)
	box.Run("actor", "sleepers 2 ssh").Exits(0)
	health(box, "--min-age 0").Exits(1).Shows("unhealthy: 502 orphans (limit 500): 500 gpg-agent, 2 ssh; set --max-orphan-age")
	for _, flags := range []string{"", "--min-age " + Forever, "--min-age 0 --max-orphans off", "--min-age 0 --max-orphans 502"} {
		health(box, "%s", flags).Exits(0)
	}
}

func TestWatchdogRestartsForOldOrphansThatItWasNotToldToKeep(t *testing.T) {
	t.Parallel()
	box := lab.Serve(t, lab.Spec{Args: Argv("initbox init --watch 10ms --grace 10ms --min-age 200ms --max-orphans 3 --keep sops --")})
	box.Run("actor", "sleepers 9 sops").Exits(0)
	box.Do("nap 400")
	box.Run("actor", "sleepers 4 ssh").Exits(0)
	box.Wait().Exits(123).Says("4 orphans older than 200ms (limit 3): 4 ssh;")
}
