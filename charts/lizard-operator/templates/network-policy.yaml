{{- include "lizard-operator.completeValues" . }}
{{- if .Values.networkPolicy.enabled }}
{{- $name := include "lizard-operator.fullname" . }}
{{- $emulator := include "lizard-operator.selectorLabelsOf" (list . "lizard-emulator") }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ quote $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lizard-operator.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "lizard-operator.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: {{- .Values.networkPolicy.metricsFrom | default (list (dict "namespaceSelector" dict)) | toYaml | nindent 8 }}
      ports: [{port: http}]
  egress:
    {{- include "lizard-operator.egress" (merge (dict "outputEndpoints" .Values.outputEndpoints) .) | nindent 4 }}
---
# For `helm test` in a namespace that denies everything else.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}-test
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lizard-operator.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "lizard-operator.selectorLabelsOf" (list . "lizard-smoke-test") | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress:
    - ports:
        {{- range .Values.networkPolicy.egressPorts }}
        - {port: {{ . }}}
        {{- end }}
{{- if .Values.emulator.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "lizard-operator.emulatorName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lizard-operator.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- $emulator | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "lizard-operator.selectorLabels" . | nindent 14 }}
        {{- if .Values.gateway.enabled }}
        - podSelector:
            matchLabels: {{- include "lizard-operator.gatewaySelectorLabels" . | nindent 14 }}
        {{- end }}
      ports: [{port: api}]
{{- end }}
{{- end }}
