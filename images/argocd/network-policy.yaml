# Opens the metrics of repo-server and its sidecars to whoever may read Argo CD's own metrics.
#
# Apply this file only if "kubectl get networkpolicy" already shows a policy for repo-server. As the
# pod's only policy, this one would close every other port, and nothing would render.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: initbox-metrics
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: repo-server}
  ingress:
    - from: [{namespaceSelector: {}}]
      ports:
        - {port: 18100, endPort: 18119}
        - {port: 9100, endPort: 9119} # For containers that you set up with these ports.
