package healthz

import (
	"context"
	"strings"
	"time"

	"initbox/internal/log"
	"initbox/internal/text"
	"initbox/internal/threads"
)

// mostExported bounds the series, at nine for each container.
const mostExported = 500

// Export inspects root at the service's interval, and serves the last inspection as metrics, until
// ctx is done. /healthz tells whether it could look, and not what it saw.
func Export(ctx context.Context, root string, service Service) error {
	if err := threads.StartPoller(1); err != nil {
		return err
	}
	root, err := resolveRoot(root)
	if err != nil {
		return err
	}
	e := exporter{inspector: newInspector(root), service: service}
	first, err := e.refresh()
	if err == nil {
		err = e.site.open(service.Address)
	}
	if err != nil {
		return err
	}
	for _, line := range first.Notes {
		log.Warnf("%s", line)
	}
	for failing := false; ; failing = err != nil {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(service.Interval):
		}
		_, err = e.refresh()
		if err != nil && !failing {
			log.Warnf("%v", err)
		}
	}
}

type exporter struct {
	inspector *inspector
	service   Service
	site      site
}

// refresh leaves the last metrics when it cannot look, so that their time shows it.
func (e *exporter) refresh() (Inspection, error) {
	began := time.Now()
	e.site.beginCheck(func() progress { return progress{running: time.Since(began)} })
	in, err := e.inspector.inspect()
	if err != nil {
		e.site.publish(false, unhealthy+text.Printable(err.Error()), nil)
		return in, err
	}
	var metrics page
	metrics.addCheck(e.service.Version, e.service.Interval)
	metrics.addInspection(in)
	e.site.publish(true, strings.Join(append([]string{in.Node.String()}, in.Notes...), "\n"+note), metrics.text.Bytes())
	return in, nil
}

func (p *page) addInspection(in Inspection) {
	var subjects []subject
	for i := range min(len(in.Containers), mostExported) {
		c := &in.Containers[i]
		names := labels{}.and("namespace", c.Namespace).and("pod", c.Pod).and("container", c.Name).and("container_id", c.ID)
		if c.ID == "" {
			names = names.and("cgroup", c.Cgroup)
		}
		subjects = append(subjects, subject{names, &c.found, c.byParent})
	}
	var node measurement
	if in.Node.Limit != nil {
		node.addLimit(nodeLimit, *in.Node.Limit, in.Node.Tasks)
	}
	p.addSubjects(subjects, &node)
	p.addPlain(omittedMetric, float64(len(in.Containers)-len(subjects)))
}
