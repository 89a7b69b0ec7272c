package recipes

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"initbox/e2e/internal/engine"
	"initbox/e2e/internal/lab"
	"initbox/e2e/internal/protocol"
)

// testPolicyOnEachStart runs what the policy has made of a sidecar, behind the image's ENTRYPOINT, as
// a runtime would. The server must get the arguments that it got before, below an initbox.
func (s suite) testPolicyOnEachStart(t *testing.T) {
	lab.Need(t, "tini", "dumb-init")
	const server = "#!/bin/sh\necho \"[$*]\"; ls -l /proc/[0-9]*/exe\n"
	type start struct{ entrypoint, fields, serverGets string }
	for name, c := range map[string]start{
		"command":                  {"", "command: [SERVER], args: [--loglevel, debug]", "--loglevel debug"},
		"command with a shell":     {"", `command: [sh, -c], args: ["true && exec SERVER -x"]`, "-x"},
		"a mention of initbox":     {"", `command: [sh, -c, "test -x /var/run/initbox/initbox && SERVER -x; :"]`, "-x"},
		"no ENTRYPOINT":            {"", "args: [SERVER, --loglevel, debug]", "--loglevel debug"},
		"tini --":                  {"tini --", "args: [SERVER, --loglevel, debug]", "--loglevel debug"},
		"tini alone":               {"tini", "args: [SERVER]", ""},
		"tini alone, and then --":  {"tini", "args: [--, SERVER, --loglevel, debug]", "--loglevel debug"},
		"dumb-init":                {"dumb-init", "args: [SERVER, -x]", "-x"},
		"sh -c":                    {"sh -c", "args: [SERVER]", ""},
		"tini in the arguments":    {"", "args: [tini, --, SERVER, -x]", "-x"},
		"tini in both":             {"tini --", "args: [/usr/bin/tini, -s, --, SERVER, -x]", "-x"},
		"a shell in the arguments": {"tini --", `args: [sh, -c, "true && exec SERVER -x"]`, "-x"},
	} {
		t.Run(name, func(t *testing.T) {
			pod := sidecarPod(t, "", strings.ReplaceAll(c.fields, "SERVER", cmpServer))
			if !strings.Contains(c.fields, "command") {
				delete(at(pod, "spec/containers/plugin").(object), "command")
			}
			spec := s.api.MustCreate(t, "default", dryRun, pod)["spec"].(object)
			checkIsLeftAlone(t, at(spec, "containers/plugin"), []string{"sh"})

			run := lab.Dir(t, map[string]string{"argocd/argocd-cmp-server*": server})
			setup := protocol.Setup{Mounts: []protocol.Mount{{Source: run, Target: "/var/run", Flags: syscall.MS_BIND}}}
			lab.Run(t, lab.Spec{Args: append([]string{"initbox"}, words(spec, installer+"/args")...), Setup: setup}).Exits(0)

			sidecar := at(spec, "containers/plugin")
			var env []string
			for _, variable := range engine.Items(sidecar, "env") {
				env = append(env, fmt.Sprint(at(variable, "name"), "=", at(variable, "value")))
			}
			args := slices.Concat([]string{"actor", "own-network", "exec"}, strings.Fields(c.entrypoint), words(sidecar, "command"), words(sidecar, "args"))
			lab.Run(t, lab.Spec{Args: args, Env: env, Setup: setup}).Exits(0).Shows("["+c.serverGets+"]\n", "/run/initbox/initbox\n")
		})
	}
}
