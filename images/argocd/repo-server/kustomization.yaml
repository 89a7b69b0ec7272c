# Runs repo-server under initbox, from the stock image. See docs/argocd.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: Deployment
      labelSelector: app.kubernetes.io/name=argocd-repo-server,!helm.sh/chart
    path: patch.yaml

  # The chart calls the container repo-server. Naming it in a patch moves it before any sidecar;
  # there it takes the name that patch.yaml knows, and then its own again.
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
      # ../health-probe looks for the chart's ports where they were.
      - {op: move, from: /spec/template/spec/containers/0/ports/0, path: /spec/template/spec/containers/0/ports/-}

  # Opens the metrics of repo-server and its sidecars to those who may read Argo CD's own.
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
