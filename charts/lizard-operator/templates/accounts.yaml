{{- include "lizard-operator.completeValues" . }}
{{- range .Values.accounts }}
{{- if eq .name "default" }}
  {{- fail "an account is named default, which stands for the operator's own: choose another name, or set lizard.existingSecret" }}
{{- end }}
---
apiVersion: sandbox.lizard.build/v1alpha1
kind: LizardAccount
metadata:
  name: {{ quote .name }}
  labels: {{- include "lizard-operator.labels" $ | nindent 4 }}
  annotations: {{- include "lizard-operator.lifecycle" (list $ "LizardAccount" "" .name) | nindent 4 }}
spec: {{- omit . "name" | toYaml | nindent 2 }}
{{- end }}
