{{- include "lizard-operator.completeValues" . }}
{{- /* The operator's rights to keep the gateway's certificate and publish its CA. The rules are those of files/rbac.yaml. */}}
{{- with $secret := include "lizard-operator.gatewayTLSSecret" . }}
{{- $rules := dict }}
{{- range $.Files.Get "files/rbac.yaml" | splitList "\n---\n" | rest }}
{{- $role := fromYaml . }}
{{- $_ := set $rules $role.metadata.name $role.rules }}
{{- end }}
{{- $name := include "lizard-operator.qualifiedName" $ }}
{{- $account := include "lizard-operator.fullname" $ }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}:gateway-ca
  labels: {{- include "lizard-operator.labels" $ | nindent 4 }}
rules: {{- get $rules "lizard-operator-gateway-ca" | toYaml | nindent 2 }}
{{- range $.Values.rbac.clusterWide | ternary list $.Values.namespaces | default (list "") }}
{{- include "lizard-operator.binding" (list $ $account "ClusterRole" (print $name ":gateway-ca") .) }}
{{- end }}
{{- $secretRules := get $rules "lizard-operator-gateway-secret" }}
{{- range $secretRules }}
{{- $_ := set . "resourceNames" (list $secret) }}
{{- end }}
{{- if not (include "lizard-operator.gatewayIssuedHosts" $) }}
{{- $secretRules = slice $secretRules 0 1 }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}:gateway-secret
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "lizard-operator.labels" $ | nindent 4 }}
rules: {{- toYaml $secretRules | nindent 2 }}
{{- include "lizard-operator.binding" (list $ $account "Role" (print $name ":gateway-secret") $.Release.Namespace) }}
{{- end }}
