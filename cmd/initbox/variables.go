package main

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-multierror"

	"initbox/cmd/initbox/internal/values"
	"initbox/internal/environ"
	"initbox/internal/log"
	"initbox/internal/proc"
	"initbox/internal/self"
	"initbox/internal/text"
	"initbox/reaper"
)

// checkVariables finds each variable that no command reads, and that has our prefix or is close to one of
// this command's. A start refuses such a variable, and any other command warns if it can name what was meant.
func (c *command) checkVariables() error {
	var problems *multierror.Error
	known := sync.OnceValue(knownVariables) // Most starts never need the list.
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		setting, ours := cutOurPrefix(name)
		isInternal := strings.HasPrefix(name, "INITBOX_INTERNAL_") || name == environ.DoneVariable || name == environ.ExportsVariable
		if !ours || value == "" || isInternal || c.reads(name) || environ.IsNoSetting(name) || slices.Contains(known(), name) {
			continue
		}
		switch meant := c.closestVariable(setting); {
		case meant != "" && c.isStart:
			problems = multierror.Append(problems, fmt.Errorf("unknown variable %q; did you mean %s?", name, meant))
		case meant != "":
			log.Warnf("unknown variable %q has no effect; did you mean %s?", name, meant)
		case c.isStart && strings.HasPrefix(name, variablePrefix):
			problems = multierror.Append(problems, fmt.Errorf(`unknown variable %q; unset it, or see "initbox %s --help" for the one that you mean`, name, c.name))
		}
	}
	return problems.ErrorOrNil()
}

// checkEntrypointVariables refuses to start an init with a variable that only an entrypoint obeys, such
// as INITBOX_USER, unless an entrypoint has come before the init or comes after it.
func checkEntrypointVariables(r *reaper.Reaper, workload reaper.Command) error {
	isOurs := func(entry string) bool { return strings.HasPrefix(entry, variablePrefix) }
	if _, hasComeBefore := os.LookupEnv(environ.DoneVariable); hasComeBefore || !slices.ContainsFunc(workload.Env, isOurs) {
		return nil
	}
	var s entrypointSettings
	s.command().defineOptions()
	var unobeyed []string
	for _, o := range s.own {
		given, variable := o.given()
		if len(given) == 0 {
			continue
		}
		if isOn, err := values.Bool(given[0]); !o.IsBoolFlag() || isOn || err != nil {
			unobeyed = append(unobeyed, variable)
		}
	}
	if unobeyed == nil {
		return nil
	}
	return r.SetUp(reaper.Options{}).AwaitBeforeRun(func() error { // PATH may lead to a hung mount.
		if namesEntrypoint(workload) {
			return nil
		}
		return fmt.Errorf(`init does not obey %s; start with "initbox entrypoint", which is an init too, or unset that`, strings.Join(unobeyed, ", "))
	})
}

// namesEntrypoint reports whether a command line calls initbox's entrypoint, even within a script for sh -c.
func namesEntrypoint(workload reaper.Command) bool {
	words := strings.Fields(strings.Join(workload.Args, " "))
	for i, word := range words {
		name := strings.TrimPrefix(path.Base(word), "initbox-")
		takesCommand := i+1 < len(words) && words[i+1] == "entrypoint"
		if (takesCommand || name == "entrypoint" || proc.RunsItsArguments(name)) && self.IsCommandAt(word, workload.Env) {
			return true
		}
	}
	return false
}

// cutOurPrefix takes INITBOX_ off a name. The prefix may be in lower case, and may have one typing error.
func cutOurPrefix(name string) (setting string, found bool) {
	const prefix = "initbox"
	for i := len(prefix) - 1; i <= len(prefix)+1 && i < len(name); i++ {
		if (name[i] == '_' || name[i] == '-') && text.IsOneSlipFrom(strings.ToLower(name[:i]), prefix) {
			return name[i+1:], true
		}
	}
	return "", false
}

func (c *command) reads(variable string) bool {
	return slices.ContainsFunc(c.options, func(o *option) bool { return o.variable == variable })
}

// closestVariable compares the names without their prefix. With the prefix, any two short names would be close.
func (c *command) closestVariable(setting string) string {
	var settings []string
	for _, o := range c.options {
		settings = append(settings, strings.ToLower(strings.TrimPrefix(o.variable, variablePrefix)))
	}
	if closest := text.Closest(strings.ReplaceAll(setting, "-", "_"), settings); closest != "" {
		return variablePrefix + strings.ToUpper(closest)
	}
	return ""
}

// knownVariables lists the variables of every command, since a probe and a plugin share the environment of their init.
func knownVariables() (known []string) {
	for _, c := range newCommands() {
		c.defineOptions()
		for _, o := range c.options {
			known = append(known, o.variable)
		}
	}
	return known
}
