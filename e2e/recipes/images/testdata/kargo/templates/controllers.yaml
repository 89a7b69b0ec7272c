{{- range $component, $own := dict "controller" .Values.controller "management-controller" dict }}
{{- $labels := dict "app.kubernetes.io/name" $.Values.nameOverride "app.kubernetes.io/component" $component | toJson }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kargo-{{ $component }}{{ with $own.id }}-{{ . }}{{ end }}
  namespace: {{ $.Release.Namespace }}
  labels: {{ $labels }}
spec:
  selector:
    matchLabels: {{ $labels }}
  template:
    metadata:
      labels: {{ $labels }}
    spec:
      {{- with $own.initContainers }}
      initContainers: {{ toJson . }}
      {{- end }}
      containers:
        - name: {{ $component }}
          image: {{ $.Values.image.repository }}:{{ $.Values.image.tag }}
          command: [/sbin/tini, --, /usr/local/bin/kargo]
          args: [{{ $component }}]
          env: {{ prepend ($own.env | default list) (dict "name" "GOMAXPROCS" "value" "4") | toJson }}
          volumeMounts: {{ prepend ($own.volumeMounts | default list) (dict "name" "tmp" "mountPath" "/tmp") | toJson }}
          {{- with $own.securityContext }}
          securityContext: {{ toJson . }}
          {{- end }}
      volumes: {{ prepend ($own.volumes | default list) (dict "name" "tmp" "emptyDir" dict) | toJson }}
{{- end }}
