{{- include "lizard-operator.completeValues" . }}
{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "lizard-operator.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lizard-operator.monitoringLabels" (list . .Values.serviceMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "lizard-operator.selectorLabels" . | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
      # Otherwise the namespace of the objects would be replaced by the operator's.
      honorLabels: true
      relabelings:
        - targetLabel: job
          replacement: {{ include "lizard-operator.job" . }}
{{- end }}
