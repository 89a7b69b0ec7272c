# Runs repo-server under initbox, from the stock image. See docs/argocd.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: Deployment
      labelSelector: app.kubernetes.io/name=argocd-repo-server,!helm.sh/chart
    path: patch.yaml

  # The chart calls the container repo-server, and patch.yaml calls it argocd-repo-server. So these patches move
  # the container before any sidecar (by naming it), rename it, apply patch.yaml, and rename it back.
  - target: &chart
      kind: Deployment
      labelSelector: app.kubernetes.io/component=repo-server,helm.sh/chart
    patch: |
      kind: Deployment
      metadata: {name: any}
      spec: {template: {spec: {containers: [{name: repo-server}]}}}
  - target: *chart
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/name, value: argocd-repo-server}
  - target: *chart
    path: patch.yaml
  - target: *chart
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/name, value: repo-server}
      # Move initbox's port to the end, since ../health-probe finds the chart's ports by their indexes.
      - {op: move, from: /spec/template/spec/containers/0/ports/0, path: /spec/template/spec/containers/0/ports/-}

  # Opens the metrics of repo-server and its sidecars to whoever may read Argo CD's own metrics.
  - target:
      kind: NetworkPolicy
      name: .+-repo-server(-network-policy)?
    patch: |
      - op: add
        path: /spec/ingress/-
        value:
          from: [{namespaceSelector: {}}]
          ports:
            - {port: 18100, endPort: 18119}
            - {port: 9100, endPort: 9119} # For containers that you set up with these ports.
