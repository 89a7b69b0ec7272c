package wrap

import (
	"errors"
	"net/url"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"initbox/internal/exit"
	"initbox/internal/log"
	"initbox/internal/proc"
	"initbox/internal/self"
	"initbox/internal/sys"
	"initbox/internal/threads"
	"initbox/reaper/internal/ending"
	"initbox/reaper/internal/loop"
	"initbox/reaper/internal/spawn"
)

// takeoverVariable tells this binary that a keeper has exec'd it. Its value has the form of a URL's query.
const takeoverVariable = "INITBOX_INTERNAL_TAKEOVER"

// takeover is all that this process knows of the front that has died. It parses no arguments.
type takeover struct {
	spawn.Takeover
	// caller is the PID of the process that started the front.
	caller  int
	grace   time.Duration
	keep    []string
	logging log.Options
}

// planTakeover tells the keeper how to exec this binary with the front's settings.
func planTakeover(plan *spawn.KeeperPlan, options Options) {
	// With one processor, the runtime starts with the fewest threads. This entry comes first, and so
	// wins over an inherited GOMAXPROCS.
	env := append([]string{"GOMAXPROCS=1"}, os.Environ()...)
	plan.Takeover = spawn.Program{Path: self.Executable, Args: os.Args, Env: env, CleanSignals: true}

	logging := log.Configured()
	settings := url.Values{
		"caller": {strconv.Itoa(os.Getppid())}, "grace": {options.Grace.String()}, "keep": options.Keep,
		"level": {strconv.Itoa(int(logging.Level))}, "json": {strconv.FormatBool(logging.JSON)},
	}
	plan.TakeoverPrefix = takeoverVariable + "=" + settings.Encode() + "&tree="
}

// parseTakeover reads what planTakeover has begun, and the keeper has completed.
func parseTakeover(query string) (takeover, error) {
	settings, queryErr := url.ParseQuery(query)
	caller, callerErr := strconv.Atoi(settings.Get("caller"))
	grace, graceErr := time.ParseDuration(settings.Get("grace"))
	level, levelErr := strconv.Atoi(settings.Get("level"))
	tree, treeErr := strconv.Atoi(settings.Get("tree"))
	return takeover{
		Takeover: spawn.ParseTakeover(tree), caller: caller, grace: grace, keep: settings["keep"],
		logging: log.Options{Level: log.Level(level), JSON: settings.Get("json") == "true"},
	}, errors.Join(queryErr, callerErr, graceErr, levelErr, treeErr)
}

// A takeover ends the script's tree and exits from here. If it reached main, it would repeat whatever the
// program does before and after its Wrap.
func init() {
	query := os.Getenv(takeoverVariable)
	if query == "" {
		return
	}
	t, err := parseTakeover(query)
	if err != nil {
		return // No keeper has written this value.
	}
	if err := self.CheckNotSetID(); err != nil { // Anyone can set the variable, and it names a group to signal.
		log.Errorf("%v", err)
		log.Flush()
		os.Exit(exit.Failure)
	}
	// This goroutine is locked to the main thread, and the thread budget is for goroutines that are not.
	failure := make(chan error)
	go func() { failure <- t.run() }()
	if <-failure != nil {
		t.EndWithoutThreads(t.grace)
	}
	os.Exit(0)
}

// run fails only if it cannot start.
func (t takeover) run() error {
	log.Configure(t.logging)
	l, err := loop.New()
	if err != nil {
		return err
	}
	_ = threads.Reserve(threads.ForTakeover) // Without the spare thread the work is still likely to succeed.
	self.Rename(proc.KeeperName)             // The kernel has named us after /proc/self/exe.
	script := &loop.Child{PID: max(t.Script, t.Group), LeadsGroup: t.Group != 0, Ended: t.Script == 0}
	l.Follow(script, nil)
	if t.Asked == spawn.AskedScript {
		l.NoteRequest(script, unix.SIGTERM)
	}
	tree := ending.NewTree(l, script, nil)
	tree.LosesOrphans = !sys.IsSubreaper()
	sparing := newSparing(l.FS, script, t.keep, t.caller)
	sparing.keeper, sparing.strict = os.Getpid(), true
	policy := sparing.policy(t.grace)
	policy.AllAsked = t.Asked == spawn.AskedAll
	ending.End(tree, policy)
	log.Flush()
	return nil
}
