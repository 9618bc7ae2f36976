{{/*
Every template calls this first, and may then count on each value of values.yaml being there. Helm deletes a default that
is set to null, passes other nulls on, and under --reuse-values lacks the defaults that are newer than the release.
*/}}
{{- define "lizard-operator.completeValues" -}}
{{- if not .areValuesComplete -}}
  {{- $_ := set . "areValuesComplete" true -}}
  {{- range $key, $value := .Values }}{{ if ne $key "global" }}{{ include "lizard-operator.dropNulls" $value }}{{ end }}{{ end -}}
  {{- range concat (.Values.accounts | default list) (.Values.policies | default list) }}{{ include "lizard-operator.dropEmptyText" . }}{{ end -}}
  {{- include "lizard-operator.fillIn" (list .Values (.Files.Get "files/values.yaml" | fromYaml)) -}}
  {{- if not .Values.gateway.tls.issuerRef.name }}{{ $_ := set .Values.gateway.tls "issuerRef" dict }}{{ end -}}
{{- end -}}
{{- end }}

{{- define "lizard-operator.dropNulls" -}}
{{- if kindIs "map" . -}}
  {{- range $key, $value := . -}}
    {{- if kindIs "invalid" $value }}{{ $_ := unset $ $key }}{{ else }}{{ include "lizard-operator.dropNulls" $value }}{{ end -}}
  {{- end -}}
{{- else if kindIs "slice" . -}}
  {{- range . }}{{ include "lizard-operator.dropNulls" . }}{{ end -}}
{{- end -}}
{{- end }}

{{/* Our CRDs refuse an empty field. In a selector, though, the empty text is a label's value. */}}
{{- define "lizard-operator.dropEmptyText" -}}
{{- range $key, $value := omit . "namespaceSelector" -}}
  {{- if kindIs "map" $value }}{{ include "lizard-operator.dropEmptyText" $value }}{{ else if deepEqual $value "" }}{{ $_ := unset $ $key }}{{ end -}}
{{- end -}}
{{- end }}

{{/* Takes (list VALUES DEFAULTS). Where a value goes to Kubernetes as it is, null is the usual way to be rid of its default. */}}
{{- define "lizard-operator.fillIn" -}}
{{- $values := first . -}}
{{- range $key, $default := last . -}}
  {{- $value := index $values $key -}}
  {{- if has $key (list "resources" "podSecurityContext" "securityContext" "labels") -}}
    {{- $_ := set $values $key ($value | default dict) -}}
  {{- else if kindIs "invalid" $value -}}
    {{- $_ := ternary nil $default (eq $key "replicas") | set $values $key -}}
  {{- else if kindIs "map" $default -}}
    {{- include "lizard-operator.fillIn" (list $value $default) -}}
  {{- else if has $value (list "" list) -}}
    {{- $_ := set $values $key $default -}}
  {{- end -}}
{{- end -}}
{{- end }}
