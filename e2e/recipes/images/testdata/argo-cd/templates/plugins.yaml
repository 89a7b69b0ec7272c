{{- if .Values.configs.cmp.create }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cmp-cm
  namespace: {{ .Release.Namespace }}
data:
  {{- range $name, $spec := .Values.configs.cmp.plugins }}
  {{- $plugin := dict "apiVersion" "argoproj.io/v1alpha1" "kind" "ConfigManagementPlugin" "metadata" (dict "name" $name) "spec" $spec }}
  {{ $name }}.yaml: {{ toYaml $plugin | quote }}
  {{- end }}
{{- end }}
