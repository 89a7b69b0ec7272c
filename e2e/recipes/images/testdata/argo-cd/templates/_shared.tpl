{{- define "labels" }}
app.kubernetes.io/name: {{ .Values.nameOverride }}-repo-server
app.kubernetes.io/component: repo-server
{{- end }}

{{- define "items" }}{{ range . }}
- {{ toJson . }}
{{- end }}{{ end }}

{{- define "restricted" }}
securityContext:
  runAsNonRoot: true
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
{{- end }}
