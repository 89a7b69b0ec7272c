package healthz

import (
	"strconv"
	"strings"
	"time"

	"initbox/internal/procfs"
	"initbox/internal/text"
)

// metric is a family of series.
type metric struct{ name, kind, help string }

var (
	buildMetric     = metric{"initbox_build_info", "gauge", "The version of initbox, as a label."}
	healthyMetric   = metric{"initbox_healthy", "gauge", "Whether the last check passed."}
	timestampMetric = metric{"initbox_check_timestamp_seconds", "gauge", "When the last check ended."}
	intervalMetric  = metric{"initbox_check_interval_seconds", "gauge", "The pause between checks."}
	tasksMetric     = metric{"initbox_tasks", "gauge", "The container's threads and zombies."}
	zombiesMetric   = metric{"initbox_zombies", "gauge", "The container's zombies."}
	parentsMetric   = metric{"initbox_zombies_by_parent", "gauge", "Zombies by their parent's name, for the three names with the most."}
	usageMetric     = metric{"initbox_pid_usage", "gauge", "The tasks that count against a limit, in whichever container."}
	limitMetric     = metric{"initbox_pid_limit", "gauge", "A limit on tasks."}
	orphansMetric   = metric{"initbox_orphans", "gauge", "Live processes that the init has adopted."}
	reapedMetric    = metric{"initbox_orphans_reaped_total", "counter", "Orphans that the init has reaped."}
	endedMetric     = metric{"initbox_orphans_ended_total", "counter", "Orphans that the init has ended for their age."}
	maxAgeMetric    = metric{"initbox_max_age_ended_total", "counter", "Processes that the init has ended for --max-age, children included."}
	omittedMetric   = metric{"initbox_containers_omitted", "gauge", "The least troubled containers, left out to bound the number of series."}
)

// page is a text in Prometheus' format. Writing allocates nothing once it has grown.
type page struct {
	text []byte
	// family is the one being written, as all its series must be together.
	family metric
}

// label is left out when its value is empty. The value must be printable.
type label struct{ name, value string }

func (p *page) reset() { *p = page{text: p.text[:0]} }

func (p *page) write(texts ...string) {
	for _, s := range texts {
		p.text = append(p.text, s...)
	}
}

func (p *page) add(m metric, value float64, common []label, own label) {
	if p.family != m {
		p.family = m
		p.write("# HELP ", m.name, " ", m.help, "\n# TYPE ", m.name, " ", m.kind, "\n")
	}
	p.write(m.name)
	joint := "{"
	for _, labels := range [][]label{common, {own}} {
		for _, l := range labels {
			if l.value != "" {
				p.write(joint, l.name, `="`)
				p.writeEscaped(l.value)
				joint = `",`
			}
		}
	}
	if joint != "{" {
		p.write(`"}`)
	}
	p.text = append(strconv.AppendFloat(append(p.text, ' '), value, 'f', -1, 64), '\n')
}

func (p *page) writeEscaped(value string) {
	for i := range len(value) {
		if value[i] == '\\' || value[i] == '"' {
			p.text = append(p.text, '\\')
		}
		p.text = append(p.text, value[i])
	}
}

func (p *page) addPlain(m metric, value float64) { p.add(m, value, nil, label{}) }

// addCheck writes what tells that checks still run.
func (p *page) addCheck(version string, interval time.Duration) {
	p.add(buildMetric, 1, nil, label{"version", printable(version)})
	p.addPlain(timestampMetric, float64(time.Now().UnixMilli())/1000)
	p.addPlain(intervalMetric, interval.Seconds())
}

// subject is a container, or the node, as its series show it.
type subject struct {
	labels []label
	found  *measurement
	// byParent ends with empty entries if there are fewer parents.
	byParent [mostNamed]Children
}

// addSubjects writes their series, which count the young too. Of the node only the limit is written.
func (p *page) addSubjects(containers []subject, node *measurement) {
	for _, c := range containers {
		p.add(tasksMetric, float64(c.found.tasks+c.found.youngTasks), c.labels, label{})
	}
	for _, c := range containers {
		p.add(zombiesMetric, float64(c.found.zombies+c.found.youngZombies), c.labels, label{})
	}
	for _, c := range containers {
		for _, parent := range c.byParent {
			if parent.Count > 0 {
				p.add(parentsMetric, float64(parent.Count), c.labels, label{"parent", parent.Name})
			}
		}
	}
	for _, m := range []metric{usageMetric, limitMetric} {
		for _, c := range containers {
			p.addLimits(m, c.labels, c.found.limits)
		}
		if node != nil {
			p.addLimits(m, nil, node.limits)
		}
	}
}

func (p *page) addLimits(m metric, labels []label, limits []usage) {
	for _, from := range []source{ownCgroup, parentCgroup, declared, userLimit, nodeLimit} {
		// Each container under the node's limit would only repeat the node's own series.
		if u, known := tightest(limits, func(u usage) bool { return u.source == from }); known && (from != nodeLimit || labels == nil) {
			value := u.limit
			if m == usageMetric {
				value = u.tasks + u.young
			}
			p.add(m, float64(value), labels, label{"source", from.key})
		}
	}
}

// tightest returns, of the limits that match, the one that leaves the fewest PIDs.
func tightest(limits []usage, matches func(usage) bool) (found usage, known bool) {
	for _, u := range limits {
		if matches(u) && (!known || u.free() < found.free()) {
			found, known = u, true
		}
	}
	return found, known
}

// tally adds a zombie to the count under its parent's name.
func (c *census) tally(counts map[string]int, zombie procfs.Process) {
	parent, _ := c.find(zombie.Parent)
	counts[printable(parent.Name)]++
}

// largest returns the highest of counts.
func largest(counts map[string]int) (top [mostNamed]Children) {
	for name, count := range counts {
		entry := Children{name, count}
		for i, held := range top {
			if entry.Count > held.Count || entry.Count == held.Count && entry.Name < held.Name {
				top[i], entry = entry, held
			}
		}
	}
	return top
}

// printable is text.Printable, which for an ordinary name need not allocate.
func printable(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) || r == '\uFFFD' }) {
		return text.Printable(name)
	}
	return name
}
