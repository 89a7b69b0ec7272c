package main

import (
	"context"
	"encoding/json"
	"os/signal"

	"golang.org/x/sys/unix"

	"initbox/cmd/initbox/internal/values"
	"initbox/healthz"
	"initbox/internal/threads"
)

type inspectSettings struct {
	inspector   healthz.Inspector
	all, asJSON bool
	listen      string
}

func (s *inspectSettings) syntax() syntax {
	return syntax{
		name:    "inspect",
		summary: "Look at every process in view, and say which container leaks, which parent is to blame, and what to do.",
		example: "initbox inspect --root /host",
		// In a container with INITBOX_LISTEN for its init, that must not make this an exporter.
		prefix: "INITBOX_INSPECT_",
		options: []*option{
			{name: "all", help: "show every container, not only the ten worst", set: into(&s.all, values.Bool)},
			{name: "json", help: "print every container as JSON", set: into(&s.asJSON, values.Bool)},
			{
				name: "listen", placeholder: "ADDR", set: into(&s.listen, checked(healthz.CheckListenAddress)),
				help: "stay, look every 10s, and serve what was seen on /metrics",
			},
			originOption(&s.inspector.Origin),
			{name: "root", placeholder: "DIR", help: "where the node's /proc, /sys and /var/log are mounted", set: into(&s.inspector.Root, anyText)},
		},
	}
}

func runInspect(args []string) (int, error) {
	threads.Untune()
	var s inspectSettings
	_, err := s.syntax().parse(args)
	if err != nil {
		return 0, err
	}
	if s.listen != "" {
		return 0, export(s.inspector, s.listen)
	}
	inspection, err := s.inspector.Inspect()
	if err != nil {
		return 0, err
	}
	if s.asJSON {
		return 0, json.NewEncoder(standardOutput()).Encode(inspection)
	}
	return 0, standardOutput().print(inspection.Table(terminalWidth(), s.all))
}

func export(inspector healthz.Inspector, address string) error {
	running, stop := signal.NotifyContext(context.Background(), unix.SIGTERM, unix.SIGINT)
	defer stop()
	return inspector.Export(running, healthz.Service{Address: address, Version: version, Interval: listenInterval})
}

// terminalWidth is the usual one where there is no terminal to ask, as under "kubectl logs".
func terminalWidth() int {
	const usual = 80
	if size, err := unix.IoctlGetWinsize(unix.Stdout, unix.TIOCGWINSZ); err == nil && size.Col > 0 {
		return int(size.Col)
	}
	return usual
}
