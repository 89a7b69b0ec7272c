package healthz

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"initbox/internal/log"
	"initbox/internal/procfs"
	"initbox/internal/text"
)

// Service says where a Monitor serves /healthz and /metrics. The zero value serves nothing.
type Service struct {
	// Address is one that passes CheckListenAddress.
	Address string
	// Version and Interval, the pause between checks, become metrics.
	Version  string
	Interval time.Duration
	// Orphans, if set, returns how many the init has reaped, and how many it has ended for their age.
	Orphans func() (reaped, ended uint64)
	// EndedByMaxAge, if set, returns how many processes the init has ended for --max-age.
	EndedByMaxAge func() uint64
}

// Monitor checks the container of the init that it runs in. One goroutine calls Prepare, Begin, and
// then Check again and again. It needs no thread but that one's, so it works when no PID is free.
type Monitor struct {
	checker *checker
	service Service
	located bool
	// first is where the present run of failures began.
	first struct {
		at             time.Time
		zombies, tasks int
	}
	// warned counts the checks with something to warn of, and calm those since the last of them.
	warned, calm int
	// noted are the notes that have been logged.
	noted []string

	// site is nil unless it is served.
	site *site
}

// NewMonitor checks the form of its arguments, and that there is a /proc.
func NewMonitor(options Options, service Service) (*Monitor, error) {
	c, err := newChecker(options, &procfs.FS{})
	if err != nil {
		return nil, err
	}
	if service.Address != "" {
		if err := CheckListenAddress(service.Address); err != nil {
			return nil, fmt.Errorf("cannot listen on %q: %w", service.Address, err)
		}
	}
	if _, err := c.fs.OwnPID(); err != nil {
		return nil, errors.New("cannot watch: " + noProc)
	}
	return &Monitor{checker: c, service: service}, nil
}

// Prepare returns an error if a URL or an address names a host that is not in /etc/hosts. Call it
// as late before the workload's start as can be, since a hook may add the name.
func (m *Monitor) Prepare() error { return m.checker.checkHosts() }

// Begin starts to serve, if there is an address, and only warns if it cannot. So that there is a
// verdict from the start, it checks at once, in a way that cannot harm a workload that is starting:
// it takes none of its PIDs, and does not expect it to answer yet.
func (m *Monitor) Begin() {
	if m.service.Address == "" {
		return
	}
	m.locate()
	m.site = new(site)
	m.checker.glance()
	m.conclude()
	if err := m.site.open(m.service.Address); err != nil {
		m.site = nil
		log.Warnf("%v; running without /healthz and /metrics. The containers of a pod share their ports: give each its own", err)
	}
}

func (m *Monitor) locate() {
	if !m.located {
		m.located = true
		m.checker.locate()
	}
}

// Check returns why the container is unhealthy, with the trend if it was so before. It logs what
// only deserves a warning itself, at growing intervals.
func (m *Monitor) Check() error {
	if m.site != nil {
		m.site.beginCheck(m.checker.progress())
	}
	m.locate()
	m.checker.check()
	report := m.conclude()
	m.warn(report.Warnings)
	m.logNewNotes(report.Notes)
	found := &m.checker.found
	if len(report.Failures) == 0 {
		m.first.at = time.Time{}
		return nil
	}
	reason := strings.Join(report.Failures, " | ")
	if m.first.at.IsZero() {
		m.first.at, m.first.zombies, m.first.tasks = time.Now(), found.zombies, found.tasks
		return errors.New(reason)
	}
	return fmt.Errorf("%s | trend over %v: from %d to %d zombies, from %d to %d tasks",
		reason, text.Roughly(time.Since(m.first.at)), m.first.zombies, found.zombies, m.first.tasks, found.tasks)
}

// conclude publishes the last check, and returns its report.
func (m *Monitor) conclude() Report {
	c := m.checker
	for i, f := range c.findings { // Our own lack of descriptors is no reason to restart a workload.
		c.findings[i].warns = f.warns || outOfDescriptors(f.answer.Err) || f.check == procCheck && outOfDescriptors(c.found.err)
	}
	report := c.report()
	if m.site != nil {
		m.site.publish(report.Healthy, report.String(), m.metrics(report.Healthy))
	}
	return report
}

func (m *Monitor) warn(warnings []string) {
	c := m.checker
	elsewhere := c.MaxZombies != Off && c.found.elsewhere > c.MaxZombies
	if len(warnings) == 0 && !elsewhere {
		// A shortage that comes and goes must not start the intervals afresh each time.
		m.calm++
		if m.calm > m.warned {
			m.warned = 0
		}
		return
	}
	m.warned++
	m.calm = 0
	if !text.WorthRepeating(m.warned) {
		return
	}
	if elsewhere {
		warnings = append(warnings, describeElsewhere(c.found.elsewhere))
	}
	log.Warnf("watchdog: %s", strings.Join(warnings, " | "))
}

// logNewNotes tells once of each thing that checks cannot see, since that seldom changes.
func (m *Monitor) logNewNotes(notes []string) {
	for _, line := range notes {
		if !slices.Contains(m.noted, line) {
			m.noted = append(m.noted, line)
			log.Warnf("watchdog: %s", line)
		}
	}
}

func (m *Monitor) metrics(healthy bool) []byte {
	c := m.checker
	var p page
	p.addCheck(m.service.Version, m.service.Interval)
	if healthy {
		p.addPlain(healthyMetric, 1)
	} else {
		p.addPlain(healthyMetric, 0)
	}
	if c.found.err == nil {
		p.addSubjects([]subject{{found: &c.found, byParent: c.census.byParentName(c.zombiesOfAnyAge())}}, nil)
		p.addPlain(orphansMetric, float64(c.orphans()))
	}
	if m.service.Orphans != nil {
		reaped, ended := m.service.Orphans()
		p.addPlain(reapedMetric, float64(reaped))
		p.addPlain(endedMetric, float64(ended))
	}
	if m.service.EndedByMaxAge != nil {
		p.addPlain(maxAgeMetric, float64(m.service.EndedByMaxAge()))
	}
	return p.text.Bytes()
}

// zombiesOfAnyAge adds the young zombies of this container to those that count.
func (c *checker) zombiesOfAnyAge() []procfs.Process {
	zombies := slices.Clone(c.counted.zombies)
	for _, p := range c.census.zombies {
		if p.Started > c.newest && c.isOurs(p.Parent) {
			zombies = append(zombies, p)
		}
	}
	return zombies
}

// orphans counts our live children but one, which is the workload.
func (c *checker) orphans() (children int) {
	own, _ := c.fs.OwnPID() // The check has just read it.
	for _, p := range c.census.live {
		if p.Parent == own {
			children++
		}
	}
	return max(0, children-1)
}
