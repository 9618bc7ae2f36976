{{/*
What the release's objects are named after, short enough for the longest suffix that a template adds. Under an alias,
.Chart.Name is the alias, which may have capitals and underscores. It is respelt only where it would not do as it is.
*/}}
{{- define "lizard-operator.fullname" -}}
{{- $name := .Values.fullnameOverride | default (include "lizard-operator.joinNames" (list .Release.Name .Chart.Name)) -}}
{{- if regexMatch "^[-a-z0-9]+$" $name -}}
{{ $name }}
{{- else -}}
{{ include "lizard-operator.joinNames" (list .Release.Name (kebabcase .Chart.Name | lower | replace "_" "-")) }}
{{- end -}}
{{- end }}

{{/* Takes (list RELEASE CHART). */}}
{{- define "lizard-operator.joinNames" -}}
{{ contains (last .) (first .) | ternary (first .) (join "-" .) | replace "." "-" | trunc 52 | trimAll "-" }}
{{- end }}

{{/* For what lives outside the release's namespace, where another release may have the same name. */}}
{{- define "lizard-operator.qualifiedName" -}}
{{ include "lizard-operator.fullname" . }}:{{ .Release.Namespace }}
{{- end }}

{{/*
A Service's name has to start with a letter, unless the cluster has relaxed that rule. There, one that exists keeps its
name, since pods are set up to call it. Takes (list $ SUFFIX).
*/}}
{{- define "lizard-operator.serviceName" -}}
{{- $root := first . -}}
{{- $name := printf "%s-%s" (include "lizard-operator.fullname" $root) (last .) -}}
{{ if and (regexMatch "^[0-9]" $name) (not (lookup "v1" "Service" $root.Release.Namespace $name)) }}r-{{ end }}{{ $name }}
{{- end }}

{{/* A Deployment's selector, which can never change. Each workload has a name of its own. Takes (list $ NAME). */}}
{{- define "lizard-operator.deploymentSelectorOf" -}}
app.kubernetes.io/name: {{ last . }}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- end }}

{{/* Every other selector. One release may hold this chart under several aliases. Takes (list $ NAME). */}}
{{- define "lizard-operator.selectorLabelsOf" -}}
{{ include "lizard-operator.deploymentSelectorOf" . }}
{{- if ne (first .).Chart.Name "lizard-operator" }}
sandbox.lizard.build/chart-alias: {{ include "lizard-operator.labelValue" (first .).Chart.Name | quote }}
{{- end }}
{{- end }}

{{- define "lizard-operator.labelValue" -}}
{{ replace "+" "_" . | trunc 63 | trimAll "-_." }}
{{- end }}

{{- define "lizard-operator.labelsOf" -}}
{{- $root := first . -}}
{{- $labels := include "lizard-operator.selectorLabelsOf" . | fromYaml -}}
{{- $_ := set $labels "app.kubernetes.io/version" $root.Chart.AppVersion -}}
{{- $_ := set $labels "app.kubernetes.io/managed-by" $root.Release.Service -}}
{{- $_ := set $labels "helm.sh/chart" (printf "%s-%s" $root.Chart.Name $root.Chart.Version | include "lizard-operator.labelValue") -}}
{{- merge $labels $root.Values.commonLabels | toYaml -}}
{{- end }}

{{- define "lizard-operator.selectorLabels" -}}
{{ include "lizard-operator.selectorLabelsOf" (list . "lizard-operator") }}
{{- end }}

{{- define "lizard-operator.labels" -}}
{{ include "lizard-operator.labelsOf" (list . "lizard-operator") }}
{{- end }}
