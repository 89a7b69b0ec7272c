{{- $own := .Values.commitServer }}
{{- if $own.enabled }}
# It takes no init container from the values.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-argocd-commit-server
  namespace: {{ .Release.Namespace }}
  labels: {app.kubernetes.io/component: commit-server}
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: commit-server}
  template:
    metadata:
      labels: {app.kubernetes.io/component: commit-server}
    spec:
      containers:
        - name: commit-server
          image: argocd
          args: [/usr/local/bin/argocd-commit-server]
          {{- include "restricted" . | indent 10 }}
{{- end }}
