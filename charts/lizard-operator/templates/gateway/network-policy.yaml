{{- include "lizard-operator.completeValues" . }}
{{- if and .Values.gateway.enabled .Values.networkPolicy.enabled }}
{{- $everyone := list (dict "namespaceSelector" dict) }}
{{- $served := $everyone }}
{{- with .Values.namespaces }}
{{- $names := dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" . }}
{{- $served = list (dict "namespaceSelector" (dict "matchExpressions" (list $names))) }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "lizard-operator.gatewayName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lizard-operator.gatewayLabels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "lizard-operator.gatewaySelectorLabels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: {{- .Values.networkPolicy.gatewayFrom | default $served | toYaml | nindent 8 }}
      ports: [{port: api}]
    - from: {{- .Values.networkPolicy.metricsFrom | default $everyone | toYaml | nindent 8 }}
      ports: [{port: http}]
    {{- if .Values.router.enabled }}
    # A load balancer, or an ingress controller on the node's network, is no pod.
    - ports: [{port: router}]
      {{- with .Values.networkPolicy.routerFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
  egress: {{- include "lizard-operator.egress" . | nindent 4 }}
{{- end }}
