package healthz

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"initbox/healthz/internal/judge"
	"initbox/healthz/internal/measure"
	"initbox/healthz/internal/wording"
	"initbox/internal/log"
	"initbox/internal/proc"
	"initbox/internal/procfs"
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
	// Orphans, if set, returns how many orphans the init has reaped, and how many it has ended for their age.
	Orphans func() (reaped, ended uint64)
	// EndedByMaxAge, if set, returns how many processes the init has ended for --max-age.
	EndedByMaxAge func() uint64
	// EndedAsStuck, if set, returns how many jobs the init has ended for --stuck-after.
	EndedAsStuck func() uint64
	// Known, if set, is the Reaper's method of that name. Without it the checks guess which child is the workload.
	Known func() proc.Known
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
// the process for the container's init if Service.Orphans is set, or if the process is a subreaper, as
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
	// started is when the Monitor was made, which is just after the init's start.
	started time.Time
	// checked is when the last check ended.
	checked    time.Time
	warningLog warningLog

	// server is nil unless the Monitor serves /healthz and /metrics.
	server *server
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

var errNotMade = errors.New("cannot use a Monitor that does not come from NewMonitor")

// isMade reports whether m comes from NewMonitor.
func (m *Monitor) isMade() bool { return m != nil && m.checker != nil }

// Prepare returns an error if a URL or an address names a host that is not in /etc/hosts. Call it
// as late before the workload's start as can be, since a hook may add the name.
func (m *Monitor) Prepare() error {
	if !m.isMade() {
		return errNotMade
	}
	return m.checker.checkHosts()
}

// Begin starts to serve, if the Service has an address. If it cannot listen, it only logs a warning.
//
// Begin checks at once, so that there is a verdict to serve from the start. This first check cannot harm a
// workload that is still starting: it takes no PID, and asks no server.
func (m *Monitor) Begin() {
	if !m.isMade() || m.service.Address == "" {
		return
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.server != nil {
		return
	}
	m.locate()
	m.server = new(server)
	m.checker.checkReadOnly()
	m.publish()
	if _, err := m.server.open(m.service.Address, m.checker.own.IsInit); err != nil {
		m.server = nil
		log.Warnf("%v; running without /healthz and /metrics. The containers of a pod share their ports: give each its own", err)
	}
}

// locate finds the container, once. NewMonitor would be too early for it, since package reaper makes the
// process a subreaper only when it starts the workload.
func (m *Monitor) locate() {
	if !m.located {
		m.located = true
		m.checker.own.IsInit = m.service.Orphans != nil || sys.IsSubreaper()
		m.checker.own.Known = m.service.Known
		m.checker.own.Locate()
	}
}

// Check returns nil, or why the container is unhealthy. From the second failure in a row, the error also has
// the trend. Check logs warnings itself, at growing intervals, and does not return them.
func (m *Monitor) Check() error {
	if !m.isMade() {
		return errNotMade
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.server != nil {
		m.server.beginCheck(m.checker.progress())
	}
	m.locate()
	paused := time.Since(m.checked)
	m.checker.own.Paused = proc.Unfrozen(cmp.Or(m.service.Interval, paused), paused)
	m.checker.check()
	report := m.publish()
	m.warningLog.warn(m.warnings())
	m.warningLog.note(report.Notes)
	found := &m.checker.found
	if len(report.Failures) == 0 {
		m.first.at = time.Time{}
		return nil
	}
	reason := strings.Join(report.Failures, " | ")
	if m.first.at.IsZero() {
		m.first.at = time.Now()
		m.first.zombies, m.first.tasks = found.Zombies, found.Tasks
		return errors.New(reason)
	}
	return fmt.Errorf("%s | trend over %v: from %d to %d zombies, from %d to %d tasks",
		reason, text.Roughly(time.Since(m.first.at)), m.first.zombies, found.Zombies, m.first.tasks, found.Tasks)
}

// publish returns the report of the last check, and gives it to the server if there is one.
func (m *Monitor) publish() Report {
	c := m.checker
	for i, f := range c.findings { // Our own lack of descriptors is no reason to restart a workload.
		cause := f.Answer.Err
		if f.Check == judge.Proc {
			cause = c.found.Err
		}
		if measure.OutOfDescriptors(cause) {
			c.findings[i].Warns = true
		}
	}
	m.checked = time.Now()
	report := c.report()
	if m.server != nil {
		m.server.publish(report.Healthy, report.String(), m.metrics(report.Healthy))
	}
	return report
}

// warnings returns the warnings of the last check, by their kind.
func (m *Monitor) warnings() map[judge.Check][]string {
	c := m.checker
	lines := map[judge.Check][]string{}
	for _, f := range c.findings {
		if f.Warns {
			lines[f.Check] = append(lines[f.Check], c.describe(f))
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
	p.addCheck(m.service.Version, m.service.Interval)
	p.addTime(startMetric, m.started)
	if healthy {
		p.addPlain(healthyMetric, 1)
	} else {
		p.addPlain(healthyMetric, 0)
	}
	if c.found.Err == nil {
		found := c.found // A copy, since only the metrics take --max-pids for a limit.
		if c.MaxPIDs != Off {
			found.AddLimit(maxPIDs, c.MaxPIDs, found.Tasks+found.YoungTasks)
		}
		p.addContainers([]labelled{{found: &found}}, nil)
		p.addPlain(blockingMetric, float64(len(found.Blocking)))
		p.addPlain(orphansMetric, float64(c.own.Adopted()))
	}
	if m.service.Orphans != nil {
		reaped, ended := m.service.Orphans()
		p.addPlain(reapedMetric, float64(reaped))
		p.addPlain(endedMetric, float64(ended))
	}
	if m.service.EndedByMaxAge != nil {
		p.addPlain(maxAgeMetric, float64(m.service.EndedByMaxAge()))
	}
	if m.service.EndedAsStuck != nil {
		p.addPlain(stuckMetric, float64(m.service.EndedAsStuck()))
	}
	return p.text.Bytes()
}
