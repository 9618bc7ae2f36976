{{- include "lizard-operator.completeValues" . }}
{{- /* The rules are those of files/gateway-rbac.yaml, which the gateway also checks when it starts. */}}
{{- if .Values.gateway.enabled }}
{{- $rules := dict }}
{{- range .Files.Get "files/gateway-rbac.yaml" | splitList "\n---\n" | rest }}
{{- $role := fromYaml . }}
{{- $_ := set $rules $role.metadata.name $role.rules }}
{{- end }}
{{- $name := print (include "lizard-operator.qualifiedName" .) ":gateway" }}
{{- $account := include "lizard-operator.gatewayName" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $account }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lizard-operator.gatewayLabels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "lizard-operator.gatewayLabels" . | nindent 4 }}
rules: {{- get $rules "lizard-gateway" | toYaml | nindent 2 }}
{{- if and .Values.namespaces (not .Values.rbac.clusterWide) }}
{{- range .Values.namespaces }}
{{- include "lizard-operator.binding" (list $ $account "ClusterRole" $name .) }}
{{- end }}
{{- else }}
{{- include "lizard-operator.binding" (list . $account "ClusterRole" $name "") }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-reviews
  labels: {{- include "lizard-operator.gatewayLabels" . | nindent 4 }}
rules: {{- get $rules "lizard-gateway-reviews" | toYaml | nindent 2 }}
{{- include "lizard-operator.binding" (list . $account "ClusterRole" (print $name "-reviews") "") }}
{{- if include "lizard-operator.servesAccounts" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-accounts
  labels: {{- include "lizard-operator.gatewayLabels" . | nindent 4 }}
rules: {{- get $rules "lizard-gateway-accounts" | toYaml | nindent 2 }}
{{- include "lizard-operator.binding" (list . $account "ClusterRole" (print $name "-accounts") "") }}
{{- end }}
{{- $secrets := .Values.gateway.accountSecrets }}
{{- range .Values.accounts }}
{{- $secrets = append $secrets .secretRef.name }}
{{- end }}
{{- /* An empty resourceNames would mean every Secret. */}}
{{- if $secrets }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-account-keys
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lizard-operator.gatewayLabels" . | nindent 4 }}
rules: {{- set (get $rules "lizard-gateway-account-keys" | first) "resourceNames" (uniq $secrets) | list | toYaml | nindent 2 }}
{{- include "lizard-operator.binding" (list . $account "Role" (print $name "-account-keys") .Release.Namespace) }}
{{- end }}
{{- end }}
