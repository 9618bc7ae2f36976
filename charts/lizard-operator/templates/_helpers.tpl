{{/* What every pod of the chart has in its spec. */}}
{{- define "lizard-operator.pod" -}}
enableServiceLinks: false
securityContext: {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- $pullSecrets := .Values.image.pullSecrets }}
{{- $shared := (.Values.global).imagePullSecrets | default list }}
{{- range kindIs "slice" $shared | ternary $shared (list $shared) | compact }}
{{- $pullSecrets = kindIs "string" . | ternary (dict "name" .) . | append $pullSecrets }}
{{- end }}
{{- with uniq $pullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .Values.nodeSelector }}
nodeSelector: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .Values.tolerations }}
tolerations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .Values.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- end }}

{{/* A parent chart's registry is for a repository that names none, as the default's localhost does not. */}}
{{- define "lizard-operator.image" -}}
{{- $repository := .Values.image.repository -}}
{{- if and (.Values.global).imageRegistry (not (regexMatch "^[^/]*[.:][^/]*/" $repository)) -}}
{{- $repository = printf "%s/%s" (trimSuffix "/" .Values.global.imageRegistry) (trimPrefix "localhost/" $repository) -}}
{{- end -}}
{{- $tagged := printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) -}}
{{ list $tagged .Values.image.digest | compact | join "@" }}
{{- end }}

{{/* What every container of the chart has. */}}
{{- define "lizard-operator.container" -}}
image: {{ include "lizard-operator.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext: {{- toYaml .Values.securityContext | nindent 2 }}
resources: {{- toYaml .Values.resources | nindent 2 }}
{{- end }}

{{- define "lizard-operator.emulatorName" -}}
{{ include "lizard-operator.fullname" . }}-emulator
{{- end }}

{{- define "lizard-operator.emulatorHost" -}}
{{ include "lizard-operator.serviceName" (list . "emulator") }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "lizard-operator.apiURL" -}}
{{- if .Values.emulator.enabled -}}
http://{{ include "lizard-operator.emulatorHost" . }}:4590
{{- else -}}
{{ .Values.lizard.apiURL }}
{{- end -}}
{{- end }}

{{- define "lizard-operator.secretName" -}}
{{ .Values.lizard.existingSecret | default (include "lizard-operator.emulatorName" .) }}
{{- end }}

{{/* The emulator never has a real project's id: objects of that project would be deleted there, and bill on. */}}
{{- define "lizard-operator.projectID" -}}
{{ .Values.emulator.enabled | ternary "emulator" .Values.lizard.projectID }}
{{- end }}

{{/* Not empty if the operator has an account of its own. */}}
{{- define "lizard-operator.hasOwnAccount" -}}
{{ if or .Values.emulator.enabled .Values.lizard.existingSecret .Values.lizard.projectID }}true{{ end }}
{{- end }}

{{/* Not empty if it gets the cluster-wide rights that LizardAccounts need, if only to clean up in a deleted one. */}}
{{- define "lizard-operator.servesAccounts" -}}
{{- if or .Values.accounts .Values.rbac.accounts (not .Values.namespaces) -}}
true
{{- else -}}
{{- range include "lizard-operator.released" (list . "LizardAccount") | fromJsonArray }}{{ include "lizard-operator.isInUse" . }}{{ end -}}
{{- end -}}
{{- end }}

{{/* The seconds in a duration such as 1h30m. */}}
{{- define "lizard-operator.seconds" -}}
{{- $seconds := 0 -}}
{{- range regexFindAll "[0-9]+[dhms]" . -1 -}}
{{- $unit := get (dict "d" 86400 "h" 3600 "m" 60 "s" 1) (trunc -1 .) -}}
{{- $seconds = regexFind "[0-9]+" . | atoi | mul $unit | add $seconds -}}
{{- end -}}
{{ $seconds }}
{{- end }}

{{/* Takes (list $ SERVICE_ACCOUNT ROLE_KIND ROLE NAMESPACE). Without a namespace it binds in the whole cluster. */}}
{{- define "lizard-operator.binding" }}
{{- $root := first . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if last . }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ index . 3 }}
  {{- with last . }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "lizard-operator.labels" $root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ index . 2 }}
  name: {{ index . 3 }}
subjects:
  - kind: ServiceAccount
    name: {{ index . 1 | quote }}
    namespace: {{ quote $root.Release.Namespace }}
{{- end }}
