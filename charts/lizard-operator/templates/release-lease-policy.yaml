{{- include "lizard-operator.completeValues" . }}
{{- $name := printf "%s.%s.release-lease" (include "lizard-operator.fullname" .) .Release.Namespace }}
# An operator refuses to start while another release holds this Lease in one of its namespaces. Tenants may write Leases,
# so this leaves that one to operators, which alone may write a Sandbox's status.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "lizard-operator.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [coordination.k8s.io]
        apiVersions: ["*"]
        resources: [leases]
        resourceNames: [lizard-operator-release]
        operations: [CREATE, UPDATE]
  validations:
    - expression: >-
        authorizer.group('sandbox.lizard.build').resource('sandboxes').subresource('status')
        .namespace(request.namespace).check('patch').allowed()
      message: "only lizard-operator writes the Lease lizard-operator-release: give yours another name"
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "lizard-operator.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
