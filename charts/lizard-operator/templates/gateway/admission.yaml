{{- include "lizard-operator.completeValues" . }}
{{- /* What RBAC cannot say of the gateway's role and of lizard-agent. The rules are those in files/. */}}
{{- if .Values.gateway.enabled }}
{{- $specs := dict }}
{{- range $file := list "files/gateway-rbac.yaml" "files/agent-rbac.yaml" }}
{{- range $.Files.Get $file | splitList "\n---\n" | rest }}
{{- $object := fromYaml . }}
{{- if eq $object.kind "ValidatingAdmissionPolicy" }}
{{- $_ := set $specs $object.metadata.name $object.spec }}
{{- end }}
{{- end }}
{{- end }}
{{- /* Knowing the name spares every other Secret of the cluster a question to the authorizer. */}}
{{- $username := printf "system:serviceaccount:%s:%s" .Release.Namespace (include "lizard-operator.gatewayName" .) }}
{{- $isGateway := dict "name" "is-the-gateway" "expression" (printf "request.userInfo.username == %q" $username) }}
{{- $_ := set (get $specs "lizard-gateway-secrets") "matchConditions" (list $isGateway) }}
{{- range $policy, $spec := $specs }}
{{- /* These names take no colon. */}}
{{- $name := printf "%s.%s.%s" $policy (include "lizard-operator.fullname" $) $.Release.Namespace }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "lizard-operator.gatewayLabels" $ | nindent 4 }}
spec: {{- toYaml $spec | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "lizard-operator.gatewayLabels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
{{- end }}
