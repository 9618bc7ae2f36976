# Made by ./dev generate from crds/src.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sandboxpolicies.sandbox.lizard.build
spec:
  group: sandbox.lizard.build
  names:
    kind: SandboxPolicy
    plural: sandboxpolicies
    shortNames:
    - lpol
    singular: sandboxpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.used.running
      name: Running
      type: integer
    - jsonPath: .spec.limits.running
      name: Max-Running
      type: integer
    - jsonPath: .status.used.vcpus
      name: vCPUs
      type: integer
    - jsonPath: .spec.limits.vcpus
      name: Max-vCPUs
      type: integer
    - jsonPath: .status.used.usd
      name: USD
      type: string
    - jsonPath: .status.used.committedUSD
      name: Committed
      type: string
    - jsonPath: .spec.budget.usd
      name: Budget
      type: string
    - jsonPath: .status.queued
      name: Queued
      type: integer
    - jsonPath: .status.conditions[?(@.status=="True")].reason
      name: State
      type: string
    - jsonPath: .status.used.volumeGB
      name: GB
      priority: 1
      type: integer
    - jsonPath: .spec.limits.volumeGB
      name: Max-GB
      priority: 1
      type: integer
    - jsonPath: .status.used.snapshots
      name: Snapshots
      priority: 1
      type: integer
    - jsonPath: .spec.limits.snapshots
      name: Max-Snapshots
      priority: 1
      type: integer
    - jsonPath: .status.used.startsPerMinute
      name: Starts-1m
      priority: 1
      type: integer
    - jsonPath: .status.used.startsPerDay
      name: Starts-1d
      priority: 1
      type: integer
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
          What a namespace may start at Lizard, how much at once, and for how much money.
          As with a ResourceQuota, only cluster admins write it. It is checked at each
          start, resume, extension and resize, so tightening a rule or a limit ends nothing
          that runs.
        properties:
          spec:
            default: {}
            description: Every field is optional. Every policy in a namespace applies.
            properties:
              allowed:
                description: >-
                  The values that may be used, defaults and those of a snapshot included.
                  Anything else is `Stalled`.
                properties:
                  accounts:
                    description: >-
                      The LizardAccounts that may be used, where `default` is the operator's own.
                      Absent, all that select the namespace may.
                    items:
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: "it is empty: write a value"
                        reason: FieldValueForbidden
                        rule: self != ''
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: set
                  egress:
                    description: >-
                      Which of `Open`, `AllowList` and `None` a sandbox may have. One without
                      `network` has `Open`. Absent, all are allowed, but not `Open` if `hosts` is set.
                    items:
                      description: How much of the internet a sandbox may reach.
                      enum:
                      - Open
                      - AllowList
                      - None
                      type: string
                    maxItems: 3
                    type: array
                    x-kubernetes-list-type: set
                  existingVolumes:
                    description: >-
                      What `existingName` may name, or `["*"]` for anything. These belong to the
                      whole project, so absent, or without a policy, none.
                    items:
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: "it is empty: write a value"
                        reason: FieldValueForbidden
                        rule: self != ''
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: set
                  hosts:
                    description: >-
                      What `allowedHosts` may list. `*.example.com` covers every name below it, and
                      an IPv4 range every address and range in it. Absent, anything may be listed.
                    items:
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: >-
                          write a host name, *.suffix, or an IPv4 address or range, with no scheme, port
                          or path
                        reason: FieldValueForbidden
                        rule: >-
                          self.matches('^([*][.])?[A-Za-z0-9_][A-Za-z0-9_.-]*$') ||
                          self.matches('^[0-9.]+/[0-9]{1,2}$')
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: set
                  maxLifetime:
                    description: The longest `lifetime`, such as `2h`. It also rules out `unlimited`.
                    maxLength: 64
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: >-
                        write whole numbers of d, h, m and s, largest unit first, such as 90s, 1h30m or
                        14d (at least 1s), or unlimited
                      reason: FieldValueForbidden
                      rule: >-
                        type(self) in [string] && (self == 'unlimited' || (self != '' &&
                        self.matches('^([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,7}m)?([0-9]{1,9}s)?$') &&
                        self.matches('[1-9]')))
                  maxPausedFor:
                    description: "The longest `keepPausedFor`, such as `30d`. It also rules out `unlimited`. Lowering it deletes nothing: a sandbox that exists keeps the value that it has."
                    maxLength: 64
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: >-
                        write whole numbers of d, h, m and s, largest unit first, such as 90s, 1h30m or
                        14d (at least 1s), or unlimited
                      reason: FieldValueForbidden
                      rule: >-
                        type(self) in [string] && (self == 'unlimited' || (self != '' &&
                        self.matches('^([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,7}m)?([0-9]{1,9}s)?$') &&
                        self.matches('[1-9]')))
                  projectEnvironments:
                    description: >-
                      What `projectEnvironment` may name, such as `default`, or `["*"]` for anything.
                      These belong to the whole project, so absent, or without a policy, none.
                    items:
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: "it is empty: write a value"
                        reason: FieldValueForbidden
                        rule: self != ''
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: set
                  publicRoutes:
                    description: >-
                      Whether an ExposedPort's route may be `Public`, so that anyone can visit it and
                      wake its sandbox. That takes one policy with `true`, and none with `false`. A
                      route that loses the permission asks for its token from then on.
                    type: boolean
                  regions:
                    description: The regions for sandboxes and volumes. Absent, all are allowed.
                    items:
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: "it is empty: write a value"
                        reason: FieldValueForbidden
                        rule: self != ''
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: set
                  sizes:
                    description: The sizes that may be started. Absent, all may.
                    items:
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: "it is empty: write a value"
                        reason: FieldValueForbidden
                        rule: self != ''
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: set
                  templates:
                    description: The templates that may be booted. Absent, all may.
                    items:
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: "it is empty: write a value"
                        reason: FieldValueForbidden
                        rule: self != ''
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: set
                type: object
              budget:
                description: >-
                  How much the namespace may spend on compute, as estimated from Lizard's prices
                  and running time. A sandbox starts, resumes or is extended only if the budget
                  covers it until its deadline at Lizard. An `unlimited` one runs for as long as it is
                  covered, and is then paused.
                properties:
                  onExceeded:
                    description: >-
                      What happens to running sandboxes when a budget is added or lowered, and does
                      not cover their lifetimes. With `Block`, the default, each keeps the lifetime that
                      it was granted. With `Pause`, they are paused before the money runs out, until
                      there is more. `Delete` does the same, but deletes what runs if the budget is
                      already spent.
                    enum:
                    - Block
                    - Pause
                    - Delete
                    type: string
                  period:
                    description: "`Day` or `Month`, the default. Each begins at midnight, UTC."
                    enum:
                    - Day
                    - Month
                    type: string
                  usd:
                    description: >-
                      US dollars for each period, in quotes, such as "50" or "2.50". Volumes,
                      snapshots and paused disks bill too, and are not counted.
                    maxLength: 20
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write an amount of dollars in quotes, such as "50" or "2.50"
                      reason: FieldValueForbidden
                      rule: type(self) in [string] && (self.matches('^[0-9]{1,9}([.][0-9]{1,9})?$'))
                required:
                - usd
                type: object
              defaults:
                description: "What a Sandbox gets for the fields that it leaves out, in place of the operator's defaults. Where policies differ, the first by name wins. A default is not a rule: a Sandbox can write another value."
                properties:
                  accountRef:
                    description: The LizardAccount, for Volumes too. It has to select the namespace.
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
                  idleTimeout:
                    description: "How long a sandbox may go unused before it sleeps, such as `10m`. It does not apply to jobs, to Sandboxes with `onExpiry: Delete`, or to those that have started already."
                    maxLength: 64
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: >-
                        write whole numbers of d, h, m and s, largest unit first, such as 90s, 1h30m or
                        14d (at least 1s), or unlimited
                      reason: FieldValueForbidden
                      rule: >-
                        type(self) in [string] && (self == 'unlimited' || (self != '' &&
                        self.matches('^([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,7}m)?([0-9]{1,9}s)?$') &&
                        self.matches('[1-9]')))
                  keepPausedFor:
                    description: >-
                      How long a paused sandbox is kept, such as `30d`. Any default is cut to
                      `allowed.maxPausedFor`.
                    maxLength: 64
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: >-
                        write whole numbers of d, h, m and s, largest unit first, such as 90s, 1h30m or
                        14d (at least 1s), or unlimited
                      reason: FieldValueForbidden
                      rule: >-
                        type(self) in [string] && (self == 'unlimited' || (self != '' &&
                        self.matches('^([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,7}m)?([0-9]{1,9}s)?$') &&
                        self.matches('[1-9]')))
                  lifetime:
                    description: >-
                      A duration such as `30m`, or `unlimited`. Any default is cut to
                      `allowed.maxLifetime`.
                    maxLength: 64
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: >-
                        write whole numbers of d, h, m and s, largest unit first, such as 90s, 1h30m or
                        14d (at least 1s), or unlimited
                      reason: FieldValueForbidden
                      rule: >-
                        type(self) in [string] && (self == 'unlimited' || (self != '' &&
                        self.matches('^([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,7}m)?([0-9]{1,9}s)?$') &&
                        self.matches('[1-9]')))
                  network:
                    description: Limits on what a sandbox may reach.
                    properties:
                      allowedHosts:
                        description: "With `egress: AllowList`: names such as `api.example.com` or `*.example.com`, which open ports 80 and 443, and public IPv4 addresses or ranges, which open every port. Once any name is listed, Lizard also lets DNS queries out, and code in the sandbox can send data through those. For code that you do not trust, use `egress: None` or list only addresses."
                        items:
                          maxLength: 253
                          type: string
                          x-kubernetes-validations:
                          - message: >-
                              write a host name, *.suffix, or an IPv4 address or range, with no scheme, port
                              or path
                            reason: FieldValueForbidden
                            rule: >-
                              self.matches('^([*][.])?[A-Za-z0-9_][A-Za-z0-9_.-]*$') ||
                              self.matches('^[0-9.]+/[0-9]{1,2}$')
                        maxItems: 50
                        type: array
                        x-kubernetes-list-type: set
                      egress:
                        description: "`Open` for the whole internet, `AllowList` for `allowedHosts` only, or `None` for nothing."
                        enum:
                        - Open
                        - AllowList
                        - None
                        type: string
                    required:
                    - egress
                    type: object
                    x-kubernetes-validations:
                    - message: "egress: AllowList needs allowedHosts: list at least one"
                      reason: FieldValueForbidden
                      rule: >-
                        self.egress != 'AllowList' || (has(self.allowedHosts) &&
                        size(self.allowedHosts) > 0)
                    - message: "allowedHosts applies only to an allow list: write egress: AllowList"
                      reason: FieldValueForbidden
                      rule: self.egress == 'AllowList' || !has(self.allowedHosts)
                  outputStore:
                    description: >-
                      Where jobs save their outputs and their whole log. Its Secret is in this
                      namespace.
                    properties:
                      secretRef:
                        description: "A Secret with the label `sandbox.lizard.build/share: \"true\"`, and the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. It may also have AWS_SESSION_TOKEN, AWS_REGION, and an AWS_ENDPOINT_URL that the operator's `--output-endpoints` lists. The sandbox gets none of them."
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
                      url:
                        description: "`s3://bucket` or `s3://bucket/prefix`. Below it, each namespace has a folder of its own."
                        maxLength: 255
                        type: string
                        x-kubernetes-validations:
                        - message: >-
                            write s3://bucket or s3://bucket/prefix, with a bucket's name of 3 to 63
                            characters, and a prefix of letters, digits, '-', '_', '=', '.' and '/'
                          reason: FieldValueForbidden
                          rule: >-
                            self.matches('^s3://[a-z0-9][-.a-z0-9]{1,61}[a-z0-9](/[-_=a-zA-Z0-9][-._=a-zA-Z0-9]*)*/?$')
                    required:
                    - secretRef
                    - url
                    type: object
                  region:
                    description: "The region, for Volumes too. Default: the first that `allowed.regions` has, or else Lizard's choice."
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: "it is empty: write a value"
                      reason: FieldValueForbidden
                      rule: self != ''
                  size:
                    description: The machine.
                    maxLength: 63
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: "write the name of a size: nano, mini, small, medium, large or big"
                      reason: FieldValueForbidden
                      rule: type(self) in [string] && (self.matches('^[0-9]*[A-Za-z]'))
                  template:
                    description: The image to boot.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: "it is empty: write a value"
                      reason: FieldValueForbidden
                      rule: self != ''
                type: object
              limits:
                description: >-
                  How much the namespace may have at Lizard at once, and how fast it may start
                  sandboxes. What is over a limit waits, oldest first.
                properties:
                  running:
                    description: Sandboxes that are starting, running or being deleted. Paused ones do not count.
                    format: int64
                    maximum: 1000000000.0
                    minimum: 0.0
                    type: integer
                  snapshots:
                    description: >-
                      Snapshots. Retained ones count, and so does the one that a copy of a Sandbox
                      goes through.
                    format: int64
                    maximum: 1000000000.0
                    minimum: 0.0
                    type: integer
                  startsPerDay:
                    description: >-
                      Creates and forks in any 24 hours. Each counts for up to 10 minutes longer than
                      that.
                    format: int64
                    maximum: 1000000000.0
                    minimum: 0.0
                    type: integer
                  startsPerMinute:
                    description: >-
                      Creates and forks in any 60 seconds. A resume or a wake is no start, and nor is
                      a create that Lizard refuses.
                    format: int64
                    maximum: 1000000000.0
                    minimum: 0.0
                    type: integer
                  vcpus:
                    description: "The vCPUs of those, as Lizard's plans count them: 1 for `nano` and `mini`, 2 for `small`, and then twice as many for each larger size."
                    format: int64
                    maximum: 1000000000.0
                    minimum: 0.0
                    type: integer
                  volumeGB:
                    description: The sizes of all volumes together, in gigabytes. Retained ones count.
                    format: int64
                    maximum: 1000000000.0
                    minimum: 0.0
                    type: integer
                type: object
            type: object
            x-kubernetes-validations:
            - fieldPath: .defaults.template
              message: "this default is not in allowed.templates: add it there"
              reason: FieldValueForbidden
              rule: "!(has(self.defaults) && has(self.defaults.template) && has(self.allowed) && has(self.allowed.templates)) || self.defaults.template in self.allowed.templates"
            - fieldPath: .defaults.size
              message: "this default is not in allowed.sizes: add it there"
              reason: FieldValueForbidden
              rule: "!(has(self.defaults) && has(self.defaults.size) && has(self.allowed) && has(self.allowed.sizes)) || self.defaults.size in self.allowed.sizes"
            - fieldPath: .defaults.region
              message: "this default is not in allowed.regions: add it there"
              reason: FieldValueForbidden
              rule: "!(has(self.defaults) && has(self.defaults.region) && has(self.allowed) && has(self.allowed.regions)) || self.defaults.region in self.allowed.regions"
            - fieldPath: .defaults.network
              message: "this default is not in allowed.egress: add it there"
              reason: FieldValueForbidden
              rule: "!(has(self.defaults) && has(self.defaults.network) && has(self.allowed) && has(self.allowed.egress)) || self.defaults.network.egress in self.allowed.egress"
            - fieldPath: .defaults.accountRef
              message: "this default is not in allowed.accounts: add it there"
              reason: FieldValueForbidden
              rule: "!(has(self.defaults) && has(self.defaults.accountRef) && has(self.allowed) && has(self.allowed.accounts)) || self.defaults.accountRef.name in self.allowed.accounts"
          status:
            default:
              observedGeneration: -1
            description: >-
              What the operator last counted. It is written at most once a second. In a fleet
              of thousands it can lag by up to ten seconds, while less than half of each limit
              and budget is used. While nothing changes, the spend is brought up to date once
              in each `--resync-interval`.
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
              queued:
                description: How many objects wait for room or for money.
                format: int64
                maximum: 9007199254740991.0
                minimum: 0.0
                type: integer
              refusedDefaults:
                description: "After a create that was turned down: a hash of the defaults that it had. When they change, it is tried again."
                maxLength: 63
                type: string
              used:
                description: What the whole namespace has.
                properties:
                  committedUSD:
                    description: "The most that the period can cost, even with no operator: `usd`, plus each sandbox's price until its deadline at Lizard. Nothing is granted that would take this over the budget. Absent without a budget."
                    maxLength: 63
                    type: string
                  running:
                    description: Sandboxes that are starting, running or being deleted.
                    format: int64
                    maximum: 9007199254740991.0
                    minimum: 0.0
                    type: integer
                  snapshots:
                    description: Snapshots.
                    format: int64
                    maximum: 9007199254740991.0
                    minimum: 0.0
                    type: integer
                  startsPerDay:
                    description: >-
                      Creates and forks in the last 24 hours. Absent unless a policy of the namespace
                      limits starts.
                    format: int64
                    maximum: 9007199254740991.0
                    minimum: 0.0
                    type: integer
                  startsPerMinute:
                    description: >-
                      Creates and forks in the last 60 seconds. Absent unless a policy of the
                      namespace limits starts.
                    format: int64
                    maximum: 9007199254740991.0
                    minimum: 0.0
                    type: integer
                  usd:
                    description: >-
                      An estimate of the US dollars spent on compute in the budget's present period.
                      Absent without a budget.
                    maxLength: 63
                    type: string
                  vcpus:
                    description: The vCPUs of those.
                    format: int64
                    maximum: 9007199254740991.0
                    minimum: 0.0
                    type: integer
                  volumeGB:
                    description: The sizes of all volumes together, in gigabytes.
                    format: int64
                    maximum: 9007199254740991.0
                    minimum: 0.0
                    type: integer
                required:
                - running
                - snapshots
                - vcpus
                - volumeGB
                type: object
            type: object
            x-kubernetes-map-type: atomic
        title: SandboxPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
