{{- include "lizard-operator.completeValues" . }}
{{- /* Templates, since Helm never upgrades a crds/ folder. Kept, since deleting a CRD deletes every object of its kind. */}}
{{- if .Values.crds.install }}
{{- $kept := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false,Prune=false" }}
{{- $metadata := dict "annotations" $kept "labels" (include "lizard-operator.labels" . | fromYaml) | toYaml | nindent 2 }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- /* As text, so that each is exactly the generated one. */}}
{{ $.Files.Get $path | replace "\nmetadata:" (print "\nmetadata:" $metadata) }}
{{- end }}
{{- end }}
