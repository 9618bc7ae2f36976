{{- include "lizard-operator.completeValues" . }}
{{- if .Values.gateway.enabled }}
{{- $gateway := .Values.gateway }}
{{- $certificate := include "lizard-operator.gatewayTLSSecret" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "lizard-operator.gatewayName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lizard-operator.gatewayLabels" . | nindent 4 }}
spec:
  {{- if not (kindIs "invalid" $gateway.replicas) }}
  replicas: {{ $gateway.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "lizard-operator.deploymentSelectorOf" (list . "lizard-gateway") | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "lizard-operator.gatewayLabels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "lizard-operator.pod" . | nindent 6 }}
      serviceAccountName: {{ include "lizard-operator.gatewayName" . }}
      # The drain, the wait before it, and the cleanup after it. A replica with no call under way stops at once.
      terminationGracePeriodSeconds: {{ include "lizard-operator.seconds" $gateway.drainTimeout | atoi | add 15 }}
      affinity: {{- $gateway.affinity | default (include "lizard-operator.apart" (list . "lizard-gateway") | fromYaml) | toYaml | nindent 8 }}
      {{- with $gateway.topologySpreadConstraints }}
      topologySpreadConstraints: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with include "lizard-operator.emulatorAlias" . }}
      {{- . | nindent 6 }}
      {{- end }}
      containers:
        - name: gateway
          {{- include "lizard-operator.container" . | nindent 10 }}
          args:
            - gateway
            {{- range $gateway.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- $settings := dict
              "ADDR" "[::]:8443"
              "HTTP_ADDR" "[::]:8080"
              "ROUTER_ADDR" (and .Values.router.enabled "[::]:8000")
              "ROUTER_DOMAIN" (and .Values.router.enabled .Values.router.domain)
              "NAMESPACES" (join "," .Values.namespaces)
              "DRAIN_TIMEOUT" $gateway.drainTimeout
              "TLS_CERT" (and $certificate "/etc/lizard/tls/tls.crt")
              "TLS_KEY" (and $certificate "/etc/lizard/tls/tls.key")
              "PLAIN_HTTP" $gateway.plainHTTP
              "LOG_FORMAT" .Values.log.format
            }}
            {{- include "lizard-operator.env" (list . $settings $gateway.extraEnv) | nindent 12 }}
          ports:
            - name: api
              containerPort: 8443
            - name: http
              containerPort: 8080
            {{- if .Values.router.enabled }}
            - name: router
              containerPort: 8000
            {{- end }}
          {{- include "lizard-operator.probes" . | nindent 10 }}
          # It stops accepting at SIGTERM, so every node must have stopped sending to it by then.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          volumeMounts:
            {{- include "lizard-operator.accountMounts" . | nindent 12 }}
            {{- if $certificate }}
            - {name: tls, mountPath: /etc/lizard/tls, readOnly: true}
            {{- end }}
      volumes:
        {{- include "lizard-operator.accountVolumes" . | nindent 8 }}
        {{- with $certificate }}
        - name: tls
          secret:
            secretName: {{ quote . }}
            # Only these, since the operator keeps its CA's key in the same Secret. The pod waits until they exist.
            items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
        {{- end }}
{{- if .Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "lizard-operator.gatewayName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lizard-operator.gatewayLabels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "lizard-operator.gatewaySelectorLabels" . | nindent 6 }}
{{- end }}
{{- end }}
