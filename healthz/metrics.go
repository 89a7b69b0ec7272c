package healthz

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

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

// page is a text in Prometheus' format.
type page struct {
	text bytes.Buffer
	// family is the one being written, as all its series must be together.
	family metric
}

// labels are those of a series, each as NAME="VALUE".
type labels []string

// and returns l with one more label, unless its value is empty. The value must be printable.
func (l labels) and(name, value string) labels {
	if value == "" {
		return l
	}
	value = strings.ReplaceAll(value, `\`, `\\`)
	value = strings.ReplaceAll(value, `"`, `\"`)
	return append(slices.Clone(l), name+`="`+value+`"`)
}

func (l labels) String() string {
	if len(l) == 0 {
		return ""
	}
	return "{" + strings.Join(l, ",") + "}"
}

func (p *page) add(m metric, value float64, l labels) {
	if p.family != m {
		p.family = m
		fmt.Fprintf(&p.text, "# HELP %s %s\n# TYPE %s %s\n", m.name, m.help, m.name, m.kind)
	}
	fmt.Fprintf(&p.text, "%s%s %s\n", m.name, l, strconv.FormatFloat(value, 'f', -1, 64))
}

func (p *page) addPlain(m metric, value float64) { p.add(m, value, nil) }

// addCheck writes what tells that checks still run.
func (p *page) addCheck(version string, interval time.Duration) {
	p.add(buildMetric, 1, labels{}.and("version", text.Printable(version)))
	p.addPlain(timestampMetric, float64(time.Now().UnixMilli())/1000)
	p.addPlain(intervalMetric, interval.Seconds())
}

// subject is a container, or the node, as its series show it.
type subject struct {
	labels   labels
	found    *measurement
	byParent []Children
}

// addSubjects writes their series, which count the young too. Of the node only the limit is written.
func (p *page) addSubjects(containers []subject, node *measurement) {
	for _, c := range containers {
		p.add(tasksMetric, float64(c.found.tasks+c.found.youngTasks), c.labels)
	}
	for _, c := range containers {
		p.add(zombiesMetric, float64(c.found.zombies+c.found.youngZombies), c.labels)
	}
	for _, c := range containers {
		for _, parent := range c.byParent {
			p.add(parentsMetric, float64(parent.Count), c.labels.and("parent", parent.Name))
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

func (p *page) addLimits(m metric, l labels, limits []usage) {
	for _, from := range []source{ownCgroup, parentCgroup, declared, userLimit, nodeLimit} {
		// Each container under the node's limit would only repeat the node's own series.
		if u, known := tightest(limits, func(u usage) bool { return u.source == from }); known && (from != nodeLimit || l == nil) {
			value := u.limit
			if m == usageMetric {
				value = u.tasks + u.young
			}
			p.add(m, float64(value), l.and("source", from.key))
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
