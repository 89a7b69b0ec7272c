package main

import (
	"os"
	"slices"
	"strings"
	"sync"

	"initbox/internal/environ"
	"initbox/internal/log"
	"initbox/internal/text"
)

// warnOfMisspeltVariables names each variable that no command reads, and that is close to one of this command's.
func (c *command) warnOfMisspeltVariables() {
	known := sync.OnceValue(knownVariables) // Most starts never need the list.
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		setting, ours := cutOurPrefix(name)
		if !ours || value == "" || c.reads(name) || isOfAService(name) || slices.Contains(known(), name) {
			continue
		}
		if meant := c.closestVariable(setting); meant != "" {
			log.Warnf("unknown variable %q has no effect; did you mean %s?", name, meant)
		}
	}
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

// isOfAService recognizes the variables that Kubernetes sets for a Service whose name begins with initbox:
// NAME_SERVICE_HOST, NAME_SERVICE_PORT, NAME_PORT, NAME_PORT_80_TCP and the like.
func isOfAService(name string) bool {
	return strings.HasSuffix(name, "_SERVICE_HOST") || strings.Contains(name+"_", "_PORT_")
}

// knownVariables lists the variables of every command, since a probe and a plugin share the environment of their init.
func knownVariables() []string {
	known := []string{environ.ExportsVariable, environ.DoneVariable}
	for _, c := range newCommands() {
		c.defineOptions()
		for _, o := range c.options {
			known = append(known, o.variable)
		}
	}
	return known
}
