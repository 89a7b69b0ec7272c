package recipes

import (
	"testing"

	"initbox/e2e/internal/engine"
)

// testPolicyOnStrictPods has a case for each rule by which the API server or kubelet could refuse
// what the policy adds. Each pod is admitted without the policy too, and keeps its QoS class.
func (s suite) testPolicyOnStrictPods(t *testing.T) {
	const (
		sidecar    = "spec/containers/plugin/"
		elsewhere  = "/var/run/initbox-sidecars"
		twoVolumes = "volumes: [{name: var-files, emptyDir: {}}, {name: own, emptyDir: {}}]"
		large      = "resources: {limits: {cpu: 2, memory: 2Gi}}"
		tiny       = "resources: {limits: {cpu: 20m, memory: 48Mi}}"
	)
	movedAside := object{sidecar + "command/0": elsewhere + "/initbox", sidecar + "volumeMounts/initbox-sidecars/mountPath": elsewhere}
	noMetrics := object{sidecar + "env/INITBOX_LISTEN": nil}
	type strictPod struct {
		namespace, podFields, sidecarFields string
		want                                object
		skipped                             any
	}
	for name, c := range map[string]strictPod{
		"the path is mounted":     {podFields: twoVolumes, sidecarFields: "volumeMounts: [{name: own, mountPath: /var/run/initbox}]", want: movedAside},
		"by its other name":       {podFields: twoVolumes, sidecarFields: "volumeMounts: [{name: own, mountPath: /run/initbox/}]", want: movedAside},
		"a file in it is":         {podFields: twoVolumes, sidecarFields: "volumeMounts: [{name: own, mountPath: /var/run/initbox/x, subPath: x}]", want: movedAside},
		"the other path is":       {podFields: twoVolumes, sidecarFields: "volumeMounts: [{name: own, mountPath: " + elsewhere + "}]", skipped: "plugin"},
		"a volume has the name":   {podFields: "volumes: [{name: var-files, emptyDir: {}}, {name: initbox-sidecars, emptyDir: {}}]", skipped: "plugin"},
		"a container has it":      {podFields: "initContainers: [{name: initbox-sidecars, image: x}]", skipped: "plugin"},
		"a port is initbox":       {sidecarFields: "ports: [{name: initbox, containerPort: 80}]"},
		"a port has our name":     {sidecarFields: "ports: [{name: initbox-1, containerPort: 80}]", want: noMetrics},
		"a port has our number":   {sidecarFields: "ports: [{containerPort: 18101}]", want: noMetrics},
		"the host's network":      {podFields: "hostNetwork: true", want: object{sidecar + "ports": nil, sidecar + "env/INITBOX_LISTEN": nil}},
		"a pod-level request":     {podFields: "resources: {requests: {cpu: 50m}}"},
		"a pod-level limit":       {podFields: "resources: {limits: {cpu: 50m, memory: 50Mi}}", sidecarFields: tiny},
		"a pod that runs as 0":    {podFields: "securityContext: {runAsUser: 0}", want: object{"spec/" + installer + "/securityContext": nil}},
		"a user that is demanded": {sidecarFields: "securityContext: {runAsUser: 1000700000}", want: object{"spec/" + installer + "/securityContext/runAsUser": 1000700000}},
		"a minimum":               {namespace: namespaceWith(t, s.api, "minimum", "{type: Container, min: {cpu: 1, memory: 1Gi}}", ""), sidecarFields: large},
		"a minimum, by default":   {namespace: namespaceWith(t, s.api, "defaults", "{type: Container, min: {memory: 128Mi}, default: {memory: 1Gi}}", "")},
		"a maximum":               {namespace: namespaceWith(t, s.api, "maximum", "{type: Container, max: {cpu: 50m, memory: 50Mi}}", ""), sidecarFields: tiny},
		"a maximum for pods":      {namespace: namespaceWith(t, s.api, "pod-maximum", "{type: Pod, max: {cpu: 20m, memory: 48Mi}}", ""), sidecarFields: tiny},
		"a quota with no room":    {namespace: namespaceWith(t, s.api, "full", "", "limits.cpu: 20m, limits.memory: 48Mi"), sidecarFields: tiny},
		"a limit on storage": {
			namespace:     namespaceWith(t, s.api, "storage", "{type: Pod, max: {cpu: 2, ephemeral-storage: 1Gi}}", ""),
			sidecarFields: "resources: {limits: {cpu: 1, ephemeral-storage: 1Gi}}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if c.namespace == "" {
				c.namespace = "default"
			}
			pod := sidecarPod(t, c.podFields, c.sidecarFields)
			after := s.api.MustCreate(t, c.namespace, dryRun, pod)
			pod["metadata"].(object)["annotations"] = object{"initbox/inject": "false"}
			before := s.api.MustCreate(t, c.namespace, dryRun, pod)

			engine.Expect(t, after, c.want)
			engine.Expect(t, after, object{"status/qosClass": at(before, "status/qosClass")})
			expectSkipped(t, after, c.skipped)
			if c.skipped != nil {
				engine.Expect(t, after, object{"spec": before["spec"]})
			} else {
				checkInstalled(t, after["spec"].(object), "containers/plugin", text(after, sidecar+"command/0"))
			}
		})
	}
}
