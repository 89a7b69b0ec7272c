package library

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
)

// bothBuilds runs test with the path of reaper's importer, built without cgo and with it.
func bothBuilds(t *testing.T, test func(t *testing.T, importer string)) {
	cases(t, map[string]importer{"static": staticReaperImporter, "cgo": cgoReaperImporter}, func(t *testing.T, i importer) {
		test(t, i.path(t))
	})
}

// play runs one of the importer's scenarios as PID 1.
func play(t *testing.T, importer, scenario string, command ...string) lab.Result {
	t.Helper()
	return lab.Run(t, lab.Spec{Args: append([]string{importer, scenario}, command...)})
}

func lines(line string, count int) string { return strings.Repeat(line+"\n", count) }

func TestZeroOptionsRunTheCommand(t *testing.T) {
	bothBuilds(t, func(t *testing.T, importer string) {
		play(t, importer, "each way", "sh", "-c", "sleep 1000 >/dev/null & exit 3").Exits(3).
			Prints("3 <nil>\n3 <nil>\n3 sh failed with status 3; the workload was not started\n")
	})
}

func TestNilEnvIsAnEmptyEnvironment(t *testing.T) {
	bothBuilds(t, func(t *testing.T, importer string) {
		play(t, importer, "nil env", "env").Exits(0).Prints(lines("0 <nil>", 3)).Quietly()
	})
}

func TestEmptyCommandIsAnError(t *testing.T) {
	bothBuilds(t, func(t *testing.T, importer string) {
		play(t, importer, "each way").Exits(0).Prints(lines("125 no program to run; name one in Command.Args", 4))
	})
}

func TestStatusBesideAnErrorIsThatOfTheCommand(t *testing.T) {
	bothBuilds(t, func(t *testing.T, importer string) {
		dir := lab.Dir(t, map[string]string{"not-executable": "#!/bin/sh\n"})
		for program, status := range map[string]int{"missing": 127, "": 127, dir + "/not-executable": 126} {
			command := lab.Run(t, lab.Spec{Args: []string{"initbox", "init", "--", program}}).Exits(status)
			want := fmt.Sprint(status, " ", strings.TrimPrefix(command.Stderr, "initbox: "))
			play(t, importer, "each way", program).Exits(0).Prints(strings.Repeat(want, 4))
		}
		play(t, importer, "as dumb-init", "missing").Exits(0).Shows("2 cannot run missing")
	})
}

func TestSecondNewReturnsTheSameReaper(t *testing.T) {
	bothBuilds(t, func(t *testing.T, importer string) {
		play(t, importer, "second new", "sh", "-c", "kill $PPID; exec sleep 1000").Exits(0).Prints("true <nil>\n143 <nil>\n")
	})
}

// slowWorker takes a while to clean up after SIGTERM, and tells if it gets a second one.
const slowWorker = `trap 'trap "echo again" TERM; echo cleaning >&2; sleep 0.3; echo clean; exit' TERM
	echo ready >&2; while :; do sleep 0.01; done`

func TestLongestGraceDoesNotOverflow(t *testing.T) {
	bothBuilds(t, func(t *testing.T, importer string) {
		box := lab.Start(t, lab.Spec{Args: []string{importer, "endless grace", "sh", "-c", `sh -c "$0" & read _`, slowWorker}})
		box.Await("ready").Type("\n")
		box.Wait().Exits(0).Prints("clean\n0 <nil>\n")
	})
}

func TestSecondRunAsksNobodyTwice(t *testing.T) {
	bothBuilds(t, func(t *testing.T, importer string) {
		const script = `trap 'read _; exit 143' TERM; sh -c "$0" & wait`
		box := lab.Start(t, lab.Spec{Args: []string{importer, "run after a stopped run", "sh", "-c", script, slowWorker}})
		box.Await("ready").Signal(unix.SIGTERM)
		box.Await("cleaning").Type("\n")
		box.Wait().Exits(0).Prints("143 <nil>\nclean\n143 <nil>\n")
	})
}

func TestRunAfterAWrapEndsItsLeftovers(t *testing.T) {
	bothBuilds(t, func(t *testing.T, importer string) {
		box := lab.Serve(t, lab.Spec{})
		box.Run(importer, "run after a wrap", "sh", "-c", "sleep 1000 >/dev/null 2>&1 &").Exits(0).Prints(lines("0 <nil>", 2))
		box.IsEmpty()
	})
}

// killWrap kills an importer in the middle of a Wrap, whose script leaves a sleep and a tail. It
// returns when the importer's outputs have closed, and checks that only the tail was spared.
func killWrap(t *testing.T, importer string, env ...string) lab.Result {
	const script = `setsid sleep 1000 &
		tail -f /dev/null </dev/null >/dev/null 2>&1 &
		until [ "$(cat /proc/$!/comm)" = tail ]; do :; done
		echo script; sh -c "$0"`
	box := lab.Serve(t, lab.Spec{Env: env})
	result := box.Call(protocol.Call{
		Args: []string{importer, "wrap among other steps", "sh", "-c", script, slowWorker},
		Kill: []protocol.Kill{{Signal: int(unix.SIGKILL)}},
	})
	box.Until("only the tail lives", func() bool {
		return box.Count(lab.Alive("tail")) == 1 && box.Count(lab.Zombie) == len(box.Processes())-1
	})
	return result.Exits(137)
}

func TestKilledWrapRunsNothingTwiceAndKeepsItsOptions(t *testing.T) {
	bothBuilds(t, func(t *testing.T, importer string) {
		result := killWrap(t, importer, "ANNOUNCE=1").Prints("main begins\n0 <nil>\nfirst\n0 <nil>\nscript\nclean\n")
		if hooks := strings.Count(result.Stderr, "hook\n"); hooks != 1 {
			t.Errorf("the hook ran %d times", hooks)
		}
	})
}

func TestKilledWrapEndsTheTreeThoughMainWouldNotWrapAgain(t *testing.T) {
	bothBuilds(t, func(t *testing.T, importer string) {
		killWrap(t, importer, "ONCE="+lab.Dir(t, nil)+"/done").Shows("clean\n")
	})
}

// Standard error is full until the workload's last act, so the log's writer is asleep when Run ends.
func TestRunWritesItsLogBeforeItReturns(t *testing.T) {
	bothBuilds(t, func(t *testing.T, importer string) {
		read, write, err := os.Pipe()
		lab.Must(t, err)
		defer read.Close()
		defer write.Close()
		size, err := unix.FcntlInt(write.Fd(), unix.F_GETPIPE_SZ, 0)
		lab.Must(t, err)
		_, err = write.Write(slices.Repeat([]byte{'.'}, size))
		lab.Must(t, err)
		const script = `exec 2>/dev/null; orphan=$(sleep 1000 >/dev/null & echo $!); kill -KILL $orphan
			while kill -0 $orphan; do sleep 0.01; done; sleep 0.1; exec head -c $0 <&3 >/dev/null`
		args := []string{importer, "warn of orphans", "sh", "-c", script, fmt.Sprint(size)}
		lab.Run(t, lab.Spec{Args: args, Stderr: write, Files: []*os.File{read}}).Exits(0).Prints("0 <nil>\n")
		lab.Must(t, write.Close())
		logged, err := io.ReadAll(read)
		lab.Must(t, err)
		lab.Contains(t, string(logged), "reaped orphan PID")
	})
}

// The workload exits when the watchdog's trial has children, or at the latest after its last look.
func TestExitAfterRunLeavesNoZombiesOfATrial(t *testing.T) {
	bothBuilds(t, func(t *testing.T, importer string) {
		setup, _ := lab.Limited(t, 1000, true)
		box := lab.Serve(t, lab.Spec{Setup: setup})
		const script = `looks=0; until [ -d /proc/$(($$ + 20)) ] || [ $((looks += 1)) = 100000 ]; do :; done`
		box.Run(importer, "long check", "sh", "-c", script).Exits(0).Prints("0 <nil>\n")
		box.IsEmpty()
	})
}
