{{- include "lizard-operator.completeValues" . }}
{{- if .Values.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "lizard-operator.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lizard-operator.labels" . | nindent 4 }}
spec:
  # Neither a single replica nor a broken one holds up a drain.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "lizard-operator.selectorLabels" . | nindent 6 }}
{{- end }}
