//go:build scenarios

package scenarios

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"initbox/e2e/engine"
	"initbox/e2e/lab"
)

// container is what goes in front of a server, and the variables for that. The zero value has no init.
type container struct{ init, env []string }

// with returns c with more variables, which win.
func (c container) with(env ...string) container {
	return container{c.init, slices.Concat(c.env, env)}
}

// without returns c less one variable.
func (c container) without(variable string) container {
	return container{c.init, slices.DeleteFunc(slices.Clone(c.env), func(entry string) bool { return strings.HasPrefix(entry, variable+"=") })}
}

// age returns the time in one of c's variables.
func (c container) age(t *testing.T, variable string) time.Duration {
	for _, entry := range c.env {
		if value, found := strings.CutPrefix(entry, variable+"="); found {
			_, age, _ := splitTime(value)
			return age
		}
	}
	t.Fatalf("the recipe does not set %s", variable)
	return 0
}

// splitTime reads a value such as 2m or git:10m.
func splitTime(value string) (name string, d time.Duration, isTime bool) {
	name = value[:strings.LastIndex(value, ":")+1]
	d, err := time.ParseDuration(value[len(name):])
	return name, d, err == nil
}

func underTini(t *testing.T) container { return container{init: []string{lab.Which(t, "tini"), "--"}} }

// Each recipe's times are divided by its speed-up.
const repoServerSpeedUp, sidecarSpeedUp, kargoSpeedUp = 15, 50, 100

func repoServerRecipe(t *testing.T) container {
	return container{[]string{lab.Link(t, "tini"), "--"}, settings(t, shipped(t, "argocd/values.yaml", "repoServer"), repoServerSpeedUp)}
}

func kargoRecipe(t *testing.T) container {
	return container{[]string{lab.Link(t, "tini"), "--"}, settings(t, shipped(t, "kargo/values.yaml", "controller"), kargoSpeedUp)}
}

func sidecarRecipe(t *testing.T) container { return sidecarRecipeAt(t, sidecarSpeedUp) }

func sidecarRecipeAt(t *testing.T, speedUp time.Duration) container {
	sidecar := shipped(t, "argocd/values-plugin-sidecar.yaml", "repoServer/extraContainers/my-plugin")
	command := engine.Words(sidecar, "command")
	return container{command[:len(command)-1], settings(t, sidecar, speedUp)}
}

func shipped(t *testing.T, file, path string) any {
	return engine.At(engine.Document(t, lab.Read(t, lab.Source("images/"+file)), ""), path)
}

func settings(t *testing.T, container any, speedUp time.Duration) (env []string) {
	for _, variable := range engine.Items(container, "env") {
		value := fmt.Sprint(engine.At(variable, "value"))
		if name, d, isTime := splitTime(value); isTime {
			value = fmt.Sprint(name, d/speedUp)
		}
		env = append(env, fmt.Sprint(engine.At(variable, "name"), "=", value))
	}
	if len(env) == 0 {
		t.Fatalf("no variables in %v", container)
	}
	return env
}

// plugin is the spec of a ConfigManagementPlugin.
type plugin engine.Object

const pluginName = "my-plugin"

// plainPlugin runs a script as people do without initbox.
func plainPlugin(script string) plugin {
	return plugin{"generate": engine.Object{"command": []string{"bash", "-ec", script}}}
}

// pluginRecipe is the shipped plugin, with script for its command. Its time limit is not scaled,
// since helm and sops get no faster.
func pluginRecipe(t *testing.T, script string) plugin {
	spec := shipped(t, "argocd/plugin-sidecar/plugin.yaml", "spec").(engine.Object)
	args := engine.Items(spec, "generate/args")
	args[len(args)-1] = script
	return spec
}

func (p plugin) file(t *testing.T) string {
	content, err := json.Marshal(engine.Object{
		"apiVersion": "argoproj.io/v1alpha1", "kind": "ConfigManagementPlugin", "metadata": engine.Object{"name": pluginName}, "spec": p,
	})
	lab.Must(t, err)
	return string(content)
}
