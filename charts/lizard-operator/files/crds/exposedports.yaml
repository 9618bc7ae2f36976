# Made by ./dev generate from crds/src.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: exposedports.sandbox.lizard.build
spec:
  group: sandbox.lizard.build
  names:
    categories:
    - lizard
    kind: ExposedPort
    plural: exposedports
    shortNames:
    - lport
    singular: exposedport
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .spec.sandboxRef.name
      name: Sandbox
      type: string
    - jsonPath: .spec.port
      name: Port
      type: integer
    - jsonPath: .status.url
      name: URL
      type: string
    - jsonPath: .status.routeURL
      name: Route
      type: string
    - jsonPath: .status.secretName
      name: Secret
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
          A public HTTPS URL for one port of a Sandbox. The URL is in status, and the
          token that opens it is in a Secret. Lizard has one token for each sandbox, so that
          token opens every exposed port of the sandbox.
        properties:
          spec:
            description: What to publish. Only `route` can be edited.
            properties:
              port:
                description: The TCP port that it listens on. The server should bind `0.0.0.0`.
                format: int32
                maximum: 65535.0
                minimum: 1.0
                type: integer
                x-kubernetes-validations:
                - message: "Lizard reserves port 49983: listen on another"
                  reason: FieldValueForbidden
                  rule: self != 49983
              route:
                description: >-
                  Gives the port a URL at the router, which never changes, and which wakes a
                  sandbox that sleeps. Without a route, the port keeps its sandbox awake. `{}` is a
                  route that asks for its token.
                properties:
                  access:
                    description: "`Token`, the default, lets in only requests with the port's `routeToken`. `Public` lets in anyone, and needs a SandboxPolicy with `allowed.publicRoutes: true`."
                    enum:
                    - Token
                    - Public
                    type: string
                type: object
              sandboxRef:
                description: "The Sandbox that listens. It need not exist yet: the port is `Pending` whenever it does not run."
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
              secretName:
                description: "The Secret to create, with the keys `url` (token included), `hostname` and `token`, and for a route also `routeURL` (token included) and `routeToken`. One that the operator did not make for this object is never overwritten. Default: `<name>-port`."
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: "write the name of an object in this namespace: lower-case letters, digits, '-' and '.'"
                  reason: FieldValueForbidden
                  rule: >-
                    self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
            required:
            - port
            - sandboxRef
            type: object
            x-kubernetes-validations:
            - fieldPath: .sandboxRef
              message: "sandboxRef cannot be edited: delete this ExposedPort and apply it again"
              reason: FieldValueForbidden
              rule: "(has(self.sandboxRef) ? has(oldSelf.sandboxRef) && self.sandboxRef == oldSelf.sandboxRef : !has(oldSelf.sandboxRef)) || !(true)"
            - fieldPath: .port
              message: "port cannot be edited: delete this ExposedPort and apply it again"
              reason: FieldValueForbidden
              rule: "(has(self.port) ? has(oldSelf.port) && self.port == oldSelf.port : !has(oldSelf.port)) || !(true)"
            - fieldPath: .secretName
              message: "secretName cannot be edited: delete this ExposedPort and apply it again"
              reason: FieldValueForbidden
              rule: "(has(self.secretName) ? has(oldSelf.secretName) && self.secretName == oldSelf.secretName : !has(oldSelf.secretName)) || !(true)"
          status:
            default:
              observedGeneration: -1
            description: What the operator last saw. It is written only when something changes.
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
              hostname:
                description: The host of that URL.
                maxLength: 255
                type: string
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
              observedRotate:
                description: >-
                  The value of the annotation `sandbox.lizard.build/rotate` that has been acted
                  on.
                maxLength: 255
                type: string
              phase:
                description: Pending, Exposed or Terminating. Programs should read `conditions` instead.
                maxLength: 63
                type: string
              refusedDefaults:
                description: "After a create that was turned down: a hash of the defaults that it had. When they change, it is tried again."
                maxLength: 63
                type: string
              routeAccess:
                description: "Who may use the route: `Token`, or `Public` while the spec asks for that and a policy allows it."
                enum:
                - Token
                - Public
                type: string
              routeTokenSHA256:
                description: The SHA-256 of `routeToken`, against which the router checks requests.
                maxLength: 64
                type: string
              routeURL:
                description: >-
                  The URL at the router, without the token. Send `routeToken` in the header
                  `X-Lizard-Route-Token`.
                maxLength: 2048
                type: string
              sandboxID:
                description: The id of the sandbox that the URL leads to.
                maxLength: 255
                type: string
              secretName:
                description: The Secret that holds the token.
                maxLength: 253
                type: string
              url:
                description: >-
                  Lizard's URL, without the token. Send the token in the header
                  `X-Lizard-Access-Token`. Absent while the sandbox sleeps.
                maxLength: 2048
                type: string
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: ExposedPort
        type: object
    served: true
    storage: true
    subresources:
      status: {}
