package recipes

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"initbox/e2e/internal/engine"
	"initbox/e2e/internal/lab"
)

// testRebuiltImages gives each chart the one value of its page's first recipe.
func (s suite) testRebuiltImages(t *testing.T) {
	values := func(page string) string {
		return "--values=" + lab.Dir(t, map[string]string{"values.yaml": snippet(t, page, "In my-values.yaml")}) + "/values.yaml"
	}
	for want, deployment := range map[string]object{
		"YOUR_REGISTRY/argocd:": repoServer(t, s.argoChart(t, values("docs/argocd.md"))),
		"YOUR_REGISTRY/kargo:":  controller(t, s.kargoChart(t, values("docs/kargo.md"))),
	} {
		lab.Contains(t, text(deployment, "spec/template/spec/containers/0/image"), want)
	}
}

// goYQ finds the Go program. Debian's yq is another.
func goYQ(t *testing.T) string {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if version, _ := exec.Command(dir+"/yq", "--version").Output(); strings.Contains(string(version), "mikefarah") {
			return dir + "/yq"
		}
	}
	lab.Skip(t, "yq 4, the Go program, is not installed")
	return ""
}

// merged runs the manual's command twice, and returns the user's file.
func merged(t *testing.T, own, recipe string) (path string) {
	const command = "yq -i --from-file merge.yq my-values.yaml"
	lab.Contains(t, lab.Read(t, lab.Source("docs/install.md")), command)
	dir := lab.Dir(t, map[string]string{
		"my-values.yaml": own, "initbox.yaml": lab.Read(t, lab.Source(recipe)), "merge.yq": lab.Read(t, lab.Source("images/merge.yq")),
	})
	run := func() string {
		lab.Run(t, lab.Spec{Dir: dir, Args: append([]string{goYQ(t)}, strings.Fields(command)[1:]...)}).Exits(0)
		return lab.Read(t, dir+"/my-values.yaml")
	}
	first := run()
	if second := run(); second != first {
		t.Errorf("a second run has changed\n%s\ninto\n%s", first, second)
	}
	if strings.TrimSpace(own) != "" {
		checkOnlyAdds(t, engine.Document(t, own, ""), engine.Document(t, first, ""))
	}
	return dir + "/my-values.yaml"
}

// ownLists are what a user has under repoServer, controller or spec.repo.
const ownLists = `{env: [{name: OWN, value: "1"}], initContainers: [{name: own, image: x}],
	volumes: [{name: own, emptyDir: {}}], volumeMounts: [{name: own, mountPath: /own}]}`

func (s suite) testMerge(t *testing.T) {
	lists := strings.Join(strings.Fields(ownLists), " ")
	keepsOwn := func(pod object, container string) {
		engine.Expect(t, pod, object{
			container + "/env/OWN/value": "1", container + "/volumeMounts/own/mountPath": "/own", "initContainers/own/image": "x", "volumes/own/name": "own",
		})
	}
	for _, own := range []string{
		"repoServer: " + lists,
		"\ufeff# Saved on Windows.\r\nrepoServer: " + lists + "\r\n",
		"repoServer: &shared " + lists + "\nserver: *shared",
		"server: &shared " + strings.Replace(lists, "{", "{replicas: 2, ", 1) + "\nrepoServer: *shared",
	} {
		pod := s.admit(t, "default", repoServer(t, s.argoChart(t, "--values="+merged(t, own, "images/argocd/values.yaml"))))
		checkArgoServer(t, pod, "containers/repo-server")
		keepsOwn(pod, "containers/repo-server")
	}
	pod := s.admit(t, "restricted", repoServer(t, s.argoChart(t, "--values="+merged(t, "", "images/argocd/values.yaml"))))
	checkArgoServer(t, pod, "containers/repo-server")

	both := merged(t, lab.Read(t, merged(t, "repoServer: "+lists, "images/argocd/values.yaml")), "images/argocd/values-plugin-sidecar.yaml")
	pod = s.admit(t, "default", repoServer(t, s.argoChart(t, "--values="+both)))
	checkArgoServer(t, pod, "containers/repo-server")
	checkSidecar(t, pod, "containers/my-plugin", cmpServer)
	keepsOwn(pod, "containers/repo-server")

	kargo := merged(t, "global: {securityContext: {runAsUser: 0}}\ncontroller: "+lists, "images/kargo/values.yaml")
	pod = s.admit(t, "default", controller(t, s.kargoChart(t, "--values="+kargo)))
	checkOverTini(t, pod, "containers/controller", "/sbin/tini")
	keepsOwn(pod, "containers/controller")
	engine.Expect(t, pod, object{"containers/controller/securityContext/runAsNonRoot": nil})

	merged(t, "global: {securityContext: {}}\ncontroller: {securityContext: {runAsUser: 0, runAsNonRoot: false}}", "images/kargo/values.yaml")

	resource := engine.Document(t, lab.Read(t, merged(t, "kind: ArgoCD\nspec: {repo: "+lists+"}", "images/argocd/operator.yaml")), "")
	checkOnlyAdds(t, engine.Document(t, lab.Read(t, lab.Source("images/argocd/operator.yaml")), ""), resource)
}
