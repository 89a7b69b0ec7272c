package main

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"initbox/healthz"
	"initbox/internal/log"
	"initbox/internal/text"
)

// help lists the flags in groups, each where its first flag is.
func (s syntax) help() string {
	var headings []string
	entries := map[string]string{}
	for _, o := range s.options {
		heading := cmp.Or(o.heading, sharedHeading(o), "Flags")
		if entries[heading] == "" {
			headings = append(headings, heading)
		}
		entries[heading] += o.String() + "\n"
	}
	help := fmt.Sprintf("%s\n\nUsage: %s\n\nExample:\n  %s\n\nEach flag also has the variable shown; a flag wins.\n",
		s.summary, strings.TrimSpace("initbox "+s.name+" [FLAGS] "+s.operands), s.example)
	for _, heading := range headings {
		help += "\n" + heading + ":\n" + entries[heading]
	}
	return help
}

// under puts options under a heading of the help.
func under(heading string, options ...*option) []*option {
	for _, o := range options {
		o.heading = heading
	}
	return options
}

// sharedHeading is that of an option which several commands have, or "".
func sharedHeading(o *option) string {
	var settings initSettings
	for _, shared := range slices.Concat(
		under("Naming culprits", originOption(new(string))),
		under("Signals and stopping", settings.ownOptions()...),
		under("Checks", thresholdOptions(new(healthz.Options))...),
		under("The watchdog", settings.watchOptions()...),
		under("Logging", logOptions(new(log.Options))...),
	) {
		if shared.name == o.name && shared.help == o.help {
			return shared.heading
		}
	}
	return ""
}

// inEffect is a line for --dry-run with the values of options, defaults too, if the user gave any.
func inEffect(label string, options []*option) string {
	if !slices.ContainsFunc(options, (*option).IsSet) {
		return ""
	}
	line := label + ":"
	for _, o := range options {
		values, _ := o.effective()
		separator := " "
		if o.placeholder == "" {
			separator = "="
		}
		for _, value := range values {
			line += " --" + o.name + separator + text.WithoutSecret(value)
		}
	}
	return "   " + text.Printable(line) + "\n"
}

func versionLine() string {
	return fmt.Sprintf("initbox %s (%s, linux/%s)\n", version, runtime.Version(), runtime.GOARCH)
}
