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
        # A series names the container that it describes, and never the exporter's.
        - {action: labeldrop, regex: namespace|pod|container}
        - {sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
---
# Finds each pod that runs with --listen, and calls that port "initbox". The ports of one pod need
# names of their own, so "initbox-1" and the like are found too.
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
        # Where a chart takes no extra port, it is declared on the container that installs initbox.
        # That is not the container that is measured.
        - {sourceLabels: [__meta_kubernetes_pod_container_init, container], regex: true;initbox, targetLabel: container, replacement: ""}
        - {sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
