package entrypoint_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
	. "initbox/e2e/internal/shorthand"
)

func TestWaitEndsWhenAllAnswer(t *testing.T) {
	t.Parallel()
	server, socket := lab.NewServer(t, 503), lab.Dir(t, nil)+"/socket"
	targets := server.URL + "/?a,b," + strings.TrimPrefix(server.URL, "http://") + ", " + socket
	box := lab.Start(t, lab.Spec{Args: Argv("initbox entrypoint echo ran"), Env: []string{"INITBOX_WAIT_FOR=" + targets}})
	box.Await("still waiting for " + server.URL + "/?a,b: status 503")
	server.Answer(200)
	box.Await("still waiting for " + socket + ": ")
	if box.Stdout() != "" {
		t.Error("the workload did not wait")
	}
	listener, err := net.Listen("unix", socket)
	lab.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	box.Wait().Exits(0).Prints("ran\n")
}

func TestWaitForTheURLOfAService(t *testing.T) {
	t.Parallel()
	open, closed := strings.TrimPrefix(lab.NewServer(t, 200).URL, "http://"), lab.NewSite(t).Address
	for _, password := range []string{"hunter2", "hunter2/#?x", "12/hunter2@x"} {
		const command = "initbox entrypoint --set URL=postgres://app:${PW}@${DB}/app?user=a@b --wait-for ${URL} "
		Run(t, Argv(command+"echo ran"), "PW="+password, "DB="+open).Exits(0).Quietly().Prints("ran\n")
		Run(t, Argv(command+"--hook-timeout 50ms true"), "PW="+password, "DB="+closed).Exits(124).Says("${URL} (" + closed + ")").Never("hunter2")
	}
	Run(t, Argv("initbox entrypoint --hook-timeout 50ms --wait-for redis://:hunter2=@"+closed+" true")).Exits(124).Says(closed).Never("hunter2")
}

func TestWaitForAFile(t *testing.T) {
	t.Parallel()
	file := lab.Dir(t, nil) + "/ready"
	box := lab.Start(t, lab.Spec{Args: Argv("initbox entrypoint echo ran"), Env: Argv("INITBOX_WAIT_FOR=file:///,file://" + file)})
	if box.Await("still waiting for file://" + file + ": no such file"); box.Stdout() != "" {
		t.Error("the workload did not wait")
	}
	lab.Must(t, os.WriteFile(file, nil, 0o600))
	box.Wait().Exits(0).Prints("ran\n")

	lab.Start(t, lab.Spec{Args: Argv("initbox entrypoint --wait-for " + file + " echo ran")}).Await("is no socket (to wait for a file, write file:///PATH)")
}

func TestStepsAfterTheWaitForAFileSeeWhatCameWithIt(t *testing.T) {
	t.Parallel()
	files := map[string]string{"staged/hooks/1.sh": "echo hook", "staged/app.env": "A=late", "staged/in": "${A}", "staged/app*": Script + "cat out"}
	dir := lab.Dir(t, files)
	flags := strings.ReplaceAll("--wait-for file://SHARED/app --hooks -SHARED/hooks --hooks SHARED/app.env --template SHARED/in:out SHARED/app", "SHARED", dir+"/shared")
	box := lab.Start(t, lab.Spec{Dir: dir, Args: Argv("initbox entrypoint --verbose " + flags)}).Await("wait for file://")
	lab.Must(t, os.Rename(dir+"/staged", dir+"/shared"))
	box.Wait().Exits(0).Prints("late").Says("1.sh with /bin/sh", "hook\n")

	Run(t, Argv("initbox entrypoint --wait-for file:///proc --hooks /absent true")).Exits(125).Says("/absent", "(--hooks)")
	Run(t, Argv("initbox entrypoint --dry-run --wait-for file:///shared/ready --env-file -/shared/app.env true")).Exits(125).Says("before the waits", "--hooks")
}

func TestHooksAfterTheWaitForAFileAreAllFoundAtOnce(t *testing.T) {
	t.Parallel()
	dir := lab.Dir(t, map[string]string{"1.sh": "initbox entrypoint true", "2.sh": "echo once", "bad.env": "x y"})
	spec := lab.Spec{Dir: dir, Env: Argv("INITBOX_WAIT_FOR=file:///proc INITBOX_HOOKS=1.sh,2.sh"), Args: Argv("initbox entrypoint true")}
	ranInOrder(t, lab.Run(t, spec).Exits(0), "once")
	spec.Env = Argv("INITBOX_WAIT_FOR=file:///proc INITBOX_HOOKS=2.sh,bad.env")
	lab.Run(t, spec).Exits(125).Says("bad.env:1", "INITBOX_HOOKS").Never("once")

	spec = ScratchImage(t, map[string]string{"staged/initbox/pre-start.d/1.env": "A=late"})
	spec.Args = Argv("initbox entrypoint --verbose --expand --wait-for file:///etc actor", "say ${A}")
	box := lab.Start(t, spec).Await("wait for file://")
	lab.Must(t, os.Rename(spec.Root+"/staged", spec.Root+"/etc"))
	box.Wait().Exits(0).Prints("late\n")
}

func TestWaitThatExpandsToNothingIsSkipped(t *testing.T) {
	t.Parallel()
	env := Argv("INITBOX_EXPAND=1 INITBOX_WAIT_FOR=${DB:-},${EMPTY} EMPTY=")
	Run(t, Argv("initbox entrypoint echo ran"), env...).Exits(0).Quietly().Prints("ran\n")
	Run(t, Argv("initbox entrypoint --dry-run true"), env...).Exits(0).Shows("skip the wait for ${DB:-}")
}

func TestWaitHasATimeLimit(t *testing.T) {
	t.Parallel()
	log := lab.Dir(t, nil) + "/log"
	url := strings.Replace(lab.NewServer(t, lab.Hang).URL, "//", "//user:hunter2@", 1)
	Run(t, Argv("initbox entrypoint --hook-timeout 100ms --termination-log "+log+" echo ran"), "INITBOX_WAIT_FOR="+url).Exits(124).Prints("").Never("hunter2")
	lab.Contains(t, lab.Read(t, log), "gave up waiting for ...@127.0.0.1", "no answer", "--hook-timeout", "INITBOX_WAIT_FOR")
}

func TestWaitHearsARequestToStop(t *testing.T) {
	Cases(t, map[string]syscall.Signal{"TERM": unix.SIGTERM, "INT": unix.SIGINT, "the stop signal": unix.SIGWINCH}, func(t *testing.T, sig syscall.Signal) {
		server := lab.NewServer(t, lab.Hang)
		box := lab.Start(t, lab.Spec{Args: Argv("initbox entrypoint --stop-signal WINCH --hook-timeout 0 --wait-for " + server.URL + " echo ran")})
		box.Until("it has asked", func() bool { return server.Requests() > 0 })
		box.Signal(sig)
		box.Wait().Exits(128+int(sig)).Prints("").Says("stopped by", "--wait-for")
	})
}

// Rewrites and ignored signals are the workload's business. A step stops as a hook does.
func TestWaitHearsAnInterruptThatTheWorkloadWouldNot(t *testing.T) {
	type start struct {
		flags   string
		ignored []int
	}
	Cases(t, map[string]start{
		"dropped":   {flags: "--rewrite INT:0"},
		"rewritten": {flags: "--rewrite INT:USR1"},
		"ignored":   {ignored: []int{int(unix.SIGINT)}},
	}, func(t *testing.T, c start) {
		server := lab.NewServer(t, lab.Hang)
		args := Argv("initbox entrypoint " + c.flags + " --hook-timeout 0 --wait-for " + server.URL + " echo ran")
		box := lab.Start(t, lab.Spec{Args: args, Setup: protocol.Setup{Ignore: c.ignored}})
		box.Until("it has asked", func() bool { return server.Requests() > 0 })
		box.Signal(unix.SIGINT)
		box.Signal(unix.SIGTERM) // The kernel gives out SIGINT first.
		box.Wait().Exits(130).Prints("").Says("stopped by SIGINT", "--wait-for")
	})
}

func TestReadOfAFileHearsAnInterruptThatTheWorkloadWouldNot(t *testing.T) {
	Cases(t, map[string]string{"an env file": "INITBOX_ENV_FILE=", "a secret": "INITBOX_SECRET=A A_FILE="}, func(t *testing.T, env string) {
		fifo := lab.Dir(t, nil) + "/fifo"
		lab.Must(t, unix.Mkfifo(fifo, 0o600))
		box := lab.Start(t, lab.Spec{Args: Argv("initbox entrypoint --rewrite INT:0 echo ran"), Env: Argv(env + fifo)})
		box.Until("it has opened the file", func() bool {
			writer, err := os.OpenFile(fifo, os.O_WRONLY|unix.O_NONBLOCK, 0) // This fails without a reader.
			if err == nil {
				t.Cleanup(func() { _ = writer.Close() })
			}
			return err == nil
		})
		box.Signal(unix.SIGINT)
		box.Signal(unix.SIGTERM) // The kernel gives out SIGINT first.
		box.Wait().Exits(130).Prints("").Says("stopped by SIGINT")
	})
}

func TestSignalThatIsRewrittenToAStopEndsTheSetUp(t *testing.T) {
	stopsAtWINCH := func(box *lab.Box) lab.Result {
		box.Signal(unix.SIGWINCH)
		return box.Wait().Exits(128 + int(unix.SIGWINCH)).Says("stopped by SIGWINCH")
	}
	Cases(t, map[string]string{
		"to SIGTERM":         "--rewrite WINCH:TERM",
		"to the stop signal": "--rewrite WINCH:QUIT --stop-signal QUIT",
	}, func(t *testing.T, flags string) {
		start := "initbox entrypoint --hook-timeout 0 " + flags
		server := lab.NewServer(t, lab.Hang)
		box := lab.Start(t, lab.Spec{Args: Argv(start + " --wait-for " + server.URL + " echo ran")})
		box.Until("it has asked", func() bool { return server.Requests() > 0 })
		stopsAtWINCH(box).Prints("")

		box = lab.Start(t, lab.Spec{Args: Argv(start+" --run", `actor "exit-on 3 0" "say ready" sleep`, "echo", "ran")})
		stopsAtWINCH(box.Await("ready")).Prints("")
	})
}

// nameServer answers on loopback that db.test is 127.0.0.1, once known is set, and knows no other name.
func nameServer(t *testing.T, known *atomic.Bool) (address string) {
	lab.NeedRoot(t) // resolv.conf cannot name another port than 53.
	address = fmt.Sprintf("127.53.%d.%d", rand.IntN(256), 1+rand.IntN(254))
	socket, err := net.ListenPacket("udp", address+":53")
	if err != nil {
		lab.Skip(t, "cannot be a name server: "+err.Error())
	}
	t.Cleanup(func() { _ = socket.Close() })
	go func() {
		const headerSize, noSuchName, typeA = 12, 3, 1
		for query := make([]byte, 1500); ; {
			n, from, err := socket.ReadFrom(query)
			if err != nil {
				return
			}
			name, kind, _ := bytes.Cut(query[headerSize:n], []byte{0})
			reply := append([]byte{query[0], query[1], 0x85, 0x80, 0, 1, 0, 0, 0, 0, 0, 0}, query[headerSize:headerSize+len(name)+5]...)
			if string(name) != "\x02db\x04test" || !known.Load() {
				reply[3] |= noSuchName
			} else if kind[1] == typeA {
				reply[7] = 1 // One answer, which points back at the question's name.
				reply = append(reply, 0xc0, headerSize, 0, typeA, 0, 1, 0, 0, 0, 0, 0, 4, 127, 0, 0, 1)
			}
			_, _ = socket.WriteTo(reply, from)
		}
	}()
	return address
}

func TestWaitForANameThatAppearsInDNS(t *testing.T) {
	t.Parallel()
	var known atomic.Bool
	spec := ScratchImage(t, map[string]string{"etc/resolv.conf": "search test\nnameserver " + nameServer(t, &known) + "\n"})
	url := strings.Replace(lab.NewServer(t, 200).URL, "127.0.0.1", "db", 1)
	address := strings.TrimPrefix(url, "http://")
	spec.Args = Argv("initbox entrypoint --wait-for "+address+" --wait-for "+url+" actor", "say ran")
	box := lab.Start(t, spec).Await("still waiting for " + address + ": cannot look the name up: no such host")
	known.Store(true)
	box.Wait().Exits(0).Prints("ran\n")
}
