# Made by ./dev generate from crds/src.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: volumes.sandbox.lizard.build
spec:
  group: sandbox.lizard.build
  names:
    categories:
    - lizard
    kind: Volume
    plural: volumes
    shortNames:
    - lvol
    singular: volume
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.sizeGB
      name: Size-GB
      type: integer
    - jsonPath: .status.attachedTo
      name: Attached-To
      type: string
    - jsonPath: .status.volumeID
      name: ID
      priority: 1
      type: string
    - jsonPath: .status.account
      name: Account
      priority: 1
      type: string
    - jsonPath: .status.region
      name: Region
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.status=="False")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.status=="False")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "A disk at Lizard that outlives sandboxes. One Sandbox at a time mounts it at /workspace, through its volumeRef. It has no deadline: it bills until it is deleted."
        properties:
          spec:
            default: {}
            description: What to keep. Every field is optional.
            properties:
              accountRef:
                description: "The LizardAccount that pays for it, which has to select this namespace. It never changes. Default: a SandboxPolicy's, or else the operator's own account."
                properties:
                  name:
                    description: The name of the LizardAccount, or `default` for the operator's own account.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: write the name of a LizardAccount
                      reason: FieldValueForbidden
                      rule: self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')
                required:
                - name
                type: object
              deletionPolicy:
                description: "What becomes of the data when this object is deleted. `Delete` destroys it. `Retain` leaves it at Lizard, where it goes on billing, and a later Volume of the same namespace and name finds it again. Default: `Delete`, or `Retain` with `existingName`."
                enum:
                - Delete
                - Retain
                type: string
              existingName:
                description: >-
                  The name at Lizard of a volume that was made elsewhere, to bind in place of
                  making one. One Volume in the cluster has it at a time. It never changes.
                maxLength: 255
                type: string
                x-kubernetes-validations:
                - message: "a volume whose name starts with k8s- belongs to the Volume that made it: apply one with that namespace and name, and no existingName"
                  reason: FieldValueForbidden
                  rule: "!self.startsWith('k8s-')"
                - message: "it is empty: write a value"
                  reason: FieldValueForbidden
                  rule: self != ''
              region:
                description: "Where it is kept, such as `us-east-1`. A sandbox that mounts it runs there too. Fixed once the volume exists. Default: a SandboxPolicy's, or else Lizard's choice."
                maxLength: 63
                type: string
                x-kubernetes-validations:
                - message: "it is empty: write a value"
                  reason: FieldValueForbidden
                  rule: self != ''
              sizeGB:
                default: 5
                description: "Its capacity in gigabytes. It can grow, also while attached, but never shrink. Lizard usually allows up to 50. Write a bare number, such as 10. Default: 5, which leaves the volume of an `existingName` at the size that it has."
                format: int32
                maximum: 10000.0
                minimum: 1.0
                type: integer
            type: object
            x-kubernetes-validations:
            - fieldPath: .existingName
              message: "existingName never changes: apply another Volume"
              reason: FieldValueForbidden
              rule: "(has(self.existingName) ? has(oldSelf.existingName) && self.existingName == oldSelf.existingName : !has(oldSelf.existingName)) || !(true)"
            - fieldPath: .accountRef
              message: "accountRef never changes: delete this object and apply it anew"
              reason: FieldValueForbidden
              rule: "(has(self.accountRef) ? has(oldSelf.accountRef) && self.accountRef == oldSelf.accountRef : !has(oldSelf.accountRef)) || !(true)"
          status:
            default:
              observedGeneration: -1
            description: What the operator last saw. It is written only when something changes.
            properties:
              account:
                description: The LizardAccount that it is in. Absent for the operator's own account.
                maxLength: 253
                type: string
              attachedTo:
                description: >-
                  The name of the Sandbox that has it, or the Lizard id of a sandbox that has no
                  object here.
                maxLength: 255
                type: string
              conditions:
                description: "`Ready` says whether it is as its spec asks. `Reconciling` means that the operator is working or waiting, `Stalled` that a person has to act, and `Finished` that it is over for good. The message says why."
                items:
                  description: >-
                    One aspect of an object's state. It has the shape of Kubernetes' own
                    conditions, with a bound on every field.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      maxLength: 40
                      type: string
                    message:
                      description: Why, and what to do about it, for people.
                      maxLength: 2048
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that this condition describes.
                      format: int64
                      maximum: 9007199254740991.0
                      minimum: 0.0
                      type: integer
                    reason:
                      description: Why, in one word that programs can match.
                      maxLength: 63
                      type: string
                    status:
                      description: True or False.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: Ready, Reconciling, Stalled, Paused or Finished.
                      maxLength: 63
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - observedGeneration
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              inherited:
                description: >-
                  True if an agent made this object, and it found the retained data of an earlier
                  Volume. The agent cannot delete it, and the data stays whatever `deletionPolicy`
                  says, until the annotation `sandbox.lizard.build/created-by` is removed.
                type: boolean
              lastError:
                description: >-
                  Lizard's answer, for as long as the conditions are about a call that it turned
                  down.
                properties:
                  code:
                    description: Lizard's code, such as `SANDBOX_LIMIT_REACHED`.
                    maxLength: 2048
                    type: string
                  details:
                    description: "The other fields of a 402 or a 429 that Lizard's SDK reads, under Lizard's names: `status` and the links, or `limit`, `running`, `needed`, `unit`, `tier`, `usage` and `limits`."
                    maxProperties: 16
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  httpStatus:
                    description: The HTTP status, such as 402.
                    format: int32
                    maximum: 999.0
                    minimum: 100.0
                    type: integer
                  message:
                    description: "For a refusal that is not tried again: the condition's message, without its advice on editing the spec."
                    maxLength: 2048
                    type: string
                  retryAfterSeconds:
                    description: How long Lizard asked us to wait, counted from its answer.
                    format: int32
                    maximum: 2147483647.0
                    minimum: 0.0
                    type: integer
                  url:
                    description: The page on which to pay.
                    maxLength: 2048
                    type: string
                required:
                - httpStatus
                type: object
              name:
                description: "The volume's name at Lizard: `existingName`, or else one that follows from the cluster id and this object's namespace and name."
                maxLength: 255
                type: string
              observedGeneration:
                default: -1
                description: >-
                  The `metadata.generation` that this status describes, or -1 until the operator
                  has seen the object.
                format: int64
                maximum: 9007199254740991.0
                minimum: -1.0
                type: integer
              phase:
                description: >-
                  Pending, Available, Attached, Lost or Terminating. Programs should read
                  `conditions` instead.
                maxLength: 63
                type: string
              refusedDefaults:
                description: "After a create that was turned down: a hash of the defaults that it had. When they change, it is tried again."
                maxLength: 63
                type: string
              region:
                description: The region that it is kept in.
                maxLength: 255
                type: string
              sizeGB:
                description: Its capacity at Lizard, in gigabytes.
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                type: integer
              volumeID:
                description: The volume's id at Lizard.
                maxLength: 255
                type: string
            type: object
            x-kubernetes-map-type: atomic
        title: Volume
        type: object
        x-kubernetes-validations:
        - fieldPath: .spec.sizeGB
          message: "a volume can only grow: write at least its present size"
          reason: FieldValueForbidden
          rule: >-
            self.spec.sizeGB >= oldSelf.spec.sizeGB || (oldSelf.status.observedGeneration
            >= 0 && (!has(oldSelf.status.sizeGB) || self.spec.sizeGB >= oldSelf.status.sizeGB))
        - fieldPath: .spec.region
          message: "region is fixed once the volume exists: to move the data, copy it to a new Volume"
          reason: FieldValueForbidden
          rule: "(has(self.spec.region) ? has(oldSelf.spec.region) && self.spec.region == oldSelf.spec.region : !has(oldSelf.spec.region)) || !(has(oldSelf.status.volumeID)) || (!has(oldSelf.spec.region) && has(self.spec.region) && has(oldSelf.status.region) && self.spec.region == oldSelf.status.region)"
    selectableFields:
    - jsonPath: .status.account
    served: true
    storage: true
    subresources:
      status: {}
