{{- include "lizard-operator.completeValues" . }}
{{- /* A sandbox costs money, so only reading comes with the built-in roles. None of these writes a status. */}}
{{- if .Values.rbac.userRoles }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lizard-view
  labels:
    {{- include "lizard-operator.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [sandbox.lizard.build]
    resources: [sandboxes, volumes, exposedports, sandboxsnapshots, sandboxbatches, sandboxtemplates, sandboxpolicies]
    verbs: [get, list, watch]
  - apiGroups: [sandbox.lizard.build]
    resources: [sandboxsessions]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lizard-edit
  labels: {{- include "lizard-operator.labels" . | nindent 4 }}
rules:
  - apiGroups: [sandbox.lizard.build]
    resources: [sandboxes, volumes, exposedports, sandboxsnapshots, sandboxbatches, sandboxtemplates]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [sandbox.lizard.build]
    resources: [sandboxpolicies]
    verbs: [get, list, watch]
  # For kubectl lizard. To create one is to be root in any sandbox of the namespace.
  - apiGroups: [sandbox.lizard.build]
    resources: [sandboxsessions]
    verbs: [get, list, watch, create, delete, deletecollection]
  # For kubectl lizard batch --items, which uploads the file. This can neither read nor change one that exists.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
---
# For a workload that starts its own sandboxes. Without the gateway it can mount a Volume, but neither make nor destroy one.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lizard-agent
  labels: {{- include "lizard-operator.labels" . | nindent 4 }}
{{- if .Values.gateway.enabled }}
rules: {{- (.Files.Get "files/agent-rbac.yaml" | splitList "\n---\n" | rest | first | fromYaml).rules | toYaml | nindent 2 }}
{{- else }}
rules:
  - apiGroups: [sandbox.lizard.build]
    resources: [sandboxes, exposedports]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [sandbox.lizard.build]
    resources: [volumes, sandboxtemplates]
    verbs: [get, list, watch]
{{- end }}
{{- end }}
