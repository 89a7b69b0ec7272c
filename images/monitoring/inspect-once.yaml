# Runs "initbox inspect" once on a node without the DaemonSet. Under PID pressure kubelet refuses
# "kubectl debug node", and admits only critical pods like this one. Replace NODE and INITBOX-IMAGE, and run:
#
#   kubectl create -f inspect-once.yaml
#   kubectl wait -f inspect-once.yaml --for=jsonpath='{.status.phase}'=Succeeded --timeout=2m
#   kubectl -n kube-system logs initbox-once
#   kubectl delete -f inspect-once.yaml
#
# It needs the same rights as the DaemonSet: see docs/monitoring.md. A node with no PID left cannot start
# even this pod. Then read on the dashboard which container grew.
apiVersion: v1
kind: Pod
metadata: {name: initbox-once, namespace: kube-system}
spec:
  nodeName: NODE
  priorityClassName: system-node-critical
  tolerations: [{operator: Exists}]
  restartPolicy: Never
  hostPID: true
  hostNetwork: true # No network plugin has to run then.
  automountServiceAccountToken: false
  containers:
    - name: inspect
      image: INITBOX-IMAGE
      args: [inspect, --root=/host]
      volumeMounts: [{name: node, mountPath: /host, readOnly: true}]
  volumes: [{name: node, hostPath: {path: /}}]
