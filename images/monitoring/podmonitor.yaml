apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: initbox-inspect
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: initbox-inspect}
  podMetricsEndpoints:
    - port: metrics
      relabelings:
        # Drop the exporter's own labels, so that each series names the container that it describes.
        - {action: labeldrop, regex: namespace|pod|container}
        - {sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
---
# Scrapes each pod that runs with --listen and has named that port "initbox". The ports of one pod need
# names of their own, so "initbox-1" and the like are found too.
# OpenShift ignores namespaceSelector, so there apply this file in the namespace of each workload too.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: initbox
spec:
  namespaceSelector: {any: true}
  selector: {}
  podMetricsEndpoints:
    - relabelings:
        - {action: keep, sourceLabels: [__meta_kubernetes_pod_container_port_name], regex: "initbox(-.+)?"}
        # Where a chart takes no extra port, the recipes declare the port on the init container that installs
        # initbox. The metrics describe another container, so drop the container label.
        - {sourceLabels: [__meta_kubernetes_pod_container_init, container], regex: true;initbox, targetLabel: container, replacement: ""}
        - {sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
