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

func inspectCommand() *command {
	s := new(inspectSettings)
	return &command{
		name:        "inspect",
		usage:       "find the container that leaks, from a node or a debug container",
		description: "Look at every process in view, and say which container leaks, which parent is to blame, and what to do.",
		example:     "initbox inspect --root /host",
		// A container may set INITBOX_LISTEN for its init, and that variable must not make inspect an exporter.
		prefix:     "INITBOX_INSPECT_",
		ownOptions: s.options,
		run:        s.run,
	}
}

func (s *inspectSettings) options() []*option {
	return []*option{
		{name: "all", help: "show every container, not only the ten worst", set: into(&s.all, values.Bool)},
		{name: "json", help: "print every container as JSON", set: into(&s.asJSON, values.Bool)},
		{
			name: "listen", set: into(&s.listen, checked(healthz.CheckListenAddress)),
			help: "stay, look every 10s, and serve /metrics on `ADDR`",
		},
		{name: "root", help: "find the node's /proc, /sys and /var/log below `DIR`", set: into(&s.inspector.Root, anyText)},
		originOption(&s.inspector.Origin),
	}
}

func (s *inspectSettings) run([]string) (int, error) {
	threads.UseOwnSettings()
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
	return inspector.Export(running, healthz.Service{Address: address, Version: versionOfBinary(), Interval: listenInterval})
}

// terminalWidth returns 80 where there is no terminal to ask, as under "kubectl logs".
func terminalWidth() int {
	const usual = 80
	if size, err := unix.IoctlGetWinsize(unix.Stdout, unix.TIOCGWINSZ); err == nil && size.Col > 0 {
		return int(size.Col)
	}
	return usual
}
