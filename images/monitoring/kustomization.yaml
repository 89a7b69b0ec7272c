# Needs the Prometheus Operator. Map the image "initbox" to yours, and set the namespace and the labels
# by which your Prometheus selects monitors and rules, in a kustomization that lists this directory.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - daemonset.yaml
  - quota.yaml
  - podmonitor.yaml
  - alerts.yaml
configMapGenerator:
  - name: initbox-dashboard
    files: [initbox.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      # The sidecar of Grafana's chart loads what has this label.
      labels: {grafana_dashboard: "1"}
