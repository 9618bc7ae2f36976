{{- include "lizard-operator.completeValues" . }}
{{- if .Values.router.enabled }}
{{- $name := printf "%s-router" (include "lizard-operator.fullname" .) }}
{{- $service := include "lizard-operator.serviceName" (list . "router") }}
{{- $hosts := regexReplaceAll "^https?://|:[0-9]+$" .Values.router.domain "" | printf "*.%s" }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $service }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lizard-operator.gatewayLabels" . | nindent 4 }}
spec:
  selector: {{- include "lizard-operator.gatewaySelectorLabels" . | nindent 4 }}
  ports:
    # Not `http`, which the gateway's ServiceMonitor would scrape.
    - name: router
      port: 80
      targetPort: router
      appProtocol: http
{{- $ingress := .Values.router.ingress }}
{{- if $ingress.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lizard-operator.gatewayLabels" . | nindent 4 }}
  {{- with $ingress.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $ingress.tlsSecret }}
  tls:
    - hosts: [{{ quote $hosts }}]
      secretName: {{ quote . }}
  {{- end }}
  rules:
    - host: {{ quote $hosts }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ $service }}
                port: {name: router}
{{- end }}
{{- $route := .Values.router.httpRoute }}
{{- if $route.enabled }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lizard-operator.gatewayLabels" . | nindent 4 }}
  {{- with $route.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  parentRefs: {{- toYaml $route.parentRefs | nindent 4 }}
  hostnames: [{{ quote $hosts }}]
  rules:
    - backendRefs: [{name: {{ $service }}, port: 80}]
      # Envoy's default of 15s would cut off a wake, and every event stream.
      timeouts: {request: 0s}
{{- end }}
{{- end }}
