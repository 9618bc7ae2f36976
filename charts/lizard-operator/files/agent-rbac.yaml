# For a workload that uses all of Lizard's SDK through the gateway. Bind it with a RoleBinding in the workload's namespace.
# Apply the whole file: without the policy below, the role destroys any Volume or snapshot of that namespace.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lizard-agent
rules:
  - apiGroups: [sandbox.lizard.build]
    resources: [sandboxes, exposedports, volumes, sandboxsnapshots]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [sandbox.lizard.build]
    resources: [sandboxtemplates]
    verbs: [get, list, watch]
  # Commands, files, the desktop and the terminal. Only the gateway serves this subresource.
  - apiGroups: [sandbox.lizard.build]
    resources: [sandboxes/exec]
    verbs: [create]
---
# RBAC cannot say "only what it made". The gateway has the same rule for what is deleted through it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: lizard-agent-own-data
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [sandbox.lizard.build]
        apiVersions: ["*"]
        resources: [volumes, sandboxsnapshots]
        operations: [CREATE, UPDATE, DELETE]
  # An agent is whoever has sandboxes/exec by name, and not through a wildcard, since only callers of the gateway need
  # that. So the operator, the gateway, the garbage collector and GitOps tools are never one.
  matchConditions:
    - name: is-an-agent
      expression: >-
        authorizer.group('sandbox.lizard.build').resource('sandboxes').subresource('exec').namespace(request.namespace).check('create').allowed()
        && !authorizer.group('sandbox.lizard.build').resource('*').namespace(request.namespace).check('create').allowed()
    - name: may-not-delete-everything
      expression: >-
        !authorizer.group('sandbox.lizard.build').resource(request.resource.resource).namespace(request.namespace).check('deletecollection').allowed()
  variables:
    - name: after
      expression: dyn(object)
    - name: before
      expression: dyn(oldObject)
    - name: maker
      expression: variables.after.metadata.?annotations[?'sandbox.lizard.build/created-by'].orValue('')
    - name: isOwn
      expression: >-
        variables.before.metadata.?annotations[?'sandbox.lizard.build/created-by'].orValue('') == request.userInfo.username
        && !variables.before.?status.?inherited.orValue(false)
  validations:
    - expression: request.operation != 'DELETE' || variables.isOwn
      reason: Forbidden
      message: >-
        an agent may delete only the data that its own ServiceAccount made: ask someone who has the ClusterRole lizard-edit
    # Owners, finalizers, labels that GitOps prunes by, deletionPolicy and abandon each decide the fate of the data.
    - expression: >-
        request.operation != 'UPDATE' || variables.isOwn || (
          ['labels', 'annotations', 'finalizers', 'ownerReferences'].all(field,
            variables.after.metadata[?field] == variables.before.metadata[?field])
          && [variables.after.spec, variables.before.spec].all(spec, spec.all(field,
            field == 'sizeGB' || variables.after.spec[?field] == variables.before.spec[?field])))
      reason: Forbidden
      message: >-
        of data that its own ServiceAccount did not make, an agent may change only sizeGB: ask someone who has the ClusterRole lizard-edit
    - expression: >-
        request.operation == 'DELETE' || (request.operation == 'UPDATE' && !variables.isOwn)
        || variables.maker == request.userInfo.username
      reason: Forbidden
      messageExpression: >-
        'an agent has to mark what it makes, so that it can delete it later: write the annotation sandbox.lizard.build/created-by: '
        + request.userInfo.username
    # The intent says what an object has at Lizard, so one that is made up could reach retained data.
    - expression: >-
        request.operation == 'DELETE'
        || variables.after.metadata.?annotations[?'sandbox.lizard.build/intent'].orValue('') == (request.operation == 'CREATE' ? ''
          : variables.before.metadata.?annotations[?'sandbox.lizard.build/intent'].orValue(''))
      reason: Forbidden
      message: >-
        the annotation sandbox.lizard.build/intent is the operator's: leave it out of a new object, and as it is in an edit
    - expression: >-
        request.operation == 'DELETE' || (request.operation == 'UPDATE' && !variables.isOwn)
        || !has(variables.after.spec.existingName) || variables.after.spec.?deletionPolicy.orValue('Retain') == 'Retain'
      reason: Forbidden
      message: >-
        an agent may not destroy a volume that was made elsewhere: with existingName, leave out deletionPolicy
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: lizard-agent-own-data
spec:
  policyName: lizard-agent-own-data
  validationActions: [Deny]
