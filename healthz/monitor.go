package healthz

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"initbox/healthz/internal/judge"
	"initbox/healthz/internal/server"
	"initbox/healthz/internal/wording"
	"initbox/internal/log"
	"initbox/internal/proc"
	"initbox/internal/procfs"
	"initbox/internal/self"
	"initbox/internal/sys"
	"initbox/internal/text"
)

// Service says where a Monitor or Export serves /healthz and /metrics. With the zero value, a Monitor
// serves nothing.
type Service struct {
	// Address is where to listen, such as :9100. See [CheckListenAddress].
	Address string
	// Version becomes a label of initbox_build_info.
	Version string
	// Interval is the pause between checks. Export keeps to it, and takes 10 s unless it is positive.
	// A Monitor shows it as a metric, and takes a longer pause for a freeze, in which no orphan can be stuck.
	Interval time.Duration
	// Known, if set, is the Reaper's method of that name. Without it the checks guess which child is the workload,
	// and the metrics lack the init's counters.
	Known func() proc.Known
}

// CheckListenAddress says what is wrong with an address to listen on, such as :9100.
func CheckListenAddress(address string) error {
	_, err := server.ParseAddress(address)
	return err
}

func (s Service) checkAddress() error {
	if err := CheckListenAddress(s.Address); err != nil {
		return fmt.Errorf("cannot listen on %q: %w", s.Address, err)
	}
	return nil
}

// Monitor checks the container that it runs in. Make one with [NewMonitor], and call Prepare, Begin,
// and then Check again and again. A check needs no thread but its caller's, so it works when no PID is
// free. Checks that are called at once run one after the other.
//
// A Monitor keeps a descriptor, and its port if it has one, for as long as the process lives. It takes
// the process for the container's init if Service.Known is set, or if the process is a subreaper, as
// package reaper makes it.
type Monitor struct {
	// mutex lets one Begin or Check run at a time.
	mutex   sync.Mutex
	checker *checker
	service Service
	located bool
	// first is the first of the checks that have failed in a row. Its time is zero while checks pass.
	first struct {
		at             time.Time
		zombies, tasks int
	}
	// started is when the Monitor was made, which in an init is just before the workload's start.
	started time.Time
	// checked is when the last check ended.
	checked    time.Time
	warningLog warningLog

	// server is nil unless the Monitor serves /healthz and /metrics.
	server *server.Server
}

// NewMonitor checks the form of its arguments, and that there is a /proc.
func NewMonitor(options Options, service Service) (*Monitor, error) {
	c, err := newChecker(options, &procfs.FS{})
	if err != nil {
		return nil, err
	}
	if service.Address != "" {
		if err := service.checkAddress(); err != nil {
			return nil, err
		}
	}
	if _, err := c.own.FS.OwnPID(); err != nil {
		return nil, errors.New("cannot watch: " + wording.NoProc)
	}
	return &Monitor{checker: c, service: service, started: time.Now(), checked: time.Now()}, nil
}

// Prepare returns an error if a URL or an address names a host that is not in /etc/hosts. Call it
// as late before the workload's start as can be, since a hook may add the name.
func (m *Monitor) Prepare() error { return m.checker.servers.checkHosts() }

// Begin is for when the workload has started. It starts to serve, if the Service has an
// address. If it cannot listen, it only logs a warning.
//
// There is a verdict to serve from the start. Its check cannot harm a workload that is still starting: it takes
// no PID, and asks no server. So the verdict is a failure until each server has passed.
func (m *Monitor) Begin() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.locate()
	if m.service.Interval > startingInterval {
		go m.awaitServers()
	}
	if m.service.Address == "" || m.server != nil {
		return
	}
	m.server = new(server.Server)
	m.checker.checkReadOnly()
	m.checked = time.Now()
	m.publish()
	if _, err := m.server.Open(m.service.Address, m.checker.own.IsInit); err != nil {
		m.server = nil
		log.Warnf("%v; running without /healthz and /metrics. The containers of a pod share their ports: give each its own", err)
	}
}

// startingInterval is the longest pause between the requests to a server that has never passed.
const startingInterval = time.Second

// awaitServers asks between the checks. Otherwise /healthz would fail for a whole interval after a server is up,
// and a server that hangs within that interval would never count as started.
func (m *Monitor) awaitServers() {
	servers := m.checker.servers
	for anyIsStarting := len(servers.targets) > 0; anyIsStarting; {
		time.Sleep(startingInterval)
		m.mutex.Lock()
		m.beginCheck()
		servers.ask(servers.starting())
		m.publish()
		anyIsStarting = len(servers.starting()) > 0
		m.mutex.Unlock()
		if m.checker.own.IsInit {
			self.DropPages()
		}
	}
}

// beginCheck lets /healthz fail if the check that begins now gets stuck.
func (m *Monitor) beginCheck() {
	if m.server == nil {
		return
	}
	began, client := time.Now(), m.checker.servers.client
	var timeLimit time.Duration
	if len(m.checker.servers.targets) > 0 {
		timeLimit = client.Timeout
	}
	m.server.BeginCheck(func() string { return stuckVerdict(time.Since(began), timeLimit, client.Asking()) })
}

// locate finds the container, once. NewMonitor would be too early for it, since package reaper makes the
// process a subreaper only when it starts the workload.
func (m *Monitor) locate() {
	if !m.located {
		m.located = true
		m.checker.own.IsInit = m.service.Known != nil || sys.IsSubreaper()
		m.checker.own.Known = m.service.Known
		m.checker.own.Locate()
	}
}

// ErrStarting matches an error of Check whose only failures are of servers that have never passed. They may
// still be starting, so a restart would be too early.
var ErrStarting = errors.New("a server has not passed yet")

type startingError struct{ error }

func (startingError) Is(target error) bool { return target == ErrStarting }

// Check returns nil, or why the container is unhealthy. From the second failure in a row, the error also has
// the trend. Check logs warnings itself, at growing intervals, and does not return them.
func (m *Monitor) Check() error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.beginCheck()
	m.locate()
	paused := time.Since(m.checked)
	m.checker.own.Paused = proc.Unfrozen(cmp.Or(m.service.Interval, paused), paused)
	m.checker.check()
	m.checked = time.Now()
	findings := m.publish()
	report := m.checker.report(findings)
	m.warningLog.warn(m.warnings(findings))
	m.warningLog.note(report.Notes)

	reason := strings.Join(report.Failures, " | ")
	if slices.ContainsFunc(findings, func(f judge.Finding) bool { return f.Fails() && !f.Starting }) {
		return errors.New(reason + m.trend())
	}
	m.first.at = time.Time{}
	if !report.Healthy {
		return startingError{errors.New(reason)}
	}
	return nil
}

// trend compares a failed check with the first of those that have failed in a row.
func (m *Monitor) trend() string {
	found := &m.checker.found
	if m.first.at.IsZero() {
		m.first.at, m.first.zombies, m.first.tasks = time.Now(), found.Zombies, found.Tasks
		return ""
	}
	if m.first.tasks+found.Tasks == 0 { // Every task is under MinAge.
		return ""
	}
	return fmt.Sprintf(" | trend over %v: from %d to %d zombies, from %d to %d tasks",
		text.Roughly(time.Since(m.first.at)), m.first.zombies, found.Zombies, m.first.tasks, found.Tasks)
}

// publish returns the findings of the last check, and gives its pages to the server if there is one.
func (m *Monitor) publish() []judge.Finding {
	findings := m.checker.allFindings()
	for i, f := range findings { // Our own lack of descriptors is no reason to restart a workload.
		cause := f.Answer.Err
		if f.Check == judge.Proc {
			cause = m.checker.found.Err
		}
		findings[i].Warns = f.Warns || sys.OutOfDescriptors(cause)
	}
	if m.server != nil {
		public := m.checker.report(withoutQuotes(findings))
		m.server.Publish(public.Healthy, public.String(), m.metrics(public.Healthy))
	}
	return findings
}

// withoutQuotes is for /healthz, which anyone on the network may read, while a server may answer only on loopback.
func withoutQuotes(findings []judge.Finding) []judge.Finding {
	public := slices.Clone(findings)
	for i := range public {
		public[i].Answer.Quote = ""
	}
	return public
}

// warnings returns the warnings of the last check, by their kind.
func (m *Monitor) warnings(findings []judge.Finding) map[judge.Check][]string {
	c := m.checker
	lines := map[judge.Check][]string{}
	for _, f := range findings {
		switch {
		case f.Warns:
			lines[f.Check] = append(lines[f.Check], c.describe(f, len(findings)))
		case f.Starting && c.own.IsInit && time.Since(m.started) > c.MinAge: // Any other caller gets the error.
			lines[f.Check] = append(lines[f.Check], "a check that has never passed restarts nothing: "+c.describe(f, len(findings)))
		}
	}
	if c.MaxZombies != Off && c.found.Elsewhere > c.MaxZombies {
		lines[judge.Zombies] = []string{wording.Elsewhere(c.found.Elsewhere)}
	}
	return lines
}

func (m *Monitor) metrics(healthy bool) []byte {
	c := m.checker
	var p metricsPage
	p.addCheck(m.service, m.checked)
	p.addTime(startMetric, m.started)
	if healthy {
		p.addPlain(healthyMetric, 1)
	} else {
		p.addPlain(healthyMetric, 0)
	}
	if c.found.Err == nil {
		found := c.found // A copy, since only the metrics take --max-pids for a limit.
		if c.MaxPIDs != Off {
			found.AddLimit(maxPIDs, c.MaxPIDs, found.AllTasks())
		}
		p.addContainers([]labelled{{found: &found}}, nil)
		p.addPlain(blockingMetric, float64(len(found.Blocking)))
	}
	if m.service.Known != nil {
		counts := m.service.Known().Counts
		p.addPlain(reapedMetric, float64(counts.Reaped))
		p.addPlain(endedMetric, float64(counts.EndedAsOrphans))
		p.addPlain(maxAgeMetric, float64(counts.EndedByName))
		p.addPlain(stuckMetric, float64(counts.EndedAsStuck))
	}
	return p.text.Bytes()
}
