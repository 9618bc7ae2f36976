{{- include "lizard-operator.completeValues" . }}
{{- if .Values.dashboard.enabled }}
{{- /* Releases may share a Grafana and a namespace for dashboards, where a repeated name, uid or title is an error. */}}
{{- $job := include "lizard-operator.job" . }}
{{- $name := printf "%s.%s" (include "lizard-operator.fullname" .) .Release.Namespace }}
{{- $dashboard := .Files.Get "files/monitoring/dashboard.json" | mustFromJson }}
{{- $_ := set $dashboard "uid" (printf "lizard-%s" (sha256sum $job | trunc 12)) }}
{{- $_ := set $dashboard "title" (printf "%s (%s)" $dashboard.title $job) }}
{{- range $dashboard.templating.list }}
{{- if eq .name "job" }}{{ $_ := set . "current" (dict "text" $job "value" $job) }}{{ end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}.dashboard
  namespace: {{ .Values.dashboard.namespace | default .Release.Namespace | quote }}
  labels: {{- include "lizard-operator.monitoringLabels" (list . .Values.dashboard.labels) | nindent 4 }}
data:
  {{ $name }}.json: {{ toJson $dashboard | quote }}
{{- end }}
