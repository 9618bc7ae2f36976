{{- include "lizard-operator.completeValues" . }}
{{- /* Renders nothing. Refuses, with the remedy, what the values schema cannot explain. */}}
{{- $lizard := .Values.lizard }}
{{- $create := printf "kubectl -n %s create secret generic %s --from-file=%s=FILE_WITH_THE_KEY" .Release.Namespace ($lizard.existingSecret | default "lizard") $lizard.secretKey }}

{{- if deepEqual .Values.enabled false }}
  {{- fail (printf "enabled=false has no effect by itself: in the parent's Chart.yaml, give this dependency `condition: %s.enabled`" .Chart.Name) }}
{{- end }}

{{- if .Values.emulator.enabled }}
  {{- if $lizard.apiURL }}
    {{- fail "emulator.enabled and lizard.apiURL are both set: unset one" }}
  {{- else if $lizard.projectID }}
    {{- fail "emulator.enabled and lizard.projectID are both set: unset one. If this release has objects in that project, delete them before you turn to the emulator, or they stall and keep billing" }}
  {{- end }}
{{- else if and (not (include "lizard-operator.hasOwnAccount" .)) (or .Values.accounts .Values.rbac.accounts) }}
  {{- if $lizard.apiURL }}
    {{- fail "lizard.apiURL is for the operator's own account, and there is none: write apiURL in each of accounts" }}
  {{- end }}
{{- else if not $lizard.existingSecret }}
  {{- fail (printf "no Lizard API key: run `%s` and set lizard.existingSecret=lizard, or list accounts, or set emulator.enabled=true to try it with no account" $create) }}
{{- else if not $lizard.projectID }}
  {{- fail (printf "no Lizard project: export LIZARD_API_KEY, and set lizard.projectID to one of the ids that `docker run --rm -e LIZARD_API_KEY %s check` lists" (include "lizard-operator.image" .)) }}
{{- end }}

{{- $most := .Values.maxLifetime | default "unlimited" }}
{{- /* A template cannot ask the operator for its --default-lifetime, so a test keeps the two the same. */}}
{{- $usual := .Values.defaults.lifetime | default "1h" }}
{{- if ne $most "unlimited" }}
  {{- if or (eq $usual "unlimited") (gt (include "lizard-operator.seconds" $usual | atoi) (include "lizard-operator.seconds" $most | atoi)) }}
    {{- fail (printf "defaults.lifetime (%s) is over maxLifetime (%s): set defaults.lifetime=%s or shorter" $usual $most $most) }}
  {{- end }}
{{- end }}

{{- if and .Values.gateway.tls.existingSecret .Values.gateway.tls.issuerRef }}
  {{- fail "gateway.tls.existingSecret and gateway.tls.issuerRef are both set: unset one" }}
{{- end }}

{{- if and .Values.gateway.plainHTTP (or .Values.gateway.tls.existingSecret .Values.gateway.tls.issuerRef) }}
  {{- fail "gateway.plainHTTP and gateway.tls are both set: unset one" }}
{{- end }}

{{- if and .Values.gateway.proxyGroups (not .Values.gateway.publishAddress) }}
  {{- fail "gateway.proxyGroups cannot find the gateway with gateway.publishAddress=false: unset one" }}
{{- end }}

{{- $router := .Values.router }}
{{- if and (or $router.ingress.enabled $router.httpRoute.enabled) (not $router.enabled) }}
  {{- fail "router.ingress and router.httpRoute lead to the router, which is off: set router.enabled=true, or disable them" }}
{{- else if and $router.enabled (not .Values.gateway.enabled) }}
  {{- fail "the router runs in the gateway's pods: set gateway.enabled=true" }}
{{- else if and $router.enabled (not $router.domain) }}
  {{- fail "the router has no domain: set router.domain to one such as sandboxes.example.com, and point *.sandboxes.example.com at your ingress" }}
{{- else if and $router.httpRoute.enabled (not $router.httpRoute.parentRefs) }}
  {{- fail "the HTTPRoute has no Gateway: set router.httpRoute.parentRefs, as in [{name: public, namespace: gateways}]" }}
{{- end }}

{{- if hasPrefix "liz_" $lizard.existingSecret }}
  {{- fail "lizard.existingSecret holds a key: put the key in a Secret, and set this to the Secret's name" }}
{{- end }}

{{- /* Under `helm template` and Argo CD every lookup is empty, that of kube-system too. */}}
{{- if and $lizard.existingSecret $lizard.verifySecret (lookup "v1" "Namespace" "" "kube-system") }}
  {{- $secret := lookup "v1" "Secret" .Release.Namespace $lizard.existingSecret }}
  {{- if not $secret }}
    {{- fail (printf "there is no Secret %s in namespace %s: run `%s`, or set lizard.verifySecret=false if it comes later" $lizard.existingSecret .Release.Namespace $create) }}
  {{- else if not (get ($secret.data | default dict) $lizard.secretKey) }}
    {{- fail (printf "the Secret %s has nothing under %q: put the API key there, or set lizard.secretKey to one of %v" $lizard.existingSecret $lizard.secretKey (keys ($secret.data | default dict) | sortAlpha)) }}
  {{- end }}
{{- end }}
