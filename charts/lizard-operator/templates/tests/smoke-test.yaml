{{- include "lizard-operator.completeValues" . }}
{{- /* The pod stays afterwards, for its log. Its ServiceAccount has rights only while the test runs. */}}
{{- if include "lizard-operator.hasOwnAccount" . }}
{{- $name := print (include "lizard-operator.fullname" .) "-test" }}
{{- $role := print (include "lizard-operator.qualifiedName" .) ":test" }}
{{- $labels := include "lizard-operator.labelsOf" (list . "lizard-smoke-test") }}
{{- $watched := first .Values.namespaces | default .Release.Namespace }}
{{- if and .Values.requirePolicy .Values.policies }}
{{- $watched = (first .Values.policies).namespace }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels: {{- $labels | nindent 4 }}
rules:
  - apiGroups: [sandbox.lizard.build]
    resources: [sandboxes]
    verbs: [create, get, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- /* `helm test --logs` takes every hook for a pod, and fails unless there is one of that name. */}}
  name: {{ $name }}
  namespace: {{ quote $watched }}
  labels: {{- $labels | nindent 4 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $role }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
  annotations:
    helm.sh/hook: test
spec:
  {{- include "lizard-operator.pod" . | nindent 2 }}
  serviceAccountName: {{ $name }}
  restartPolicy: Never
  containers:
    - name: smoke-test
      {{- include "lizard-operator.container" . | nindent 6 }}
      args: [smoke-test, --namespace={{ $watched }}]
{{- end }}
