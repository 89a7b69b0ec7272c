# Opens the metrics of repo-server and its sidecars to whoever may read Argo CD's own metrics.
#
# Apply this file only if "kubectl get networkpolicy" already shows a policy for repo-server. As the
# pod's only policy, this one would close every other port, and nothing would render.
# Charts before 10.0.0 make no policy by default. commit-server needs port 18100 opened in its own policy.
# To roll back, delete the NetworkPolicy initbox-metrics.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: initbox-metrics
spec:
  podSelector:
    # With the chart's nameOverride, or with the operator, put your own name in place of "argocd".
    matchLabels: {app.kubernetes.io/name: argocd-repo-server}
  ingress:
    - from: [{namespaceSelector: {}}]
      # A network plugin may ignore endPort, so each port is listed.
      ports: [
        {port: 18100}, {port: 18101}, {port: 18102}, {port: 18103}, {port: 18104},
        {port: 18105}, {port: 18106}, {port: 18107}, {port: 18108}, {port: 18109},
        {port: 18110}, {port: 18111}, {port: 18112}, {port: 18113}, {port: 18114},
        {port: 18115}, {port: 18116}, {port: 18117}, {port: 18118}, {port: 18119},
      ]
