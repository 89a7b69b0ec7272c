package procfs

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"initbox/internal/threads"
)

func statLine(p Process) []byte {
	flags := map[bool]int{false: 4194560, true: 4194368}[p.OnlyForked]
	mask := func(has bool, sig syscall.Signal) int { return map[bool]int{true: 1 << (sig - 1)}[has] }
	return fmt.Appendf(nil, "%d (%s) %s %d %d %d 0 -1 %d %d %d %d 0 %d %d 0 0 20 -5 %d 0 %d 0 0 18446744073709551615 0 0 0 0 0 %d 0 %d %d 17\n",
		p.PID, p.Name, []byte{p.State}, p.Parent, p.Group, p.Session, flags,
		p.MemoryFaults, p.ChildFaults, p.DiskFaults, p.CPU/3, p.CPU-p.CPU/3, p.Threads, p.Started,
		mask(p.Dying, syscall.SIGKILL), mask(p.IgnoresTerm, syscall.SIGTERM), mask(p.TakesTerm, syscall.SIGTERM))
}

// awkward returns a short string of the bytes that trouble a parser.
func awkward(random *rand.Rand) string {
	const alphabet = "() \n\t\\Z01-\xff"
	out := make([]byte, random.IntN(NameLength+1))
	for i := range out {
		out[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(out)
}

func TestStatSurvivesAnyName(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 10_000 {
		want := Process{
			PID: random.IntN(1 << 22), Parent: random.IntN(1 << 22), Group: random.IntN(9), Session: random.IntN(9), Name: awkward(random),
			State: "RSDZT"[random.IntN(5)], Threads: random.IntN(999), Started: random.IntN(1 << 40),
			CPU: random.IntN(1 << 30), MemoryFaults: random.IntN(999), DiskFaults: random.IntN(999), ChildFaults: random.IntN(999),
			OnlyForked: random.IntN(2) == 0,
			Dying:      random.IntN(2) == 0, IgnoresTerm: random.IntN(2) == 0, TakesTerm: random.IntN(2) == 0,
		}
		if got, err := parseStat(statLine(want)); got != want || err != nil {
			t.Fatalf("%q: got %#v, %v", statLine(want), got, err)
		}
	}
}

func FuzzStat(f *testing.F) {
	f.Add(statLine(Process{PID: 1, Name: "a) Z 1 (", State: 'S'}))
	f.Add([]byte("1 () "))
	f.Fuzz(func(t *testing.T, line []byte) {
		p, err := parseStat(line)
		if again, _ := parseStat(statLine(p)); err == nil && again != p {
			t.Errorf("%#v reads back as %#v", p, again)
		}
	})
}

func mountLine(m Mount) string {
	escape := strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`).Replace
	return fmt.Sprintf("30 20 0:25 %s %s rw shared:1 master:2 - %s cgroup %s\n", escape(m.Root), escape(m.Point), m.Type, m.Options)
}

func TestMountsSurviveAnyPath(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 10_000 {
		want := Mount{"/" + awkward(random), "/" + awkward(random), "cgroup", "rw,pids"}
		lines := mountLine(Mount{"/", "/a - cgroup", "ext4", "rw"}) + mountLine(want) + "cut short - cgroup"
		if got := parseMounts(lines, "cgroup"); !slices.Equal(got, []Mount{want}) {
			t.Fatalf("%q: got %q", lines, got)
		}
	}
}

func FuzzMountinfo(f *testing.F) {
	f.Add(mountLine(Mount{"/a b", `/c\`, "cgroup2", "rw"}), "/path")
	f.Fuzz(func(t *testing.T, noise, path string) {
		want := Mount{"/" + path, "/" + path, "cgroup2", "rw"}
		if got := parseMounts(noise+"\n"+mountLine(want), "cgroup"); len(got) == 0 || got[len(got)-1] != want {
			t.Errorf("got %q, want %q last", got, want)
		}
	})
}

func TestRealProc(t *testing.T) {
	child := exec.Command("cat")
	input, _ := child.StdinPipe()
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = input.Close(), child.Wait() }()
	for _, fs := range []*FS{{}, {KeepThread: true}, {Worker: threads.NewWorker()}} {
		pid := child.Process.Pid
		p, err := fs.Process(pid)
		pids, _ := fs.PIDs()
		target, _ := fs.File(pid, 0)
		pipes, _ := fs.OpenFiles(pid, 3, func(f File) bool { return f == target })
		readsOnlyInput := target.Type == syscall.S_IFIFO && slices.Equal(pipes, []OpenFile{{File: target, Read: true}})
		if err != nil || p.Parent != os.Getpid() || !slices.Contains(pids, pid) || !readsOnlyInput {
			t.Errorf("%#v, %v; input %v; pipes %v", p, err, target, pipes)
		}
	}
}
