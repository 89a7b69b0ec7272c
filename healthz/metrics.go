package healthz

import (
	"bytes"
	"fmt"
	"strconv"
	"time"

	"initbox/healthz/internal/measure"
	"initbox/internal/text"
)

// metric is a family of series.
type metric struct{ name, kind, help string }

var (
	buildMetric      = metric{"initbox_build_info", "gauge", "The version of initbox, as a label."}
	healthyMetric    = metric{"initbox_healthy", "gauge", "Whether the last check passed."}
	timestampMetric  = metric{"initbox_check_timestamp_seconds", "gauge", "When the last check ended."}
	intervalMetric   = metric{"initbox_check_interval_seconds", "gauge", "The pause between checks."}
	startMetric      = metric{"initbox_start_time_seconds", "gauge", "When the init started its workload."}
	tasksMetric      = metric{"initbox_tasks", "gauge", "The container's threads and zombies."}
	zombiesMetric    = metric{"initbox_zombies", "gauge", "The container's zombies."}
	parentsMetric    = metric{"initbox_zombies_by_parent", "gauge", "Zombies by their parent's name, for the three names with the most."}
	leftoversMetric  = metric{"initbox_leftover_tasks", "gauge", "The tasks of live orphans and their descendants."}
	byNameMetric     = metric{"initbox_leftover_tasks_by_name", "gauge", "Leftover tasks by the orphan at the top of their tree, for the three largest groups."}
	blockingMetric   = metric{"initbox_blocking_orphans", "gauge", "Orphans that the workload waits for, and that make no progress."}
	refusedMetric    = metric{"initbox_forks_refused_total", "counter", "Forks that a PID limit has refused, where the kernel tells."}
	usageMetric      = metric{"initbox_pid_usage", "gauge", "The tasks that count against a limit, in whichever container."}
	limitMetric      = metric{"initbox_pid_limit", "gauge", "A limit on tasks."}
	reapedMetric     = metric{"initbox_orphans_reaped_total", "counter", "Orphans that the init has reaped."}
	endedMetric      = metric{"initbox_orphans_ended_total", "counter", "Orphans that the init has ended for their age."}
	maxAgeMetric     = metric{"initbox_max_age_ended_total", "counter", "Processes that the init has ended for --max-age, children included."}
	stuckMetric      = metric{"initbox_stuck_ended_total", "counter", "Jobs that the init has ended for --stuck-after."}
	omittedMetric    = metric{"initbox_containers_omitted", "gauge", "The least troubled containers, left out to bound the number of series."}
	unreadableMetric = metric{"initbox_unreadable_processes", "gauge", "Processes that may not be read, and so are in no other series."}
)

// maxPIDs is the source under which --max-pids is shown as a limit, so that a forecast works where the pod has none.
const maxPIDs measure.Source = "max-pids"

// metricsPage is a text in Prometheus' format.
type metricsPage struct {
	text bytes.Buffer
	// family is the metric that is being written. The format needs all series of a metric to be together.
	family metric
}

// labels are the labels of a series, as NAME="VALUE",NAME="VALUE".
type labels string

// and returns l with one more label, unless its value is empty. The value must be printable.
func (l labels) and(name, value string) labels {
	if value == "" {
		return l
	}
	if l != "" {
		l += ","
	}
	return l + labels(name+"="+strconv.Quote(value)) // Of printable text, Quote escapes only \ and ", as Prometheus does.
}

func (p *metricsPage) add(m metric, value float64, l labels) {
	if p.family != m {
		p.family = m
		fmt.Fprintf(&p.text, "# HELP %s %s\n# TYPE %s %s\n", m.name, m.help, m.name, m.kind)
	}
	if l != "" {
		l = "{" + l + "}"
	}
	fmt.Fprintf(&p.text, "%s%s %s\n", m.name, l, strconv.FormatFloat(value, 'f', -1, 64))
}

func (p *metricsPage) addPlain(m metric, value float64) { p.add(m, value, "") }

func (p *metricsPage) addTime(m metric, at time.Time) { p.addPlain(m, float64(at.UnixMilli())/1000) }

// addCheck writes the version, and the series by which an alert can tell that checks still run.
func (p *metricsPage) addCheck(service Service, ended time.Time) {
	p.add(buildMetric, 1, labels("").and("version", text.Printable(service.Version)))
	p.addTime(timestampMetric, ended)
	p.addPlain(intervalMetric, service.Interval.Seconds())
}

// labelled is a container, or the node, as its series show it.
type labelled struct {
	labels labels
	found  *measure.Container
}

// addContainers writes the series of the containers, which count young tasks too. For the node, if it is not nil,
// it writes only the limit and its usage.
func (p *metricsPage) addContainers(containers []labelled, node *measure.Container) {
	for _, c := range containers {
		p.add(tasksMetric, float64(c.found.AllTasks()), c.labels)
	}
	for _, c := range containers {
		p.add(zombiesMetric, float64(c.found.Zombies+c.found.YoungZombies), c.labels)
	}
	for _, c := range containers {
		for _, parent := range c.found.ZombiesByParent {
			p.add(parentsMetric, float64(parent.Count), c.labels.and("parent", parent.Name))
		}
	}
	for _, c := range containers {
		p.add(leftoversMetric, float64(c.found.Leftovers.Tasks), c.labels)
	}
	for _, c := range containers {
		for _, trees := range c.found.Leftovers.Largest {
			p.add(byNameMetric, float64(trees.Tasks), c.labels.and("name", trees.Name).and("origin", trees.Origin))
		}
	}
	for _, c := range containers {
		if c.found.Refused.Known {
			p.add(refusedMetric, float64(c.found.Refused.Total), c.labels)
		}
	}
	for _, m := range []metric{usageMetric, limitMetric} {
		for _, c := range containers { // The node's limit is left out here, since every container would repeat it.
			p.addLimits(m, c, measure.OwnCgroup, measure.ParentCgroup, measure.Declared, measure.UserLimit, maxPIDs)
		}
		if node != nil {
			p.addLimits(m, labelled{found: node}, measure.NodeLimit)
		}
	}
}

func (p *metricsPage) addLimits(m metric, of labelled, sources ...measure.Source) {
	for _, source := range sources {
		if u, known := of.found.Tightest(source); known {
			value := u.Limit
			if m == usageMetric {
				value = u.Tasks + u.Young
			}
			p.add(m, float64(value), of.labels.and("source", string(source)))
		}
	}
}
