# What the gateway needs, and no more. The tests run it with these roles alone. Its callers' is in agent-rbac.yaml.
---
# Bind with a ClusterRoleBinding, or with a RoleBinding in each of --namespaces.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lizard-gateway
rules:
  - apiGroups: [sandbox.lizard.build]
    resources: [sandboxes, volumes]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [sandbox.lizard.build]
    resources: [exposedports, sandboxsnapshots]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [sandbox.lizard.build]
    resources: [sandboxsessions]
    verbs: [get, list, watch]
  - apiGroups: [sandbox.lizard.build]
    resources: [sandboxtemplates]
    verbs: [get]
  # For a namespace's defaults.
  - apiGroups: [sandbox.lizard.build]
    resources: [sandboxpolicies]
    verbs: [list]
  # For the `envs` of a create. This role reads no Secret, and changes none.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  # Nothing serves this subresource. It is how the policy at the end of this file knows the gateway.
  - apiGroups: [sandbox.lizard.build]
    resources: [sandboxes/env]
    verbs: [create]
---
# Bind with a ClusterRoleBinding. The gateway asks who each caller is, and what it may do.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lizard-gateway-reviews
rules:
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
# For LizardAccounts. Bind with a ClusterRoleBinding, even with --namespaces, unless the gateway has --accounts=false.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lizard-gateway-accounts
rules:
  - apiGroups: [sandbox.lizard.build]
    resources: [lizardaccounts]
    verbs: [list]
  # For the labels of a caller's.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
---
# For the keys of LizardAccounts. Bind with a RoleBinding in --operator-namespace, and nowhere else. The chart also
# narrows it to those Secrets, with resourceNames.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lizard-gateway-account-keys
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
---
# RBAC cannot limit what a new Secret is. One of the type for tokens would be filled with any ServiceAccount's.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: lizard-gateway-secrets
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [secrets]
        operations: [CREATE]
  # Whoever has sandboxes/env by name, and not through a wildcard. The chart names its ServiceAccount instead.
  matchConditions:
    - name: is-the-gateway
      expression: >-
        authorizer.group('sandbox.lizard.build').resource('sandboxes').subresource('env').namespace(request.namespace).check('create').allowed()
        && !authorizer.group('sandbox.lizard.build').resource('*').namespace(request.namespace).check('create').allowed()
  validations:
    - expression: object.type == 'Opaque'
      reason: Forbidden
      message: the gateway may create only Opaque Secrets
    - expression: >-
        size(object.metadata.?ownerReferences.orValue([])) == 1 && object.metadata.ownerReferences.all(owner,
          owner.apiVersion.startsWith('sandbox.lizard.build/') && owner.kind == 'Sandbox'
          && (object.metadata.name == owner.name + '-env' || object.metadata.name.startsWith(owner.name + '-env-')))
      reason: Forbidden
      message: the gateway may create only the Secret <sandbox>-env, with that Sandbox as its owner
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: lizard-gateway-secrets
spec:
  policyName: lizard-gateway-secrets
  validationActions: [Deny]
