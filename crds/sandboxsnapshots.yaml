# Made by ./dev generate from crds/src.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sandboxsnapshots.sandbox.lizard.build
spec:
  group: sandbox.lizard.build
  names:
    categories:
    - lizard
    kind: SandboxSnapshot
    plural: sandboxsnapshots
    shortNames:
    - lsnap
    singular: sandboxsnapshot
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .spec.sandboxRef.name
      name: Sandbox
      type: string
    - jsonPath: .status.snapshotID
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
        description: "A copy of a Sandbox's disk, taken once, which any number of Sandboxes can start from through their source.snapshotRef. It outlives the Sandbox, and has no deadline: it bills until it is deleted."
        properties:
          spec:
            description: What to copy.
            properties:
              deletionPolicy:
                description: >-
                  What becomes of the snapshot when this object is deleted. `Delete`, the
                  default, destroys it. `Retain` leaves it at Lizard, where it goes on billing. Sandboxes
                  that were started from it run on either way.
                enum:
                - Delete
                - Retain
                type: string
              sandboxRef:
                description: "The Sandbox whose files to copy, its volume's included. It need not exist yet: the snapshot is taken when it is Ready, and so after its `setup`. Fixed once the snapshot exists."
                properties:
                  name:
                    description: The name of the object, in the same namespace.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: "write the name of an object in this namespace: lower-case letters, digits, '-' and '.'"
                      reason: FieldValueForbidden
                      rule: >-
                        self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                required:
                - name
                type: object
            required:
            - sandboxRef
            type: object
          status:
            default:
              observedGeneration: -1
            description: What the operator last saw. It is written only when something changes.
            properties:
              account:
                description: The LizardAccount that it is in. Absent for the operator's own account.
                maxLength: 253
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
                description: The snapshot's name at Lizard.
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
                  Pending, Building, Available, Failed, Lost or Terminating. Programs should read
                  `conditions` instead.
                maxLength: 63
                type: string
              refusedDefaults:
                description: "After a create that was turned down: a hash of the defaults that it had. When they change, it is tried again."
                maxLength: 63
                type: string
              region:
                description: The region that it is kept in. Sandboxes that start from it run there.
                maxLength: 255
                type: string
              size:
                description: >-
                  The size of the Sandbox that it was taken of. Sandboxes that start from it have
                  the same.
                maxLength: 255
                type: string
              snapshotID:
                description: The snapshot's id at Lizard.
                maxLength: 255
                type: string
              sourceVolume:
                description: >-
                  Whether that Sandbox had a volume. If so, Sandboxes that start from the
                  snapshot cannot have one.
                type: boolean
              template:
                description: The template of the Sandbox that it was taken of.
                maxLength: 255
                type: string
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: SandboxSnapshot
        type: object
        x-kubernetes-validations:
        - fieldPath: .spec.sandboxRef
          message: "sandboxRef is fixed once the snapshot exists: apply another SandboxSnapshot"
          reason: FieldValueForbidden
          rule: "(has(self.spec.sandboxRef) ? has(oldSelf.spec.sandboxRef) && self.spec.sandboxRef == oldSelf.spec.sandboxRef : !has(oldSelf.spec.sandboxRef)) || !(has(oldSelf.status.snapshotID))"
    selectableFields:
    - jsonPath: .status.account
    served: true
    storage: true
    subresources:
      status: {}
