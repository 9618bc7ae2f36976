{{/* What the operator's pods and the gateway's have in common. */}}

{{/* An affinity that prefers a node of its own for each replica. Takes (list $ NAME). */}}
{{- define "lizard-operator.apart" -}}
podAntiAffinity:
  preferredDuringSchedulingIgnoredDuringExecution:
    - weight: 100
      podAffinityTerm:
        topologyKey: kubernetes.io/hostname
        labelSelector:
          matchLabels: {{- include "lizard-operator.selectorLabelsOf" . | nindent 12 }}
{{- end }}

{{/* The emulator's name, for a cluster that has no DNS. */}}
{{- define "lizard-operator.emulatorAlias" -}}
{{- if and .Values.emulator.enabled .Values.emulator.clusterIP -}}
hostAliases:
  - ip: {{ quote .Values.emulator.clusterIP }}
    hostnames: [{{ include "lizard-operator.emulatorHost" . }}]
{{- end }}
{{- end }}

{{/* The account and the way to it, which the operator and the gateway share. */}}
{{- define "lizard-operator.accountEnv" -}}
{{- if include "lizard-operator.servesAccounts" . }}
- name: LIZARD_OPERATOR_ACCOUNTS
  value: "true"
- name: LIZARD_OPERATOR_OPERATOR_NAMESPACE
  value: {{ quote .Release.Namespace }}
{{- end }}
{{- if include "lizard-operator.hasOwnAccount" . }}
- name: LIZARD_API_KEY_FILE
  value: /etc/lizard/key/api-key
- name: LIZARD_PROJECT_ID
  value: {{ include "lizard-operator.projectID" . | quote }}
{{- end }}
{{- with include "lizard-operator.apiURL" . }}
- name: LIZARD_API_URL
  value: {{ quote . }}
{{- end }}
{{- with .Values.proxy.url }}
- name: HTTPS_PROXY
  value: {{ quote . }}
{{- end }}
{{- if .Values.extraCA.configMap }}
- name: SSL_CERT_DIR
  value: /etc/lizard/ca
{{- end }}
{{- end }}

{{/*
A container's variables. Takes (list $ SETTINGS EXTRA_ENV). An extra one replaces ours of the same name, since
server-side apply refuses a name that is there twice.
*/}}
{{- define "lizard-operator.env" -}}
{{- $ours := list -}}
{{- range $name, $value := index . 1 -}}
  {{- if $value }}{{ $ours = dict "name" (print "LIZARD_OPERATOR_" $name) "value" (toString $value) | append $ours }}{{ end -}}
{{- end -}}
{{- $replaced := list -}}
{{- range last . }}{{ $replaced = append $replaced .name }}{{ end -}}
{{- $kept := list -}}
{{- range include "lizard-operator.accountEnv" (first .) | fromYamlArray | concat $ours -}}
  {{- if not (has .name $replaced) }}{{ $kept = append $kept . }}{{ end -}}
{{- end -}}
{{ concat $kept (last .) | toYaml }}
{{- end }}

{{- define "lizard-operator.probes" -}}
# The port opens only when the checks at start-up have passed.
startupProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 1
  timeoutSeconds: 5
  failureThreshold: 120
readinessProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 5
  timeoutSeconds: 5
livenessProbe:
  httpGet: {path: /healthz, port: http}
  timeoutSeconds: 5
{{- end }}

{{/* Whole folders, since the kubelet does not update a file that is mounted with subPath. */}}
{{- define "lizard-operator.accountMounts" -}}
{{- if include "lizard-operator.hasOwnAccount" . -}}
- {name: key, mountPath: /etc/lizard/key, readOnly: true}
{{- end }}
{{- if .Values.extraCA.configMap }}
- {name: ca, mountPath: /etc/lizard/ca, readOnly: true}
{{- end }}
{{- end }}

{{- define "lizard-operator.accountVolumes" -}}
{{- if include "lizard-operator.hasOwnAccount" . -}}
- name: key
  secret:
    secretName: {{ include "lizard-operator.secretName" . | quote }}
    items: [{key: {{ quote .Values.lizard.secretKey }}, path: api-key}]
    {{- if .hasKeyCopy }}
    # With its copy of the key, the operator can start and clean up even if this Secret has been deleted.
    optional: true
    {{- end }}
{{- end }}
{{- with .Values.extraCA.configMap }}
- name: ca
  configMap:
    name: {{ quote . }}
    items: [{key: {{ quote $.Values.extraCA.key }}, path: extra.crt}]
{{- end }}
{{- end }}

{{/* By port and not by peer, since the API server and Lizard have no address that a chart could know. */}}
{{- define "lizard-operator.egress" -}}
{{- $ports := .Values.networkPolicy.egressPorts | toStrings }}
{{- $urls := list .Values.lizard.apiURL .Values.proxy.url }}
{{- range .Values.accounts }}
{{- $urls = append $urls .apiURL }}
{{- end }}
{{- $urls = without (.outputEndpoints | default list) "aws" "none" | concat $urls }}
{{- range compact $urls }}
{{- $url := urlParse . }}
{{- $ports = regexFind ":[0-9]+$" $url.host | trimPrefix ":" | default (eq $url.scheme "https" | ternary "443" "80") | append $ports }}
{{- end -}}
- ports:
    - {port: 53, protocol: UDP}
    - {port: 53}
    {{- range uniq $ports }}
    - {port: {{ . }}}
    {{- end }}
{{- if .Values.emulator.enabled }}
- to:
    - podSelector:
        matchLabels: {{- include "lizard-operator.selectorLabelsOf" (list . "lizard-emulator") | nindent 10 }}
  ports: [{port: 4590}]
{{- end }}
{{- end }}
