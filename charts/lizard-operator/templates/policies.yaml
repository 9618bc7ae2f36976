{{- include "lizard-operator.completeValues" . }}
{{- $seen := list }}
{{- range .Values.policies }}
{{- if has (list .namespace .name) $seen }}
  {{- fail (printf "two policies are named %s in the namespace %s: rename or merge them" .name .namespace) }}
{{- end }}
{{- $seen = append $seen (list .namespace .name) }}
{{- if and $.Values.namespaces (not (has .namespace $.Values.namespaces)) }}
  {{- fail (printf "the policy %s is for the namespace %s, which is not watched: add that to namespaces" .name .namespace) }}
{{- end }}
---
apiVersion: sandbox.lizard.build/v1alpha1
kind: SandboxPolicy
metadata:
  name: {{ quote .name }}
  namespace: {{ quote .namespace }}
  labels: {{- include "lizard-operator.labels" $ | nindent 4 }}
  annotations: {{- include "lizard-operator.lifecycle" (list $ "SandboxPolicy" .namespace .name) | nindent 4 }}
spec: {{- omit . "name" "namespace" | toYaml | nindent 2 }}
{{- end }}
