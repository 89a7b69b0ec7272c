package init_test

import (
	"testing"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
)

// The OOM killer takes the process with the largest RSS, which counts the pages of a mapped binary.
func TestOOMKillerTakesAWorkerAndNotTheInit(t *testing.T) {
	Cases(t, map[string]string{
		"idle":         "init",
		"watching":     "init --watch 1h",
		"an age limit": "init --max-orphan-age 1h",
		"entrypoint":   "entrypoint --run true",
		"wrap":         "wrap",
	}, func(t *testing.T, command string) {
		cgroup := lab.NewCgroup(t, "memory")
		cgroup.LimitMemory(24 << 20)
		// The script gives PID 1 the time to finish its start. Each dd fills its buffer and then blocks, with
		// an RSS of about 4 MB.
		const script = `mkfifo full; exec 3<>full 2>&-
			for i in $(seq 100); do grep -Eq '^RssFile:\s+1?[0-9]{,3} kB' /proc/1/status || sleep 0.01; done
			for i in $(seq 16); do dd if=/dev/zero bs=2500k count=1 >&3 & done
			until grep -qs 'oom_kill [1-9]' "$0"/memory.oom_control "$0"/memory.events; do sleep 0.05; done; echo survived`
		args := append(Shell("initbox "+command+" --", script), cgroup.Dir)
		box := lab.Start(t, lab.Spec{Args: args, Dir: lab.Dir(t, nil), Setup: protocol.Setup{Cgroup: cgroup.Dir}})
		box.Wait().Shows("survived")
	})
}

func TestInitKeepsFewPagesOfItsBinary(t *testing.T) {
	Cases(t, map[string]string{"idle": "", "between checks": "--watch 200ms", "between looks": "--max-orphan-age 2s"}, func(t *testing.T, flags string) {
		box := lab.Serve(t, lab.Spec{Args: Argv("initbox init " + flags + " --")})
		box.Do("orphans 100", "nap 500")
		box.Until("under 2 MB are mapped", func() bool { return lab.Number(lab.Status(box.PID())["RssFile"]) < 2000 })
	})
}

func TestInitKeepsFewPagesOfItsBinaryAfterAScrape(t *testing.T) {
	t.Parallel()
	site := lab.NewSite(t)
	box := lab.Serve(t, lab.Spec{Args: Argv("initbox init --watch " + Forever + " --listen " + site.Address + " --")})
	site.Await("/metrics", "initbox_healthy 1")
	site.Await("/healthz", "healthy")
	box.Until("under 2.5 MB are mapped", func() bool { return lab.Number(lab.Status(box.PID())["RssFile"]) < 2500 })
}
