# Made by ./dev generate from crds/src.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: lizard-sandbox-spec
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: oldObject == null || object.spec != oldObject.spec
    name: spec-is-new
  matchConstraints:
    resourceRules:
    - apiGroups:
      - sandbox.lizard.build
      apiVersions:
      - "*"
      operations:
      - CREATE
      - UPDATE
      resources:
      - sandboxes
  validations:
  - expression: "oldObject == null || !(has(oldObject.status.startTime)) || (has(object.spec.updatePolicy) && object.spec.updatePolicy != 'Reject') || ((has(object.spec.template) ? has(oldObject.spec.template) && object.spec.template == oldObject.spec.template : !has(oldObject.spec.template)) || !has(oldObject.spec.template) && has(object.spec.template) && has(oldObject.status.template) && object.spec.template == oldObject.status.template) && ((has(object.spec.size) ? has(oldObject.spec.size) && object.spec.size == oldObject.spec.size : !has(oldObject.spec.size)) || !has(oldObject.spec.size) && has(object.spec.size) && has(oldObject.status.size) && object.spec.size == oldObject.status.size) && ((has(object.spec.region) ? has(oldObject.spec.region) && object.spec.region == oldObject.spec.region : !has(oldObject.spec.region)) || !has(oldObject.spec.region) && has(object.spec.region) && has(oldObject.status.region) && object.spec.region == oldObject.status.region) && (has(object.spec.env) ? has(oldObject.spec.env) && object.spec.env == oldObject.spec.env : !has(oldObject.spec.env)) && (has(object.spec.envFrom) ? has(oldObject.spec.envFrom) && object.spec.envFrom == oldObject.spec.envFrom : !has(oldObject.spec.envFrom)) && (has(object.spec.projectEnvironment) ? has(oldObject.spec.projectEnvironment) && object.spec.projectEnvironment == oldObject.spec.projectEnvironment : !has(oldObject.spec.projectEnvironment)) && (has(object.spec.tags) ? has(oldObject.spec.tags) && object.spec.tags == oldObject.spec.tags : !has(oldObject.spec.tags)) && (has(object.spec.volumeRef) ? has(oldObject.spec.volumeRef) && object.spec.volumeRef == oldObject.spec.volumeRef : !has(oldObject.spec.volumeRef)) && (has(object.spec.network) ? has(oldObject.spec.network) && object.spec.network == oldObject.spec.network : !has(oldObject.spec.network)) && (has(object.spec.source) ? has(oldObject.spec.source) && object.spec.source == oldObject.spec.source : !has(oldObject.spec.source)) && (has(object.spec.files) ? has(oldObject.spec.files) && object.spec.files == oldObject.spec.files : !has(oldObject.spec.files)) && (has(object.spec.setup) ? has(oldObject.spec.setup) && object.spec.setup == oldObject.spec.setup : !has(oldObject.spec.setup)) && (has(object.spec.command) ? has(oldObject.spec.command) && object.spec.command == oldObject.spec.command : !has(oldObject.spec.command)) && (has(object.spec.workingDir) ? has(oldObject.spec.workingDir) && object.spec.workingDir == oldObject.spec.workingDir : !has(oldObject.spec.workingDir)) && (has(object.spec.readinessProbe) ? has(oldObject.spec.readinessProbe) && object.spec.readinessProbe == oldObject.spec.readinessProbe : !has(oldObject.spec.readinessProbe)) && (has(object.spec.desktop) ? has(oldObject.spec.desktop) && object.spec.desktop == oldObject.spec.desktop : !has(oldObject.spec.desktop)) && (has(object.spec.outputs) ? has(oldObject.spec.outputs) && object.spec.outputs == oldObject.spec.outputs : !has(oldObject.spec.outputs)) && (has(object.spec.outputStore) ? has(oldObject.spec.outputStore) && object.spec.outputStore == oldObject.spec.outputStore : !has(oldObject.spec.outputStore))"
    messageExpression: "(((has(object.spec.template) ? has(oldObject.spec.template) && object.spec.template == oldObject.spec.template : !has(oldObject.spec.template)) || !has(oldObject.spec.template) && has(object.spec.template) && has(oldObject.status.template) && object.spec.template == oldObject.status.template) ? '' : 'spec.template is fixed once the sandbox has started. ') + (((has(object.spec.size) ? has(oldObject.spec.size) && object.spec.size == oldObject.spec.size : !has(oldObject.spec.size)) || !has(oldObject.spec.size) && has(object.spec.size) && has(oldObject.status.size) && object.spec.size == oldObject.status.size) ? '' : 'spec.size is fixed once the sandbox has started. ') + (((has(object.spec.region) ? has(oldObject.spec.region) && object.spec.region == oldObject.spec.region : !has(oldObject.spec.region)) || !has(oldObject.spec.region) && has(object.spec.region) && has(oldObject.status.region) && object.spec.region == oldObject.status.region) ? '' : 'spec.region is fixed once the sandbox has started. ') + ((has(object.spec.env) ? has(oldObject.spec.env) && object.spec.env == oldObject.spec.env : !has(oldObject.spec.env)) ? '' : 'spec.env is fixed once the sandbox has started. ') + ((has(object.spec.envFrom) ? has(oldObject.spec.envFrom) && object.spec.envFrom == oldObject.spec.envFrom : !has(oldObject.spec.envFrom)) ? '' : 'spec.envFrom is fixed once the sandbox has started. ') + ((has(object.spec.projectEnvironment) ? has(oldObject.spec.projectEnvironment) && object.spec.projectEnvironment == oldObject.spec.projectEnvironment : !has(oldObject.spec.projectEnvironment)) ? '' : 'spec.projectEnvironment is fixed once the sandbox has started. ') + ((has(object.spec.tags) ? has(oldObject.spec.tags) && object.spec.tags == oldObject.spec.tags : !has(oldObject.spec.tags)) ? '' : 'spec.tags is fixed once the sandbox has started. ') + ((has(object.spec.volumeRef) ? has(oldObject.spec.volumeRef) && object.spec.volumeRef == oldObject.spec.volumeRef : !has(oldObject.spec.volumeRef)) ? '' : 'spec.volumeRef is fixed once the sandbox has started. ') + ((has(object.spec.network) ? has(oldObject.spec.network) && object.spec.network == oldObject.spec.network : !has(oldObject.spec.network)) ? '' : 'spec.network is fixed once the sandbox has started. ') + ((has(object.spec.source) ? has(oldObject.spec.source) && object.spec.source == oldObject.spec.source : !has(oldObject.spec.source)) ? '' : 'spec.source is fixed once the sandbox has started. ') + ((has(object.spec.files) ? has(oldObject.spec.files) && object.spec.files == oldObject.spec.files : !has(oldObject.spec.files)) ? '' : 'spec.files is fixed once the sandbox has started. ') + ((has(object.spec.setup) ? has(oldObject.spec.setup) && object.spec.setup == oldObject.spec.setup : !has(oldObject.spec.setup)) ? '' : 'spec.setup is fixed once the sandbox has started. ') + ((has(object.spec.command) ? has(oldObject.spec.command) && object.spec.command == oldObject.spec.command : !has(oldObject.spec.command)) ? '' : 'spec.command is fixed once the sandbox has started. ') + ((has(object.spec.workingDir) ? has(oldObject.spec.workingDir) && object.spec.workingDir == oldObject.spec.workingDir : !has(oldObject.spec.workingDir)) ? '' : 'spec.workingDir is fixed once the sandbox has started. ') + ((has(object.spec.readinessProbe) ? has(oldObject.spec.readinessProbe) && object.spec.readinessProbe == oldObject.spec.readinessProbe : !has(oldObject.spec.readinessProbe)) ? '' : 'spec.readinessProbe is fixed once the sandbox has started. ') + ((has(object.spec.desktop) ? has(oldObject.spec.desktop) && object.spec.desktop == oldObject.spec.desktop : !has(oldObject.spec.desktop)) ? '' : 'spec.desktop is fixed once the sandbox has started. ') + ((has(object.spec.outputs) ? has(oldObject.spec.outputs) && object.spec.outputs == oldObject.spec.outputs : !has(oldObject.spec.outputs)) ? '' : 'spec.outputs is fixed once the sandbox has started. ') + ((has(object.spec.outputStore) ? has(oldObject.spec.outputStore) && object.spec.outputStore == oldObject.spec.outputStore : !has(oldObject.spec.outputStore)) ? '' : 'spec.outputStore is fixed once the sandbox has started. ') + 'To change it, set updatePolicy: Recreate or Rolling, which replace the sandbox and its disk'"
  - expression: "!has(object.spec.outputs) || size(object.spec.outputs) == 0 || (has(object.spec.command) && size(object.spec.command) > 0 && !has(object.spec.readinessProbe) && (!has(object.spec.restartPolicy) || object.spec.restartPolicy != 'Always'))"
    message: "spec.outputs: only a job has results to save: write a command, with no readinessProbe and no restartPolicy: Always"
  - expression: "!has(object.spec.outputStore) || has(object.spec.command) && size(object.spec.command) > 0 && !has(object.spec.readinessProbe) && (!has(object.spec.restartPolicy) || object.spec.restartPolicy != 'Always')"
    message: "spec.outputStore: only a job has results to save: write a command, with no readinessProbe and no restartPolicy: Always"
  - expression: "!has(object.spec.template) || !has(object.spec.source)"
    message: "spec.template: a source decides the template: remove template"
  - expression: "!has(object.spec.size) || !has(object.spec.source)"
    message: "spec.size: a source decides the size: remove size"
  - expression: "!has(object.spec.source) || !has(object.spec.source.memory) || !object.spec.source.memory || !(has(object.spec.region) || has(object.spec.network) || has(object.spec.projectEnvironment) || has(object.spec.volumeRef) || has(object.spec.env) && size(object.spec.env) > 0 || has(object.spec.envFrom) && size(object.spec.envFrom) > 0 || has(object.spec.tags) && size(object.spec.tags) > 0)"
    message: "spec.source: a fork has the variables, network and region of its source, and takes no tags and no volume: remove env, envFrom, projectEnvironment, network, region, tags and volumeRef, or remove memory to copy only the disk"
  - expression: "!has(object.spec.desktop) || !has(object.spec.network) || object.spec.network.egress == 'Open'"
    message: "spec.desktop: Lizard gives no desktop to a sandbox with network limits: write egress: Open"
  - expression: "!has(object.spec.workingDir) || has(object.spec.setup) || has(object.spec.command)"
    message: "spec.workingDir: workingDir applies only to setup and command: remove workingDir"
  - expression: "!has(object.spec.updatePolicy) || object.spec.updatePolicy != 'Rolling' || !has(object.spec.source) || !has(object.spec.source.memory) || !object.spec.source.memory"
    message: "spec.updatePolicy: a fork lives only briefly until it is bound, so it cannot start beside another: write Recreate"
  - expression: "!has(object.spec.volumeRef) || !has(object.spec.updatePolicy) || object.spec.updatePolicy != 'Rolling'"
    message: "spec.volumeRef: Rolling runs two sandboxes at once, and only one can have a Volume: write updatePolicy: Recreate"
  - expression: "!has(object.spec.idleTimeout) || !has(object.spec.onExpiry) || object.spec.onExpiry != 'Delete' || object.spec.idleTimeout == 'unlimited'"
    message: "spec.idleTimeout: with an idle timeout, a lifetime ends in sleep: remove onExpiry, and write keepPausedFor to have it deleted"
  - expression: "!has(object.spec.source) || !has(object.spec.source.sandboxRef) || object.spec.source.sandboxRef.name != object.metadata.name"
    message: "spec.source: a Sandbox cannot be a copy of itself: name another"
  - expression: "oldObject == null || (has(object.spec.accountRef) ? has(oldObject.spec.accountRef) && object.spec.accountRef == oldObject.spec.accountRef : !has(oldObject.spec.accountRef)) || !(true)"
    message: "spec.accountRef: accountRef never changes: delete this object and apply it anew"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: lizard-sandbox-spec
spec:
  policyName: lizard-sandbox-spec
  validationActions:
  - Deny
