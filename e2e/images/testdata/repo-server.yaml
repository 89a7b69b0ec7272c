# A stand-in with the names, paths and volumes of Argo CD's repo-server.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: argocd-repo-server
  labels: {app.kubernetes.io/name: argocd-repo-server}
spec:
  template:
    spec:
      initContainers:
        - name: copyutil
          image: argocd
          command: [/bin/cp, /usr/local/bin/argocd, /var/run/argocd/argocd-cmp-server]
          volumeMounts:
            - {name: var-files, mountPath: /var/run/argocd}
      containers:
        - name: argocd-repo-server
          image: argocd
          args: [/usr/local/bin/argocd-repo-server]
          livenessProbe:
            httpGet: {path: "/healthz?full=true", port: 8084}
      volumes:
        - {name: var-files, emptyDir: {}}
        - {name: plugins, emptyDir: {}}
