{{- include "lizard-operator.completeValues" . }}
{{- /* The way in for kubectl lizard: the API server's proxy to one port of one Service, and where that Service is. */}}
{{- if and .Values.gateway.enabled .Values.gateway.publishAddress }}
{{- $service := printf "%s:%s:api" (include "lizard-operator.gatewayScheme" .) (include "lizard-operator.gatewayService" .) }}
{{- $signs := list }}
{{- range .Values.namespaces }}
{{- $signs = append $signs (print "lizard-gateway." .) }}
{{- end }}
{{- $signs = $signs | default (list "lizard-gateway") }}
{{- range $signs }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ . }}
  namespace: kube-public
  labels: {{- include "lizard-operator.gatewayLabels" $ | nindent 4 }}
data:
  namespace: {{ $.Release.Namespace | quote }}
  service: {{ $service | quote }}
{{- end }}
{{- range list
  (dict "suffix" "proxy" "namespace" .Release.Namespace "resource" "services/proxy" "names" (list $service) "verbs" (list "get" "create"))
  (dict "suffix" "address" "namespace" "kube-public" "resource" "configmaps" "names" $signs "verbs" (list "get"))
}}
{{- $name := print (include "lizard-operator.qualifiedName" $) ":gateway-" .suffix }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .namespace | quote }}
  labels: {{- include "lizard-operator.gatewayLabels" $ | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [{{ .resource }}]
    resourceNames: {{ toJson .names }}
    verbs: {{ toJson .verbs }}
{{- if $.Values.gateway.proxyGroups }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ .namespace | quote }}
  labels: {{- include "lizard-operator.gatewayLabels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name | quote }}}
subjects:
  {{- range $.Values.gateway.proxyGroups }}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ quote . }}}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
