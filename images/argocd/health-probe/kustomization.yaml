# Gives repo-server a liveness probe that checks zombies and PIDs, and still makes the HTTP check
# that it displaces. It needs ../repo-server, or the image built from ../Dockerfile.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  # Naming the container in a patch moves it before any sidecar, where the other patches look for
  # it. Argo CD's manifests and its chart name it differently.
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

  # A variable must be text, and kustomize makes text of a number that it finds in an annotation.
  - target: *manifests
    patch: |
      - op: copy
        from: /spec/template/spec/containers/0/livenessProbe/httpGet/port
        path: /metadata/annotations/initbox~1port
  # The chart's probe gives the port by name.
  - target: *chart
    patch: |
      - {op: test, path: /spec/template/spec/containers/0/ports/1/name, value: metrics}
      - op: copy
        from: /spec/template/spec/containers/0/ports/1/containerPort
        path: /metadata/annotations/initbox~1port

  - {target: *manifests, path: probe.yaml}
  - {target: *chart, path: probe.yaml}
