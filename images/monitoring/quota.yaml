# Some clusters, such as GKE, admit a critical pod only to a namespace that has a quota for its class.
# The limit on pods is not meant to be reached.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: initbox-inspect
spec:
  hard: {pods: 1M}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-node-critical]}
