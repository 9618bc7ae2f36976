{{- include "lizard-operator.completeValues" . }}
{{- /*
Deleting a namespace deletes its RoleBindings at once, and the operator needs its own until it has cleaned up there. So
while the namespace is terminating and an object in it has our finalizer, that binding cannot be deleted. Kubernetes keeps
trying, and finishes once the last such object has gone. A policy takes one kind of parameter, hence one for each kind.

A finalizer on the binding would also hold it when the release is uninstalled or the namespace is taken out of
`namespaces`, with nobody left to remove that finalizer.
*/}}
{{- if and .Values.namespaces (not .Values.rbac.clusterWide) }}
{{- range $kind := list "Sandbox" "Volume" "ExposedPort" "SandboxSnapshot" "SandboxBatch" }}
{{- $name := printf "%s.%s.cleanup-%s" (include "lizard-operator.fullname" $) $.Release.Namespace (lower $kind) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "lizard-operator.labels" $ | nindent 4 }}
spec:
  # Without the CRD there is nothing to clean up.
  failurePolicy: Ignore
  paramKind: {apiVersion: sandbox.lizard.build/v1alpha1, kind: {{ $kind }}}
  matchConstraints:
    resourceRules:
      - apiGroups: [rbac.authorization.k8s.io]
        apiVersions: ["*"]
        resources: [rolebindings]
        operations: [DELETE]
  matchConditions:
    - name: the-operators-binding
      expression: oldObject.metadata.name == '{{ include "lizard-operator.qualifiedName" $ }}'
  validations:
    - expression: >-
        !has(namespaceObject.metadata.deletionTimestamp) || !has(params.metadata.finalizers)
        || !('sandbox.lizard.build/cleanup' in params.metadata.finalizers)
      messageExpression: >-
        'lizard-operator needs this binding until it has cleaned up after {{ $kind }} ' + params.metadata.name
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "lizard-operator.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
  # Every object of the kind in the binding's namespace.
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  matchResources:
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson $.Values.namespaces }}}
{{- end }}
{{- if .Values.gateway.enabled }}
{{- $role := print (include "lizard-operator.qualifiedName" .) ":gateway-namespaces" }}
---
# So that the gateway, like the operator, can tell a deleted namespace from missing rights, and still start.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels: {{- include "lizard-operator.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: {{ toJson .Values.namespaces }}
    verbs: [get]
{{- include "lizard-operator.binding" (list . (include "lizard-operator.gatewayName" .) "ClusterRole" $role "") }}
{{- end }}
{{- end }}
