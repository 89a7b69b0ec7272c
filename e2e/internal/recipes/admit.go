package recipes

import (
	"testing"

	"initbox/e2e/internal/engine"
	"initbox/e2e/internal/kube"
)

const dryRun = kube.DryRun

// startAPIServer returns a server whose namespace "restricted" enforces that Pod Security level.
// The namespace "default" enforces none.
func startAPIServer(t *testing.T) *kube.APIServer {
	api := kube.Start(t)
	api.MustCreate(t, "", "", engine.Document(t, `
{apiVersion: v1, kind: Namespace, metadata: {name: restricted, labels: {pod-security.kubernetes.io/enforce: restricted}}}`, ""))
	return api
}

// podOf is the pod that the controllers would make of a Deployment.
func podOf(deployment object) object {
	metadata := object{"name": "pod", "labels": at(deployment, "spec/template/metadata/labels"), "annotations": at(deployment, "spec/template/metadata/annotations")}
	return object{"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": at(deployment, "spec/template/spec")}
}

// admit has the server accept a Deployment and its pod, and returns the pod's spec.
func (s suite) admit(t *testing.T, namespace string, deployment object) object {
	t.Helper()
	s.api.MustCreate(t, namespace, dryRun, deployment)
	return s.api.MustCreate(t, namespace, dryRun, podOf(deployment))["spec"].(object)
}
