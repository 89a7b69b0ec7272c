package recipes

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"initbox/e2e/internal/engine"
	"initbox/e2e/internal/kube"
	"initbox/e2e/internal/lab"
)

const installer = "initContainers/initbox-sidecars"

// sidecarPod is a pod with one plugin sidecar. The fields are further ones of the pod's spec and of the sidecar.
func sidecarPod(t *testing.T, podFields, sidecarFields string) object {
	pod := engine.Document(t, `{apiVersion: v1, kind: Pod, metadata: {name: pod}, spec: {
		volumes: [{name: var-files, emptyDir: {}}],
		containers: [{name: plugin, image: x, command: [`+cmpServer+`]}]}}`, "")
	for path, fields := range map[string]string{"spec": podFields, "spec/containers/plugin": sidecarFields} {
		target := at(pod, path).(object)
		for key, value := range engine.Document(t, "{"+fields+"}", "") {
			target[key] = value
		}
	}
	return pod
}

// ApplyPolicy returns when the sidecar policy is in effect. On a server before 1.36 it changes the
// API's version, as the manual says.
func ApplyPolicy(t *testing.T, api *kube.APIServer) {
	const group = "admissionregistration.k8s.io/"
	policy := lab.Read(t, lab.Source("images/argocd/sidecar-policy.yaml"))
	if _, err := api.Request(http.MethodGet, "/apis/"+group+"v1/mutatingadmissionpolicies", nil); err != nil {
		policy = strings.ReplaceAll(policy, group+"v1\n", group+"v1beta1\n")
	}
	for _, o := range engine.Documents(t, policy) {
		api.MustCreate(t, "", "", o)
	}
	lab.Eventually(t, "the policy applies", func() bool {
		return at(api.MustCreate(t, "default", dryRun, sidecarPod(t, "", "")), "spec/"+installer) != nil
	})
}

func (s suite) testPolicy(t *testing.T) {
	ApplyPolicy(t, s.api)
	t.Run("each way to start the server", s.testPolicyOnEachStart)
	t.Run("it gets no pod refused", s.testPolicyOnStrictPods)
	t.Run("what it leaves alone", s.testPolicyLeavesAlone)
	t.Run("a sidecar's own variable wins", func(t *testing.T) {
		pod := s.api.MustCreate(t, "default", dryRun, sidecarPod(t, "", `env: [
			{name: INITBOX_MIN_AGE, value: 1h}, {name: INITBOX_LISTEN, value: ":1234"}, {name: EMPTY},
			{name: TOKEN, valueFrom: {secretKeyRef: {name: vault, key: token, optional: true}}}, {name: INITBOX_PRESET, value: none}]`))
		sidecar := at(pod, "spec/containers/plugin")
		engine.Expect(t, sidecar, object{"env/INITBOX_MIN_AGE/value": "1h", "env/INITBOX_LISTEN/value": ":1234", "ports": nil})
		engine.Expect(t, sidecar, object{"env/2": object{"name": "EMPTY"}, "env/3/valueFrom/secretKeyRef": object{"name": "vault", "key": "token", "optional": true}})
		// Of two entries with one name the later would win, so the policy must not add its own.
		if env := fmt.Sprint(at(sidecar, "env")); strings.Count(env, "INITBOX_PRESET") != 1 || !strings.Contains(env, "none") {
			t.Errorf("the sidecar's own INITBOX_PRESET does not win in %s", env)
		}
	})
	t.Run("pods without a sidecar", func(t *testing.T) {
		pod := s.api.MustCreate(t, "restricted", dryRun, podOf(repoServer(t, s.argoChart(t))))
		engine.Expect(t, pod, object{"spec/" + installer: nil, "spec/volumes/initbox-sidecars": nil})
		expectSkipped(t, pod, nil)
		engine.Expect(t, s.admit(t, "default", controller(t, s.kargoChart(t))), object{"initContainers": nil})
	})
	s.onEachInstallation(t, func(t *testing.T, i installation) {
		for _, components := range [][]string{nil, {"images/argocd/repo-server", "images/argocd/plugin-sidecar"}} {
			deployment := repoServer(t, engine.Overlay(t, i.stream, "", components...))
			pod := s.admit(t, "restricted", deployment)
			checkSidecar(t, pod, "containers/vault", cmpServer, "--loglevel", "debug")
			checkOnlyAdds(t, at(deployment, "spec/template/spec/"+i.container), at(pod, i.container))
			checkPortsAreDistinct(t, pod)
			engine.Expect(t, pod, object{i.container + "/command": nil, "containers/my-plugin/volumeMounts/initbox-sidecars": nil})
		}
	})
}

func expectSkipped(t *testing.T, pod object, names any) {
	t.Helper()
	if annotations, _ := at(pod, "metadata/annotations").(object); annotations["initbox/skipped"] != names {
		t.Errorf("the annotations are %v, want %v skipped", annotations, names)
	}
}

// mixedPod has several sidecars, and some containers that only look like one.
const mixedPod = `
apiVersion: v1
kind: Pod
metadata: {name: mixed}
spec:
  volumes: [{name: var-files, emptyDir: {}}, {name: plugins, emptyDir: {}}]
  initContainers:
    - {name: copies, image: x, command: [cp, argocd, /var/run/argocd/argocd-cmp-server]}
    - {name: native, image: x, command: [/var/run/argocd/argocd-cmp-server], restartPolicy: Always, resources: {limits: {cpu: 3}}}
  containers:
    - {name: plain, image: x, command: [/var/run/argocd/argocd-cmp-server], ports: [{containerPort: 80}]}
    - {name: covered, image: x, command: [/var/run/argocd/initbox, init, --, /var/run/argocd/argocd-cmp-server]}
    - {name: mentions, image: x, args: [--follow, argocd-cmp-server]}
    - {name: line, image: x, args: ["login && exec /var/run/argocd/argocd-cmp-server"]}
    - {name: script, image: x, args: [entrypoint.sh, /var/run/argocd/argocd-cmp-server]}
    - name: hidden
      image: x
      volumeMounts: [{name: var-files, mountPath: /var/run/argocd}, {name: plugins, mountPath: /home/argocd/cmp-server/plugins}]
    - {name: bare, image: x}
`

func (s suite) testPolicyLeavesAlone(t *testing.T) {
	optedOut := engine.Document(t, mixedPod, "")
	optedOut["metadata"].(object)["annotations"] = object{"initbox/inject": "false"}
	before := s.api.MustCreate(t, "default", dryRun, optedOut)
	if spec := fmt.Sprint(before["spec"]); strings.Contains(spec, "initbox-") || strings.Contains(spec, "INITBOX") {
		t.Errorf("a pod that has opted out is %s", spec)
	}

	pod := engine.Document(t, mixedPod, "")
	after := s.api.MustCreate(t, "default", dryRun, pod)
	spec := after["spec"].(object)
	checkSidecar(t, spec, "initContainers/native", cmpServer)
	checkSidecar(t, spec, "containers/plain", cmpServer)
	checkPortsAreDistinct(t, spec)
	want := object{
		"initContainers/0":                       at(spec, installer),
		"containers/plain/ports/0/containerPort": 80, "containers/plain/ports/initbox-1/containerPort": 18101, "containers/plain/env/INITBOX_LISTEN/value": ":18101",
		"initContainers/native/ports/initbox-9/containerPort": 18109, "initContainers/native/env/INITBOX_LISTEN/value": ":18109",
	}
	for _, container := range strings.Fields("initContainers/copies containers/covered containers/mentions containers/line containers/script containers/hidden containers/bare") {
		want[container] = at(before, "spec/"+container)
	}
	engine.Expect(t, spec, want)
	expectSkipped(t, after, "mentions,line,script,hidden")

	pod["spec"] = spec
	engine.Expect(t, s.api.MustCreate(t, "default", dryRun, pod), object{"spec": spec})
}
