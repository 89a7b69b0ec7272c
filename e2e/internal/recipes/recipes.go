// Package recipes renders every recipe for Argo CD and Kargo with helm and kustomize, and has a real
// API server judge the result. "make test-images" runs it on stand-ins, and "make test-upstream" on
// the real charts and manifests.
package recipes

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"initbox/e2e/internal/engine"
	"initbox/e2e/internal/kube"
	"initbox/e2e/internal/lab"
)

// Sources are the paths of what the recipes apply to.
type Sources struct{ ArgoChart, ArgoManifests, KargoChart string }

type suite struct {
	Sources
	api *kube.APIServer
}

// Test runs all the cases.
func Test(t *testing.T, sources Sources) {
	lab.Need(t, "helm", "kustomize")
	s := suite{sources, startAPIServer(t)}
	t.Run("repo-server", s.testRepoServer)
	t.Run("commit-server", s.testCommitServer)
	t.Run("operator", s.testOperator)
	t.Run("namespaces with rules", s.testResourceRules)
	t.Run("health-probe", s.testHealthProbe)
	t.Run("new sidecar", s.testNewSidecar)
	t.Run("existing sidecar", s.testExistingSidecar)
	t.Run("Kargo's controller", s.testKargoController)
	t.Run("a rebuilt image", s.testRebuiltImages)
	t.Run("the manual's merge", s.testMerge)
	t.Run("sidecar policy", s.testPolicy) // Last, since the policy stays.
}

type object = engine.Object

var at, words = engine.At, engine.Words

func text(value any, path string) string {
	s, _ := at(value, path).(string)
	return s
}

// find returns the one object of a kind whose name holds a text.
func find(t *testing.T, stream, kind, name string) object {
	t.Helper()
	found := slices.DeleteFunc(engine.Documents(t, stream), func(o object) bool {
		return o["kind"] != kind || !strings.Contains(text(o, "metadata/name"), name)
	})
	if len(found) != 1 {
		t.Fatalf("%d objects of kind %s are called %s", len(found), kind, name)
	}
	return found[0]
}

// workloads leaves out the definitions of custom resources, which only slow kustomize down.
func workloads(stream string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(stream, "\n---\n"), func(document string) bool {
		return strings.Contains(document, "\nkind: CustomResourceDefinition\n")
	}), "\n---\n")
}

// snippet returns the block of a page that begins with a comment.
func snippet(t *testing.T, page, comment string) string {
	t.Helper()
	_, rest, found := strings.Cut(lab.Read(t, lab.Source(page)), "```yaml\n# "+comment)
	if !found {
		t.Fatalf("no block of %s begins with %q", page, comment)
	}
	block, _, _ := strings.Cut(rest, "```")
	return "#" + block
}

// settings returns a container's INITBOX_ variables, having checked that the binary knows each and
// accepts its value.
func settings(t *testing.T, container any) (env []string) {
	t.Helper()
	for _, variable := range engine.Items(container, "env") {
		if name := text(variable, "name"); strings.HasPrefix(name, "INITBOX_") {
			env = append(env, name+"="+text(variable, "value"))
		}
	}
	lab.Run(t, lab.Spec{Args: []string{"initbox", "entrypoint", "--dry-run", "true"}, Env: env}).Exits(0)
	return env
}

// checkCommand has the binary parse a command that runs it, up to the program.
func checkCommand(t *testing.T, command []string) {
	t.Helper()
	if end := slices.Index(command, "--"); end >= 0 {
		command = command[:end]
	}
	// Without --dry-run, which only entrypoint has, an init would open its port.
	if command[1] == "init" {
		command = slices.Concat([]string{"", "entrypoint", "--dry-run"}, command[2:])
	}
	lab.Run(t, lab.Spec{Args: slices.Concat([]string{"initbox"}, command[1:], []string{"--", "true"})}).Exits(0)
}

// checkInstalled checks that a container finds initbox at a path, in a volume that it cannot change.
func checkInstalled(t *testing.T, pod object, container, path string) {
	t.Helper()
	for _, mount := range engine.Items(pod, container+"/volumeMounts") {
		whole := at(mount, "subPath") == nil && text(mount, "mountPath")+"/initbox" == path
		file := at(mount, "subPath") == "initbox" && at(mount, "mountPath") == path
		for _, installer := range engine.Items(pod, "initContainers") {
			dir := text(installer, "volumeMounts/"+text(mount, "name")+"/mountPath")
			args := words(installer, "args")
			if (whole || file) && at(mount, "readOnly") == true && len(args) > 1 && args[0] == "install" && args[len(args)-1] == dir {
				return
			}
		}
	}
	t.Errorf("nothing puts initbox at %s of %s in %v", path, container, pod)
}

// checkOverTini checks a recipe that mounts initbox over the tini of a stock image.
func checkOverTini(t *testing.T, pod object, container, tini string) {
	t.Helper()
	checkInstalled(t, pod, container, tini)
	checkInstalled(t, pod, container, "/usr/local/bin/initbox")
	engine.Expect(t, pod, object{"volumes/initbox/emptyDir": object{}})
	if at(pod, container+"/ports/initbox/containerPort") != 18100 && at(pod, "initContainers/initbox/ports/initbox/containerPort") != 18100 {
		t.Error("the port of the metrics is not declared")
	}
	if got := settings(t, at(pod, container)); !slices.Equal(got, []string{"INITBOX_LISTEN=:18100"}) {
		t.Errorf("the settings are %v, and should leave all but the port to the preset", got)
	}
}

// checkPreset has the binary tell the preset for a container's variables and arguments.
func checkPreset(t *testing.T, container any, args []string, want string) {
	t.Helper()
	args = slices.Concat([]string{"initbox", "entrypoint", "--dry-run", "--"}, args)
	// The plan is printed even though the program is not here.
	lab.Run(t, lab.Spec{Args: args, Env: settings(t, container)}).Shows("preset " + want)
}

// checkOnlyAdds checks that all of before is still in after. In a list, the order may have changed.
func checkOnlyAdds(t *testing.T, before, after any) {
	t.Helper()
	if !holds(after, before) {
		t.Errorf("something is lost or changed\nbefore: %v\nafter:  %v", before, after)
	}
}

func holds(whole, part any) bool {
	switch part := part.(type) {
	case object:
		fields, _ := whole.(object)
		for key, value := range part {
			if !holds(fields[key], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := whole.([]any)
		return !slices.ContainsFunc(part, func(wanted any) bool {
			return !slices.ContainsFunc(items, func(item any) bool { return holds(item, wanted) })
		})
	}
	return part == nil || reflect.DeepEqual(whole, part)
}

// checkOthersUntouched checks that of all the Deployments, only the one with this name has changed.
func checkOthersUntouched(t *testing.T, before, after, name string) {
	t.Helper()
	remaining := engine.Documents(t, after)
	for _, o := range engine.Documents(t, before) {
		other := text(o, "metadata/name")
		if o["kind"] == "Deployment" && !strings.Contains(other, name) && !slices.ContainsFunc(remaining, func(r object) bool { return holds(r, o) && holds(o, r) }) {
			t.Errorf("%s has changed", other)
		}
	}
}
