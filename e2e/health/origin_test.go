package health_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
)

// leaveAgents leaves n orphans that have APP and a secret in their environment.
func leaveAgents(box *lab.Box, n int, app string) {
	box.Call(protocol.Call{Args: []string{"actor", fmt.Sprint("sleepers ", n, " gpg-agent")}, Env: []string{"SECRET=hunter2", "MY_APP=no", "APP=" + app}}).Exits(0)
}

func TestOriginNamesTheApplicationThatLeaks(t *testing.T) {
	t.Parallel()
	site := lab.NewSite(t)
	args := Argv("initbox init --watch 20ms --min-age 0 --watch-failures off --max-pids 100 --listen " + site.Address + " --")
	box := lab.Serve(t, lab.Spec{Args: args, Env: Argv("INITBOX_ORIGIN=APP")})
	leaveAgents(box, 5, "billing")
	leaveAgents(box, 2, "")
	leaveAgents(box, 70, "payments")
	health(box, "").Exits(0).Quietly().Shows("77 tasks in orphans: 70 gpg-agent from payments, 5 gpg-agent from billing, 2 gpg-agent\n")
	const named = "77 live gpg-agent processes (70 gpg-agent from payments, 5 gpg-agent from billing, 2 others), the largest user"
	health(box, "--max-pids 50").Exits(1).Shows(named)
	const inJSON = `{"name":"gpg-agent","origin":"payments","count":70,"tasks":70}`
	health(box, "--max-pids 50 --json").Exits(1).Shows(`"origins":[`+inJSON, `"leftovers":{"tasks":77,"largest":[`+inJSON).Never("hunter2")
	box.Run(Argv("initbox inspect --origin APP --json")...).Exits(0).Shows(inJSON, "70 gpg-agent from payments").Never("hunter2")

	box.Do("threads 20")
	box.Await(named)
	site.Await("/metrics", `initbox_leftover_tasks_by_name{name="gpg-agent",origin="payments"} 70`+"\n")
	site.Await("/metrics", `initbox_leftover_tasks_by_name{name="gpg-agent"} 2`+"\n")
	site.Await("/metrics", "initbox_leftover_tasks 77\n")
}

func TestOriginStaysText(t *testing.T) {
	t.Parallel()
	site := lab.NewSite(t)
	box := lab.Serve(t, lab.Spec{Args: Argv("initbox init --watch 20ms --min-age 0 --listen " + site.Address + " --"), Env: Argv("INITBOX_ORIGIN=APP")})
	leaveAgents(box, 2, "a\"b\\\n\x1b[2J\xff"+strings.Repeat("é", 100))
	// JSON has made a character of the last odd byte on its way to the actor.
	want := `a"b\\n\x1b[2J` + "\ufffd" + strings.Repeat("é", 25)
	health(box, "--max-pids 1").Exits(1).Shows("from " + want + ")").Never("\x1b")
	var r struct {
		Leftovers struct{ Largest []struct{ Origin string } }
	}
	lab.Must(t, json.Unmarshal([]byte(health(box, "--json").Stdout), &r))
	if fmt.Sprint(r.Leftovers.Largest) != "[{"+want+"}]" {
		t.Errorf("%+v", r)
	}
	site.Await("/metrics", `origin="`+strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(want)+`"} 2`+"\n")
}

func TestOriginIsInTheLogOfWhatIsEnded(t *testing.T) {
	t.Parallel()
	box := lab.Serve(t, lab.Spec{Args: Argv("initbox init --origin APP --grace 10ms --max-orphan-age 50ms --")})
	leaveAgents(box, 1, "payments")
	box.Await(" gpg-agent from payments, which has been an orphan for over 50ms")
}

func TestOriginThatMayNotBeReadIsSaidToBe(t *testing.T) {
	t.Parallel()
	lab.Need(t, "ssh-agent")
	home := lab.Dir(t, nil)
	lab.Must(t, os.Chmod(home, 0o777))
	box := lab.Serve(t, lab.Spec{Args: Argv("initbox init --"), Setup: protocol.Setup{UID: 40005}})
	box.Run(Shell("", "APP=payments ssh-agent -a "+home+"/socket")...).Exits(0)
	box.Until("it is an orphan", func() bool { return strings.Contains(health(box, "").Stdout, "1 ssh-agent") })
	health(box, "--origin APP").Exits(0).Shows("in orphans: 1 ssh-agent\n", "note: cannot see the origin of some processes", "as root on the node")
}

// The orphan's environment is on a file system that never answers.
func TestOriginThatBlocksHoldsUpNoCheckAndNoCure(t *testing.T) {
	t.Parallel()
	const hide = `actor "hang /proc/$(sleep 1000 >/dev/null 2>&1 & echo $!)/environ file"; exec "$@"`
	args := append(Shell("initbox init --origin APP --watch 20ms --min-age 0 --max-age tail:50ms --", hide), "sh")
	setup, limit := lab.Limited(t, 100, false)
	box := lab.Serve(t, lab.Spec{Setup: setup, Args: args, Files: []*os.File{FUSEDevice(t)}})
	box.Await("cannot see the origin of some processes: the kernel does not answer")
	health(box, "--origin APP").Exits(0).Shows("healthy: ", "note: cannot see the origin")
	box.Do("start 1 tail -f /dev/null")
	box.Await("tail, which has run for over 50ms")
	limit.Set("pids.max", 10) // No PID is free for a further thread.
	box.Wait().Exits(123)
}

func TestOriginOfWhatIsNoCulpritIsNotMissed(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	box := lab.Serve(t, lab.Spec{Args: Argv("initbox init --")})
	box.Run(Argv("initbox entrypoint --user 40007 initbox health --origin APP")...).Exits(0).Never("note: ")
}

func TestOriginMustBeAName(t *testing.T) {
	t.Parallel()
	Run(t, Argv("initbox init --origin APP=payments true")).Exits(125).Says("--origin", "only the name of a variable")
	Run(t, Argv("initbox health --origin $APP")).Exits(1).Says("only the name of a variable")
}
