# Opens the metrics of repo-server and its sidecars to those who may read Argo CD's own.
#
# Apply it only if "kubectl get networkpolicy" already shows one for repo-server. As the only policy
# of that pod, it would close every other port, and nothing would render.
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
