{{- $own := .Values.repoServer }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-{{ .Values.nameOverride }}-repo-server
  namespace: {{ .Release.Namespace }}
  labels: {{- include "labels" . | indent 4 }}
    helm.sh/chart: argo-cd
spec:
  selector:
    matchLabels: {{- include "labels" . | indent 6 }}
  template:
    metadata:
      labels: {{- include "labels" . | indent 8 }}
    spec:
      initContainers:
        - name: copyutil
          image: argocd
          command: [sh, -c, cp /usr/local/bin/argocd /var/run/argocd/argocd-cmp-server]
          volumeMounts: [{name: var-files, mountPath: /var/run/argocd}]
          {{- include "restricted" . | indent 10 }}
        {{- include "items" $own.initContainers | indent 8 }}
      containers:
        - name: repo-server
          image: {{ $own.image.repository }}:{{ $own.image.tag }}
          args: [/usr/local/bin/argocd-repo-server]
          env: {{- include "items" $own.env | indent 12 }}
            - {name: HOME, value: /tmp}
          ports:
            - {name: repo-server, containerPort: 8081}
            - {name: metrics, containerPort: {{ $own.containerPorts.metrics }}}
          livenessProbe:
            httpGet: {path: "/healthz?full=true", port: metrics}
            periodSeconds: 10
            timeoutSeconds: 1
          volumeMounts: {{- include "items" $own.volumeMounts | indent 12 }}
            - {name: tmp, mountPath: /tmp}
          {{- include "restricted" . | indent 10 }}
        {{- include "items" $own.extraContainers | indent 8 }}
      volumes: {{- include "items" $own.volumes | indent 8 }}
        - {name: var-files, emptyDir: {}}
        - {name: plugins, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-{{ .Values.nameOverride }}-repo-server
  namespace: {{ .Release.Namespace }}
spec:
  podSelector:
    matchLabels: {{- include "labels" . | indent 6 }}
  ingress:
    - ports: [{port: repo-server}, {port: metrics}]
