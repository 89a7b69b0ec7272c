# Gives repo-server a liveness probe that checks zombies and PIDs, and still makes the HTTP check
# that it displaces. It needs ../repo-server, or the image built from ../Dockerfile, and an HTTP probe
# to replace. Never give it to a plugin sidecar. Helm's values cannot do this, so apply it to the chart's output.
# When you roll back, remove this component no later than ../repo-server, which provides the probe's binary.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  # A patch that names the server's container moves it before any sidecar, to index 0, where the patches
  # below look for it. Argo CD's manifests and its chart give that container different names.
  - target: &manifests
      kind: Deployment
      labelSelector: app.kubernetes.io/name=argocd-repo-server,!helm.sh/chart
    patch: |
      kind: Deployment
      metadata: {name: any, annotations: {initbox/port: ""}}
      spec: {template: {spec: {containers: [{name: argocd-repo-server, env: [{name: PROBE_PORT}]}]}}}
  - target: &chart
      kind: Deployment
      labelSelector: app.kubernetes.io/component=repo-server,helm.sh/chart
    patch: |
      kind: Deployment
      metadata: {name: any, annotations: {initbox/port: ""}}
      spec: {template: {spec: {containers: [{name: repo-server, env: [{name: PROBE_PORT}]}]}}}

  # Copy the probe's port into an annotation, from which probe.yaml moves it into PROBE_PORT. A variable's
  # value must be a string, and kustomize turns a number in an annotation into a string.
  - target: *manifests
    patch: |
      - op: copy
        from: /spec/template/spec/containers/0/livenessProbe/httpGet/port
        path: /metadata/annotations/initbox~1port
  # The chart's probe gives the port by name, so take the number from the container's ports.
  - target: *chart
    patch: |
      - {op: test, path: /spec/template/spec/containers/0/ports/1/name, value: metrics}
      - op: copy
        from: /spec/template/spec/containers/0/ports/1/containerPort
        path: /metadata/annotations/initbox~1port

  - {target: *manifests, path: probe.yaml}
  - {target: *chart, path: probe.yaml}
