{{- include "lizard-operator.completeValues" . }}
{{- /* The rules are those of files/rbac.yaml, which the operator also checks when it starts. */}}
{{- $rules := dict }}
{{- range .Files.Get "files/rbac.yaml" | splitList "\n---\n" | rest }}
{{- $role := fromYaml . }}
{{- $_ := set $rules $role.metadata.name $role.rules }}
{{- end }}
{{- $name := include "lizard-operator.qualifiedName" . }}
{{- $account := include "lizard-operator.fullname" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ quote $account }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lizard-operator.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "lizard-operator.labels" . | nindent 4 }}
rules: {{- get $rules "lizard-operator" | toYaml | nindent 2 }}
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
  name: {{ $name }}:cluster-id
  labels: {{- include "lizard-operator.labels" . | nindent 4 }}
rules: {{- get $rules "lizard-operator-cluster-id" | toYaml | nindent 2 }}
{{- include "lizard-operator.binding" (list . $account "ClusterRole" (print $name ":cluster-id") "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}:leader-election
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lizard-operator.labels" . | nindent 4 }}
rules: {{- get $rules "lizard-operator-leader-election" | toYaml | nindent 2 }}
{{- include "lizard-operator.binding" (list . $account "Role" (print $name ":leader-election") .Release.Namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}:ledger
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lizard-operator.labels" . | nindent 4 }}
rules: {{- get $rules "lizard-operator-ledger" | toYaml | nindent 2 }}
{{- include "lizard-operator.binding" (list . $account "Role" (print $name ":ledger") .Release.Namespace) }}
{{- if include "lizard-operator.servesAccounts" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}:accounts
  labels: {{- include "lizard-operator.labels" . | nindent 4 }}
rules: {{- get $rules "lizard-operator-accounts" | toYaml | nindent 2 }}
{{- include "lizard-operator.binding" (list . $account "ClusterRole" (print $name ":accounts") "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}:account-keys
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lizard-operator.labels" . | nindent 4 }}
rules: {{- get $rules "lizard-operator-account-keys" | toYaml | nindent 2 }}
{{- include "lizard-operator.binding" (list . $account "Role" (print $name ":account-keys") .Release.Namespace) }}
{{- end }}
