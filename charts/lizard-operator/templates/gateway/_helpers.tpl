{{- define "lizard-operator.gatewayName" -}}
{{ include "lizard-operator.fullname" . }}-gateway
{{- end }}

{{- define "lizard-operator.gatewayService" -}}
{{ include "lizard-operator.serviceName" (list . "gateway") }}
{{- end }}

{{- define "lizard-operator.gatewaySelectorLabels" -}}
{{ include "lizard-operator.selectorLabelsOf" (list . "lizard-gateway") }}
{{- end }}

{{- define "lizard-operator.gatewayLabels" -}}
{{ include "lizard-operator.labelsOf" (list . "lizard-gateway") }}
{{- end }}

{{/*
The Secret with the gateway's certificate. Empty if there is no gateway, or it serves plain HTTP. cert-manager's and the
operator's have different names, so that neither finds the other's when the values change.
*/}}
{{- define "lizard-operator.gatewayTLSSecret" -}}
{{- $gateway := .Values.gateway -}}
{{- if and $gateway.enabled (not $gateway.plainHTTP) -}}
{{- $suffix := $gateway.tls.issuerRef | empty | ternary "-certificate" "-tls" -}}
{{ $gateway.tls.existingSecret | default (print (include "lizard-operator.gatewayName" .) $suffix) }}
{{- end -}}
{{- end }}

{{/* Whom the operator issues that certificate for. Empty if it comes from elsewhere. Loopback is for port-forward. */}}
{{- define "lizard-operator.gatewayIssuedHosts" -}}
{{- $gateway := .Values.gateway -}}
{{- if and (include "lizard-operator.gatewayTLSSecret" .) (not $gateway.tls.existingSecret) (not $gateway.tls.issuerRef) -}}
{{- $host := include "lizard-operator.gatewayHost" . -}}
{{- $names := list $host (print $host ".cluster.local") (trimSuffix ".svc" $host) (include "lizard-operator.gatewayService" .) -}}
{{ concat $names (list $gateway.clusterIP "localhost" "127.0.0.1" "::1") | compact | join "," }}
{{- end -}}
{{- end }}

{{- define "lizard-operator.gatewayScheme" -}}
{{ include "lizard-operator.gatewayTLSSecret" . | empty | ternary "http" "https" }}
{{- end }}

{{- define "lizard-operator.gatewayHost" -}}
{{ include "lizard-operator.gatewayService" . }}.{{ .Release.Namespace }}.svc
{{- end }}
