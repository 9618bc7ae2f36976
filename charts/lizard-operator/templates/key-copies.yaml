{{- include "lizard-operator.completeValues" . }}
{{- define "lizard-operator.keyCopiesName" -}}
{{ include "lizard-operator.fullname" . }}-key-copies
{{- end }}
{{- $secret := include "lizard-operator.keyCopiesName" . }}
{{- $role := print (include "lizard-operator.qualifiedName" .) ":key-copies" }}
# The operator fills this with copies of the API keys in use, so that cleanup finishes even if a key's own Secret is
# deleted. It is part of the release so that uninstalling removes the copies, and the operator need not create Secrets here.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $secret }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lizard-operator.labels" . | nindent 4 }}
type: Opaque
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $role }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "lizard-operator.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ $secret }}]
    verbs: [get, update]
{{- include "lizard-operator.binding" (list . (include "lizard-operator.fullname" .) "Role" $role .Release.Namespace) }}
