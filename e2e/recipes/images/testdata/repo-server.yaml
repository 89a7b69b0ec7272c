# A stand-in for Argo CD's manifests, with what a recipe can trip over: no namespace, a pod with one label,
# a probe with a period of its own, an init container that only mentions argocd-cmp-server, and a NetworkPolicy.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: argocd-repo-server
  labels: {app.kubernetes.io/name: argocd-repo-server, app.kubernetes.io/component: repo-server}
spec:
  selector: {matchLabels: &labels {app.kubernetes.io/name: argocd-repo-server}}
  template:
    metadata: {labels: *labels}
    spec:
      initContainers:
        - name: copyutil
          image: argocd
          command: [/bin/cp, /usr/local/bin/argocd, /var/run/argocd/argocd-cmp-server]
          volumeMounts:
            - {name: var-files, mountPath: /var/run/argocd}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      containers:
        - name: argocd-repo-server
          image: argocd
          args: [/usr/local/bin/argocd-repo-server]
          ports: [{containerPort: 8081}, {containerPort: 8084}]
          livenessProbe:
            httpGet: {path: "/healthz?full=true", port: 8084}
            initialDelaySeconds: 30
            periodSeconds: 30
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: var-files, emptyDir: {}}
        - {name: plugins, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: argocd-repo-server-network-policy
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: argocd-repo-server}
  ingress:
    - ports: [{port: 8081}, {port: 8084}]
