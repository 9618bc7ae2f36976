{{/*
How the objects of `policies` and `accounts` get through an install, an upgrade, a rollback and an uninstall. Each is
edited in place and never made again: a namespace would be without limits meanwhile, and an account that is in use
cannot come back once its deletion has begun.

Under `helm template` and Argo CD every lookup is empty. They are then ordinary objects, and there are no hooks.
*/}}

{{/* Not empty if the cluster has one of our kinds already. Takes (list $ KIND). */}}
{{- define "lizard-operator.isServed" -}}
{{ if (first .).Capabilities.APIVersions.Has (print "sandbox.lizard.build/v1alpha1/" (last .)) }}true{{ end }}
{{- end }}

{{/*
The annotations of a policy or an account. Takes (list $ KIND NAMESPACE NAME).

Helm refuses a release with an object whose kind the cluster does not have yet. So the revision that brings the CRD
makes the object in a hook, with the marks by which the next revision adopts it. A rollback to that revision runs the
hook again. Without a delete policy of its own, a hook would first delete the object.

Helm reads `resource-policy` in two ways. An uninstall spares `keep` in any spelling, while an upgrade or a rollback that
drops the object spares only the lower-case one. So `Keep` is for an object that every revision has in its manifest or
not at all. One that a hook may have made needs `keep`, since a rollback to that revision finds it in no manifest.
leftovers.yaml deletes those.
*/}}
{{- define "lizard-operator.lifecycle" -}}
{{- $root := first . -}}
{{- $policy := "Keep" -}}
{{- if include "lizard-operator.isServed" (slice . 0 2) -}}
  {{- $live := lookup "sandbox.lizard.build/v1alpha1" (index . 1) (index . 2) (index . 3) -}}
  {{- if and $live (ne (dig "metadata" "annotations" "helm.sh/resource-policy" "" $live) "Keep") -}}
    {{- $policy = "keep" -}}
  {{- end -}}
{{- else if lookup "v1" "Namespace" "" "kube-system" -}}
  {{- /* Without server-side apply, the upgrade that adopts the object would report success and not edit it. */ -}}
  {{- if hasPrefix "v3." $root.Capabilities.HelmVersion.Version -}}
    {{- fail "Helm 3 cannot bring the CRDs and `policies` or `accounts` in one step: use Helm 4, or first install with `--set-json 'policies=[],accounts=[]' --set rbac.accounts=true` and then upgrade without those flags" -}}
  {{- end -}}
  {{- $policy = "keep" -}}
helm.sh/hook: post-install,post-upgrade,pre-rollback
helm.sh/hook-delete-policy: never
meta.helm.sh/release-name: {{ quote $root.Release.Name }}
meta.helm.sh/release-namespace: {{ quote $root.Release.Namespace }}
{{ end -}}
helm.sh/resource-policy: {{ $policy }}
argocd.argoproj.io/sync-options: Delete=false
{{- end }}

{{/* The objects of a kind that this chart has made in this release and that are in the cluster, as JSON. Takes (list $ KIND). */}}
{{- define "lizard-operator.released" -}}
{{- $root := first . -}}
{{- $ours := list -}}
{{- if include "lizard-operator.isServed" . -}}
  {{- range (lookup "sandbox.lizard.build/v1alpha1" (last .) "" "").items -}}
    {{- $marks := .metadata.annotations | default dict -}}
    {{- $owner := list (get $marks "meta.helm.sh/release-name") (get $marks "meta.helm.sh/release-namespace") -}}
    {{- /* A copy that someone made with kubectl has the marks too, but Helm has never written it. */ -}}
    {{- $isHelms := false -}}
    {{- range .metadata.managedFields }}{{ $isHelms = or $isHelms (contains "helm" .manager) }}{{ end -}}
    {{- /* A parent chart, or this one under another alias, makes objects in the same release. */ -}}
    {{- $chart := get (.metadata.labels | default dict) "helm.sh/chart" -}}
    {{- $isThisCharts := regexMatch (printf "^%s-v?[0-9]+[.]" $root.Chart.Name) $chart -}}
    {{- if and $isHelms $isThisCharts (deepEqual $owner (list $root.Release.Name $root.Release.Namespace)) -}}
      {{- $ours = append $ours . -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{ toJson $ours }}
{{- end }}

{{/* Not empty if this object is an account that others use: only then has the operator put its finalizer on it. */}}
{{- define "lizard-operator.isInUse" -}}
{{ if and (eq .kind "LizardAccount") (has "sandbox.lizard.build/cleanup" (.metadata.finalizers | default list)) }}true{{ end }}
{{- end }}

{{/* The namespaces of `policies`. The operator starts nothing there while the policy has yet to arrive. */}}
{{- define "lizard-operator.governedNamespaces" -}}
{{- $namespaces := list -}}
{{- range .Values.policies }}{{ $namespaces = append $namespaces .namespace }}{{ end -}}
{{ $namespaces | uniq | sortAlpha | join "," }}
{{- end }}
