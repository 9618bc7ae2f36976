{{- include "lizard-operator.completeValues" . }}
{{- /*
Deletes the policies and accounts that this release made, that its values lack, and that Helm itself would leave: see
_lifecycle.tpl. A hook is the only way for a chart to delete what is in no manifest. Helm deletes the object,
makes the hook's, and deletes that. So the hook's admits nothing for the moment in which it exists.
*/}}
{{- $wanted := list }}
{{- range .Values.policies }}{{ $wanted = append $wanted (list .namespace .name) }}{{ end }}
{{- range .Values.accounts }}{{ $wanted = append $wanted (list "" .name) }}{{ end }}

{{- range $kind := list "SandboxPolicy" "LizardAccount" }}
{{- range include "lizard-operator.released" (list $ $kind) | fromJsonArray }}
{{- $namespace := .metadata.namespace | default "" }}
{{- if not (or .metadata.deletionTimestamp (has (list $namespace .metadata.name) $wanted)) }}
{{- if include "lizard-operator.isInUse" . }}
  {{- fail (printf "the account %[1]s is in use, and `accounts` lacks it: put it back, or delete what `kubectl get lsb,lvol,lsnap -A --field-selector status.account=%[1]s` lists. To close it for good while they remain, first run `kubectl delete lizardaccount %[1]s --wait=false`" .metadata.name) }}
{{- end }}
{{- if or $.Release.IsInstall (ne (get .metadata.annotations "helm.sh/resource-policy") "Keep") }}
---
apiVersion: {{ .apiVersion }}
kind: {{ $kind }}
metadata:
  name: {{ quote .metadata.name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  annotations:
    helm.sh/hook: post-install,post-upgrade,post-rollback
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- if eq $kind "SandboxPolicy" }}
spec: {limits: {running: 0, volumeGB: 0, snapshots: 0}}
{{- else }}
spec: {{ omit .spec "namespaceSelector" | toJson }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
