{{- include "lizard-operator.completeValues" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "lizard-operator.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lizard-operator.labels" . | nindent 4 }}
spec:
  {{- if not (kindIs "invalid" .Values.replicas) }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  # A new version that cannot start leaves every old replica running.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "lizard-operator.deploymentSelectorOf" (list . "lizard-operator") | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "lizard-operator.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "lizard-operator.pod" . | nindent 6 }}
      serviceAccountName: {{ include "lizard-operator.fullname" . | quote }}
      affinity:
        {{- if .Values.affinity }}
        {{- toYaml .Values.affinity | nindent 8 }}
        {{- else }}
        {{- include "lizard-operator.apart" (list . "lizard-operator") | nindent 8 }}
        {{- end }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with include "lizard-operator.emulatorAlias" . }}
      {{- . | nindent 6 }}
      {{- end }}
      containers:
        - name: operator
          {{- include "lizard-operator.container" . | nindent 10 }}
          args:
            - run
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          # Variables and not flags, so that `lizard-operator check` in this pod has the same settings.
          env:
            {{- $settings := dict
              "LEADER_ELECT" "true"
              "LEASE_NAME" (include "lizard-operator.fullname" .)
              "KEY_COPIES" (include "lizard-operator.keyCopiesName" .)
              "HTTP_ADDR" "[::]:8080"
              "CLUSTER_ID" .Values.clusterID
              "NAMESPACES" (join "," .Values.namespaces)
              "DEFAULT_TEMPLATE" .Values.defaults.template
              "DEFAULT_SIZE" .Values.defaults.size
              "DEFAULT_LIFETIME" .Values.defaults.lifetime
              "MAX_LIFETIME" .Values.maxLifetime
              "OUTPUT_ENDPOINTS" (join "," .Values.outputEndpoints)
              "COST_LABELS" (join "," .Values.costLabels)
              "REQUIRE_POLICY" .Values.requirePolicy
              "REQUIRE_POLICY_IN" (include "lizard-operator.governedNamespaces" .)
              "GATEWAY_SECRET" (include "lizard-operator.gatewayTLSSecret" .)
              "GATEWAY_HOSTS" (include "lizard-operator.gatewayIssuedHosts" .)
              "ROUTER_DOMAIN" (and .Values.router.enabled .Values.router.domain)
              "LOG_FORMAT" .Values.log.format
              "LOG_LEVEL" .Values.log.level
            }}
            {{- include "lizard-operator.env" (list . $settings .Values.extraEnv) | nindent 12 }}
          ports:
            - name: http
              containerPort: 8080
          {{- include "lizard-operator.probes" . | nindent 10 }}
          volumeMounts:
            {{- include "lizard-operator.accountMounts" . | nindent 12 }}
      volumes:
        {{- include "lizard-operator.accountVolumes" (merge (dict "hasKeyCopy" true) .) | nindent 8 }}
