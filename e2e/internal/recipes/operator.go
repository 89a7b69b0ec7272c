package recipes

import (
	"testing"

	"initbox/e2e/internal/engine"
	"initbox/e2e/internal/lab"
)

// operatorsDeployment has what matters of the one that the operator makes: a command in place of the
// image's ENTRYPOINT, and a single label.
const operatorsDeployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: example-repo-server}
spec:
  selector: {matchLabels: &labels {app.kubernetes.io/name: example-repo-server}}
  template:
    metadata: {labels: *labels}
    spec:
      containers:
        - name: argocd-repo-server
          image: argocd
          command: [uid_entrypoint.sh, argocd-repo-server]
          volumeMounts: [{name: tmp, mountPath: /tmp}]
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      volumes: [{name: tmp, emptyDir: {}}]
`

// OperatorsDeployment returns repo-server under the operator's recipe. Like the operator, it appends
// each list of spec.repo to the pod's or the container's.
func OperatorsDeployment(t *testing.T) engine.Object {
	deployment := engine.Document(t, operatorsDeployment, "")
	pod := at(deployment, "spec/template/spec").(object)
	container := at(pod, "containers/0").(object)
	owners := map[string]object{"env": container, "volumeMounts": container, "initContainers": pod, "volumes": pod}
	repo := at(engine.Document(t, lab.Read(t, lab.Source("images/argocd/operator.yaml")), ""), "spec/repo").(object)
	for list := range repo {
		if owners[list] == nil {
			t.Fatalf("the stand-in for the operator does not know spec.repo.%s", list)
		}
		owners[list][list] = append(engine.Items(owners[list], list), engine.Items(repo, list)...)
	}
	return deployment
}
