{{- include "lizard-operator.completeValues" . }}
{{- if .Values.gateway.enabled }}
{{- $name := include "lizard-operator.gatewayName" . }}
{{- $scheme := include "lizard-operator.gatewayScheme" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "lizard-operator.gatewayService" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lizard-operator.gatewayLabels" . | nindent 4 }}
spec:
  {{- with .Values.gateway.clusterIP }}
  clusterIP: {{ quote . }}
  {{- end }}
  selector: {{- include "lizard-operator.gatewaySelectorLabels" . | nindent 4 }}
  ports:
    - name: api
      port: {{ eq $scheme "https" | ternary 443 80 }}
      targetPort: api
      appProtocol: {{ $scheme }}
    {{- if eq $scheme "https" }}
    # A caller that writes http:// is told here what to change. With no such port it would only time out.
    - name: plain
      port: 80
      targetPort: api
      appProtocol: tcp
    {{- end }}
    - name: http
      port: 8080
      targetPort: http
{{- with .Values.gateway.tls.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "lizard-operator.gatewayLabels" $ | nindent 4 }}
spec:
  secretName: {{ include "lizard-operator.gatewayTLSSecret" $ }}
  issuerRef: {{- toYaml . | nindent 4 }}
  dnsNames:
    - {{ include "lizard-operator.gatewayHost" $ }}
    - {{ include "lizard-operator.gatewayHost" $ }}.cluster.local
  {{- with $.Values.gateway.clusterIP }}
  ipAddresses: [{{ quote . }}]
  {{- end }}
{{- end }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (dict) .Values.serviceMonitor.labels (include "lizard-operator.gatewayLabels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "lizard-operator.gatewaySelectorLabels" . | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
      # A job of its own, so that no alert takes a gateway for an operator that is up.
      relabelings:
        - targetLabel: job
          replacement: {{ .Release.Namespace }}/{{ $name }}
{{- end }}
{{- end }}
