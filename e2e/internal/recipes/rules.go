package recipes

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"initbox/e2e/internal/engine"
	"initbox/e2e/internal/kube"
	"initbox/e2e/internal/lab"
)

// namespaceWith makes a namespace that has a LimitRange with these limits, and a quota on CPU and memory.
// Either may be "". It returns when the API server enforces both.
func namespaceWith(t *testing.T, api *kube.APIServer, name, limits, quota string) string {
	create := func(namespace, format string, args ...any) object {
		return api.MustCreate(t, namespace, "", engine.Document(t, fmt.Sprintf(format, args...), ""))
	}
	create("", `{apiVersion: v1, kind: Namespace, metadata: {name: %s}}`, name)
	if limits != "" {
		create(name, `{apiVersion: v1, kind: LimitRange, metadata: {name: limits}, spec: {limits: [%s]}}`, limits)
	}
	if quota != "" {
		// A quota counts only once it has a status, which a controller would give it.
		created := create(name, `{apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}, spec: {hard: {%s}}}`, quota)
		used := object{}
		for resource := range at(created, "spec/hard").(object) {
			used[resource] = "0"
		}
		created["status"] = object{"hard": at(created, "spec/hard"), "used": used}
		body, err := json.Marshal(created)
		lab.Must(t, err)
		_, err = api.Request(http.MethodPut, "/api/v1/namespaces/"+name+"/resourcequotas/quota/status", body)
		lab.Must(t, err)
	}
	const outsized = `{apiVersion: v1, kind: Pod, metadata: {name: pod}, spec: {containers: [{name: c, image: x, resources: {limits: {cpu: 1000, memory: 1Ki}}}]}}`
	lab.Eventually(t, name+" has its rules", func() bool {
		_, err := api.Create(t, name, dryRun, engine.Document(t, outsized, ""))
		return err != nil
	})
	return name
}

// testResourceRules checks the installer of each recipe that cannot copy its resources from the server.
func (s suite) testResourceRules(t *testing.T) {
	namespaces := []string{
		namespaceWith(t, s.api, "with-minimum", "{type: Container, min: {memory: 128Mi, cpu: 100m}}", ""),
		namespaceWith(t, s.api, "with-quota", "", "limits.cpu: 10, limits.memory: 10Gi"),
	}
	for recipe, deployment := range map[string]object{
		"Argo CD's values":    repoServer(t, s.argoChart(t, engine.Values("images/argocd/values.yaml"))),
		"Argo CD's component": repoServer(t, engine.Overlay(t, s.argoChart(t), "", "images/argocd/repo-server")),
		"the operator's":      OperatorsDeployment(t),
		"Kargo's values":      controller(t, s.kargoChart(t, engine.Values("images/kargo/values.yaml"))),
		"Kargo's component":   controller(t, engine.Overlay(t, s.kargoChart(t), "", "images/kargo/controller")),
	} {
		t.Run(recipe, func(t *testing.T) {
			for _, list := range []string{"initContainers", "containers"} {
				for _, container := range engine.Items(deployment, "spec/template/spec/"+list) {
					if text(container, "name") != "initbox" {
						container.(object)["resources"] = object{"limits": object{"cpu": "1", "memory": "1Gi"}}
					}
				}
			}
			for _, namespace := range namespaces {
				engine.Expect(t, s.api.MustCreate(t, namespace, dryRun, podOf(deployment)), object{"status/qosClass": "Guaranteed"})
			}
		})
	}
}
