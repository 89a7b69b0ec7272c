//go:build scenarios

package scenarios

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"initbox/e2e/internal/engine"
	"initbox/e2e/internal/lab"
)

// container is what goes in front of a server, and the variables for that. The zero value has no init.
type container struct{ init, env []string }

// with returns c with more variables, which win.
func (c container) with(env ...string) container {
	return container{c.init, slices.Concat(c.env, env)}
}

func underTini(t *testing.T) container { return container{init: []string{lab.Which(t, "tini"), "--"}} }

// overTini is initbox in tini's place, with the variables of a recipe. They leave all but the port to the preset.
func overTini(t *testing.T, recipe any) container {
	var env []string
	for _, variable := range engine.Items(recipe, "env") {
		env = append(env, fmt.Sprint(engine.At(variable, "name"), "=", engine.At(variable, "value")))
	}
	return container{[]string{lab.Link(t, "tini"), "--"}, env}
}

func repoServerRecipe(t *testing.T) container {
	return overTini(t, shipped(t, "argocd/values.yaml", "repoServer"))
}

func kargoRecipe(t *testing.T) container {
	return overTini(t, shipped(t, "kargo/values.yaml", "controller"))
}

func shippedSidecar(t *testing.T) any {
	return shipped(t, "argocd/values-plugin-sidecar.yaml", "repoServer/extraContainers/my-plugin")
}

func sidecarRecipe(t *testing.T) container {
	command := engine.Words(shippedSidecar(t), "command")
	return container{command[:len(command)-1], overTini(t, shippedSidecar(t)).env}
}

func shipped(t *testing.T, file, path string) any {
	return engine.At(engine.Document(t, lab.Read(t, lab.Source("images/"+file)), ""), path)
}

// These are the defaults of Argo CD, and of the presets.
const (
	callTimeout = time.Minute
	execTimeout = 90 * time.Second
	resync      = 2 * time.Minute
	stuckAfter  = 2 * time.Minute
	serverGrace = time.Minute
)

// speedUp divides the defaults.
type speedUp time.Duration

// usualSpeedUp leaves a call time enough on a busy machine.
const usualSpeedUp speedUp = 15

func (s speedUp) of(d time.Duration) time.Duration { return d / time.Duration(s) }

// scaled returns c with the times of repo-server and of its preset divided. Real times need no variable.
func (c container) scaled(s speedUp) container {
	if s == 1 {
		return c
	}
	return c.with(fmt.Sprint("ARGOCD_EXEC_TIMEOUT=", s.of(execTimeout)), fmt.Sprint("INITBOX_STUCK_AFTER=", s.of(stuckAfter)),
		fmt.Sprint("INITBOX_GRACE=", s.of(serverGrace)))
}

// plugin is the spec of a ConfigManagementPlugin.
type plugin engine.Object

const pluginName = "my-plugin"

// plainPlugin runs a script as people do without initbox.
func plainPlugin(script string) plugin {
	return plugin{"generate": engine.Object{"command": []string{"bash", "-ec", script}}}
}

// pluginRecipe is the shipped plugin, with script for its commands. Its time limit is not scaled,
// since helm and sops get no faster.
func pluginRecipe(t *testing.T, script string) plugin {
	spec := shipped(t, "argocd/plugin-sidecar/plugin.yaml", "spec").(engine.Object)
	args := engine.Items(spec, "generate/args")
	const ownCommands = "my-plugin init >&2; my-plugin generate"
	line := fmt.Sprint(args[len(args)-1])
	lab.Contains(t, line, ownCommands)
	args[len(args)-1] = strings.Replace(line, ownCommands, script, 1)
	return spec
}

func (p plugin) file(t *testing.T) string {
	content, err := json.Marshal(engine.Object{
		"apiVersion": "argoproj.io/v1alpha1", "kind": "ConfigManagementPlugin", "metadata": engine.Object{"name": pluginName}, "spec": p,
	})
	lab.Must(t, err)
	return string(content)
}
