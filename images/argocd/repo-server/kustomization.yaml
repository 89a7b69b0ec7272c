# Runs repo-server under initbox, from the stock image. See docs/install.md.
# It fits Argo CD's manifests and the chart's output, and does nothing if you have changed repoServer.name.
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
          # A network plugin may ignore endPort, so each port is listed.
          ports: [
            {port: 18100}, {port: 18101}, {port: 18102}, {port: 18103}, {port: 18104},
            {port: 18105}, {port: 18106}, {port: 18107}, {port: 18108}, {port: 18109},
            {port: 18110}, {port: 18111}, {port: 18112}, {port: 18113}, {port: 18114},
            {port: 18115}, {port: 18116}, {port: 18117}, {port: 18118}, {port: 18119},
          ]
