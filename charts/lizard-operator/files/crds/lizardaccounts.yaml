# Made by ./dev generate from crds/src.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: lizardaccounts.sandbox.lizard.build
spec:
  group: sandbox.lizard.build
  names:
    kind: LizardAccount
    plural: lizardaccounts
    singular: lizardaccount
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: State
      type: string
    - jsonPath: .spec.projectID
      name: Project
      type: string
    - jsonPath: .spec.secretRef.name
      name: Secret
      priority: 1
      type: string
    - jsonPath: .spec.apiURL
      name: URL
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
        description: >-
          A Lizard key and project that Sandboxes and Volumes name in their accountRef.
          It cannot be deleted while any of them uses it.
        properties:
          metadata:
            type: object
          spec:
            description: A key, a project, and the namespaces that may use them.
            properties:
              apiURL:
                description: "Where the API is. It never changes. Default: the hosted service, whatever URL the operator's own account has."
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: write an http or https URL with no user, query or fragment
                  reason: FieldValueForbidden
                  rule: isURL(self) && self.matches('^https?://[^/@?# ]+(/[^?# ]*)?$')
              namespaceSelector:
                description: >-
                  The namespaces that may use it, by their labels. Without a selector none may,
                  and `{}` selects all. A namespace that is no longer selected starts and grows
                  nothing, but what it has is still renewed, paused and deleted.
                properties:
                  matchExpressions:
                    description: Requirements that must all hold too.
                    items:
                      description: A requirement on one label.
                      properties:
                        key:
                          description: The label.
                          maxLength: 317
                          type: string
                          x-kubernetes-validations:
                          - message: "it is empty: write a value"
                            reason: FieldValueForbidden
                            rule: self != ''
                        operator:
                          description: In, NotIn, Exists or DoesNotExist.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for In and NotIn.
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 1024
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: write values for In and NotIn, and none for Exists and DoesNotExist
                        reason: FieldValueForbidden
                        rule: >-
                          (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                          0)
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      type: string
                    description: >-
                      Labels that the namespace must have. Every namespace has its name in
                      `kubernetes.io/metadata.name`.
                    maxProperties: 64
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              projectID:
                description: >-
                  The id of the Lizard project that holds its sandboxes, volumes and snapshots.
                  It never changes.
                maxLength: 255
                type: string
                x-kubernetes-validations:
                - message: write the id of a project, and put the key in the Secret
                  reason: FieldValueForbidden
                  rule: self.matches('^[!-~]+$') && !self.startsWith('liz_')
              secretRef:
                description: >-
                  The Secret that holds the API key, in the operator's namespace. A new key takes
                  effect without a restart.
                properties:
                  key:
                    default: api-key
                    description: "The key of the Secret that holds the API key. Default: `api-key`."
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: write a key of letters, digits, '-', '_' and '.'
                      reason: FieldValueForbidden
                      rule: self.matches('^[-._a-zA-Z0-9]+$')
                  name:
                    description: The name of the Secret.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: write the name of a Secret in the operator's namespace
                      reason: FieldValueForbidden
                      rule: self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')
                required:
                - name
                type: object
            required:
            - projectID
            - secretRef
            type: object
            x-kubernetes-validations:
            - fieldPath: .projectID
              message: "projectID never changes, since what the account holds would be left behind: apply another LizardAccount"
              reason: FieldValueForbidden
              rule: "(has(self.projectID) ? has(oldSelf.projectID) && self.projectID == oldSelf.projectID : !has(oldSelf.projectID)) || !(true)"
            - fieldPath: .apiURL
              message: "apiURL never changes, since what the account holds would be left behind: apply another LizardAccount"
              reason: FieldValueForbidden
              rule: "(has(self.apiURL) ? has(oldSelf.apiURL) && self.apiURL == oldSelf.apiURL : !has(oldSelf.apiURL)) || !(true)"
          status:
            default:
              observedGeneration: -1
            description: Whether the key and the project work. It is written only when that changes.
            properties:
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
                description: Pending, Available or Terminating. Programs should read `conditions` instead.
                maxLength: 63
                type: string
              refusedDefaults:
                description: "After a create that was turned down: a hash of the defaults that it had. When they change, it is tried again."
                maxLength: 63
                type: string
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: LizardAccount
        type: object
        x-kubernetes-validations:
        - fieldPath: .metadata
          message: "the name default stands for the operator's own account: choose another"
          reason: FieldValueForbidden
          rule: self.metadata.name != 'default'
    served: true
    storage: true
    subresources:
      status: {}
