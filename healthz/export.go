package healthz

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"initbox/healthz/internal/measure"
	"initbox/healthz/internal/server"
	"initbox/internal/log"
	"initbox/internal/program"
	"initbox/internal/text"
	"initbox/internal/threads"
)

// mostExported is how many containers get metrics. Each has up to fourteen series.
const mostExported = 500

// defaultInterval is the pause between inspections for a Service that names none.
const defaultInterval = 10 * time.Second

// Export inspects at the service's interval, and serves the last inspection as metrics. /healthz tells
// whether the inspection could be made, and not what it found. When ctx is done, Export finishes any
// inspection that has begun, closes the port, and returns nil.
func (i Inspector) Export(ctx context.Context, service Service) error {
	if ctx == nil {
		return errors.New("cannot export with a nil context; use context.Background()")
	}
	if err := service.checkAddress(); err != nil {
		return err
	}
	if service.Interval <= 0 {
		service.Interval = defaultInterval
	}
	node, err := i.open()
	if err != nil {
		return err
	}
	// The exporter must go on when the node has no free PID, and the runtime aborts when it cannot have a thread.
	if err := threads.Reserve(threads.Budget(threads.Uses{Checks: true, Server: true, Origins: i.Origin != ""}) + threads.ForOSSignal); err != nil {
		return fmt.Errorf("cannot start: %s", program.NoPIDFree)
	}
	e := exporter{node: node, service: service}
	first, err := e.refresh()
	if err != nil {
		return err
	}
	stopServing, err := e.server.Open(service.Address, false)
	if err != nil {
		return err
	}
	defer stopServing()
	for _, line := range first.Notes {
		log.Warnf("%s", line)
	}
	wasFailing := false
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(service.Interval):
		}
		_, err := e.refresh()
		if err != nil && !wasFailing {
			log.Warnf("%v", err)
		}
		wasFailing = err != nil
	}
}

type exporter struct {
	node    *measure.Node
	service Service
	server  server.Server
}

// refresh inspects, and publishes the outcome. After an error the last metrics stay, and their timestamp
// shows that they are stale.
func (e *exporter) refresh() (Inspection, error) {
	began := time.Now()
	e.server.BeginCheck(func() string { return stuckVerdict(time.Since(began), 0, "") })
	in, err := inspectNode(e.node)
	if err != nil {
		e.server.Publish(false, unhealthy+text.Printable(err.Error()), nil)
		return in, err
	}
	var metrics metricsPage
	metrics.addCheck(e.service, time.Now())
	metrics.addInspection(in)
	verdict := strings.Join(append([]string{in.Node.String()}, in.Notes...), "\n"+note)
	blind := in.unreadable > in.readable
	if blind {
		verdict = unhealthy + "most processes may not be read\n" + verdict
	}
	e.server.Publish(!blind, verdict, metrics.text.Bytes())
	return in, nil
}

func (p *metricsPage) addInspection(in Inspection) {
	var containers []labelled
	for i := range min(len(in.Containers), mostExported) {
		c := &in.Containers[i]
		names := labels("").and("namespace", c.Namespace).and("pod", c.Pod).and("container", c.Name).and("container_id", c.ID)
		if c.ID == "" {
			names = names.and("cgroup", c.Cgroup)
		}
		containers = append(containers, labelled{names, c.found})
	}
	var node measure.Container
	if in.Node.Limit != nil {
		node.AddLimit(measure.NodeLimit, *in.Node.Limit, in.Node.Tasks)
	}
	p.addContainers(containers, &node)
	p.addPlain(omittedMetric, float64(len(in.Containers)-len(containers)))
	p.addPlain(unreadableMetric, float64(in.unreadable))
}
