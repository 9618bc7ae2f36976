# Made by ./dev generate from crds/src.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sandboxes.sandbox.lizard.build
spec:
  group: sandbox.lizard.build
  names:
    categories:
    - lizard
    kind: Sandbox
    plural: sandboxes
    shortNames:
    - lsb
    singular: sandbox
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.size
      name: Size
      type: string
    - jsonPath: .status.expirationTime
      name: Expires
      type: string
    - jsonPath: .status.exitCode
      name: Exit
      priority: 1
      type: integer
    - jsonPath: .status.restartCount
      name: Restarts
      priority: 1
      type: integer
    - jsonPath: .status.sandboxID
      name: ID
      priority: 1
      type: string
    - jsonPath: .status.template
      name: Template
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
    - jsonPath: .status.estimatedCost
      name: Cost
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
        description: "A Linux microVM at Lizard, billed by the second. It runs until its lifetime is over or this object is deleted. A Sandbox starts once: when it has finished it stays so, however often it is applied."
        properties:
          spec:
            default: {}
            description: >-
              What to start. Every field is optional. `lifetime`, `onExpiry`, `idleTimeout`,
              `paused`, `keepPausedFor`, `ttlAfterFinished` and the two policies can be edited
              at any time. The others are fixed once the sandbox has started, unless
              `updatePolicy` is `Recreate` or `Rolling`.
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
              args:
                description: "Always refused, since a Sandbox has no args: write them in command, after the program."
                items:
                  maxLength: 32768
                  type: string
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: "a Sandbox has no args: write them in command, after the program"
                  reason: FieldValueForbidden
                  rule: "false"
              command:
                description: >-
                  A program and its arguments, run as root after `setup`, with no shell. When it
                  exits, its exit code goes into the status and its output into the Secret
                  `<name>-output`, and the sandbox is deleted, unless `restartPolicy` is `Always`.
                items:
                  maxLength: 32768
                  type: string
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: write the program first, such as [python3, main.py]
                  reason: FieldValueForbidden
                  rule: size(self) == 0 || self[0] != ''
              desktop:
                description: >-
                  Starts a desktop, and puts its URLs into the Secret `<name>-desktop`, as `url`
                  and `viewOnlyURL`. It needs a template that has one, and open egress.
                properties:
                  height:
                    description: "In pixels, from 480 to 2160. Default: 800."
                    format: int32
                    maximum: 2160.0
                    minimum: 480.0
                    type: integer
                  width:
                    description: "In pixels, from 640 to 3840. Default: 1280."
                    format: int32
                    maximum: 3840.0
                    minimum: 640.0
                    type: integer
                type: object
              env:
                description: >-
                  Variables for every command in the sandbox, read once, when it starts. They
                  override those of `envFrom`, and the two together may set at most 256.
                items:
                  description: One environment variable.
                  properties:
                    name:
                      description: The variable's name.
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: write a name of printable ASCII characters, without spaces or '='
                        reason: FieldValueForbidden
                        rule: self.matches('^[!-<>-~]+$')
                    value:
                      description: "Its value, passed exactly as written: neither `$(NAME)` nor `$NAME` is expanded. Empty by default."
                      maxLength: 32768
                      type: string
                    valueFrom:
                      description: Where to read its value when the sandbox starts.
                      properties:
                        configMapKeyRef:
                          description: A key of a ConfigMap.
                          properties:
                            key:
                              description: The key whose value to take.
                              maxLength: 253
                              type: string
                              x-kubernetes-validations:
                              - message: write a key of letters, digits, '-', '_' and '.'
                                reason: FieldValueForbidden
                                rule: self.matches('^[-._a-zA-Z0-9]+$')
                            name:
                              description: The name of the object, in the same namespace.
                              maxLength: 253
                              type: string
                              x-kubernetes-validations:
                              - message: "write the name of an object in this namespace: lower-case letters, digits, '-' and '.'"
                                reason: FieldValueForbidden
                                rule: >-
                                  self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                            optional:
                              description: >-
                                If true, start without the variable or file when the object or the key is
                                missing. By default the Sandbox waits.
                              type: boolean
                          required:
                          - key
                          - name
                          type: object
                        fieldRef:
                          description: "Always refused, since a Sandbox has no Pod to read from: write the value itself."
                          maxProperties: 16
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-validations:
                          - message: "a Sandbox has no Pod to read from: write the value itself"
                            reason: FieldValueForbidden
                            rule: "false"
                        fileKeyRef:
                          description: "Always refused, since a Sandbox has no Pod to read from: write the value itself."
                          maxProperties: 16
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-validations:
                          - message: "a Sandbox has no Pod to read from: write the value itself"
                            reason: FieldValueForbidden
                            rule: "false"
                        resourceFieldRef:
                          description: "Always refused, since a Sandbox has no Pod to read from: write the value itself."
                          maxProperties: 16
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-validations:
                          - message: "a Sandbox has no Pod to read from: write the value itself"
                            reason: FieldValueForbidden
                            rule: "false"
                        secretKeyRef:
                          description: "A key of a Secret, which must carry the label `sandbox.lizard.build/share: \"true\"`."
                          properties:
                            key:
                              description: The key whose value to take.
                              maxLength: 253
                              type: string
                              x-kubernetes-validations:
                              - message: write a key of letters, digits, '-', '_' and '.'
                                reason: FieldValueForbidden
                                rule: self.matches('^[-._a-zA-Z0-9]+$')
                            name:
                              description: The name of the object, in the same namespace.
                              maxLength: 253
                              type: string
                              x-kubernetes-validations:
                              - message: "write the name of an object in this namespace: lower-case letters, digits, '-' and '.'"
                                reason: FieldValueForbidden
                                rule: >-
                                  self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                            optional:
                              description: >-
                                If true, start without the variable or file when the object or the key is
                                missing. By default the Sandbox waits.
                              type: boolean
                          required:
                          - key
                          - name
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: write exactly one of secretKeyRef and configMapKeyRef
                        reason: FieldValueForbidden
                        rule: >-
                          has(self.secretKeyRef) != has(self.configMapKeyRef) || has(self.fieldRef) ||
                          has(self.resourceFieldRef) || has(self.fileKeyRef)
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: write either value or valueFrom, not both
                    reason: FieldValueForbidden
                    rule: "!has(self.valueFrom) || !has(self.value) || self.value == ''"
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              envFrom:
                description: >-
                  Secrets and ConfigMaps whose keys all become variables, read once, when it
                  starts. A later one overrides an earlier one. The Sandbox waits for any that is
                  missing.
                items:
                  description: A Secret or a ConfigMap whose every key becomes a variable.
                  properties:
                    configMapRef:
                      description: A ConfigMap. As for a container, its `binaryData` gives no variables.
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
                        optional:
                          description: >-
                            If true, start without these variables when the object is missing. By default
                            the Sandbox waits.
                          type: boolean
                      required:
                      - name
                      type: object
                    prefix:
                      description: Text to put before each key to make the variable's name.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: write a prefix of printable ASCII characters, without spaces or '='
                        reason: FieldValueForbidden
                        rule: self.matches('^[!-<>-~]*$')
                    secretRef:
                      description: "A Secret, which must carry the label `sandbox.lizard.build/share: \"true\"`."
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
                        optional:
                          description: >-
                            If true, start without these variables when the object is missing. By default
                            the Sandbox waits.
                          type: boolean
                      required:
                      - name
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: write exactly one of secretRef and configMapRef
                    reason: FieldValueForbidden
                    rule: has(self.secretRef) != has(self.configMapRef)
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              files:
                description: Files to write, once, before `setup`.
                items:
                  description: One file to write.
                  properties:
                    content:
                      description: >-
                        Its text, which is written as it is, line endings included. Empty by default.
                        For binary data, use `valueFrom`.
                      maxLength: 262144
                      type: string
                    mode:
                      description: "Its permissions: octal digits in quotes, such as \"0755\", or a number as in a Pod's volumes, such as 0755 in YAML and 493 in JSON. Default: \"0644\", or \"0600\" for one from a Secret."
                      maxLength: 8
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                      - message: write three or four octal digits in quotes, such as "0755"
                        reason: FieldValueForbidden
                        rule: "type(self) in [string] ? size(self) in [3, 4] && [0, 1, 2, 3].all(i, self.charAt(i) in ['', '0', '1', '2', '3', '4', '5', '6', '7']) : self >= 0 && self <= 511 && !(self in [400, 440, 444, 500])"
                    path:
                      description: >-
                        Its absolute path. Missing folders are made, and a file that is there is
                        replaced.
                      maxLength: 1024
                      type: string
                      x-kubernetes-validations:
                      - message: write the absolute path of a file, such as /app/main.py
                        reason: FieldValueForbidden
                        rule: self.startsWith('/') && !self.endsWith('/')
                    valueFrom:
                      description: >-
                        Where to read its bytes when the sandbox starts. A ConfigMap's `binaryData`
                        counts too.
                      properties:
                        configMapKeyRef:
                          description: A key of a ConfigMap.
                          properties:
                            key:
                              description: The key whose value to take.
                              maxLength: 253
                              type: string
                              x-kubernetes-validations:
                              - message: write a key of letters, digits, '-', '_' and '.'
                                reason: FieldValueForbidden
                                rule: self.matches('^[-._a-zA-Z0-9]+$')
                            name:
                              description: The name of the object, in the same namespace.
                              maxLength: 253
                              type: string
                              x-kubernetes-validations:
                              - message: "write the name of an object in this namespace: lower-case letters, digits, '-' and '.'"
                                reason: FieldValueForbidden
                                rule: >-
                                  self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                            optional:
                              description: >-
                                If true, start without the variable or file when the object or the key is
                                missing. By default the Sandbox waits.
                              type: boolean
                          required:
                          - key
                          - name
                          type: object
                        fieldRef:
                          description: "Always refused, since a Sandbox has no Pod to read from: write the value itself."
                          maxProperties: 16
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-validations:
                          - message: "a Sandbox has no Pod to read from: write the value itself"
                            reason: FieldValueForbidden
                            rule: "false"
                        fileKeyRef:
                          description: "Always refused, since a Sandbox has no Pod to read from: write the value itself."
                          maxProperties: 16
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-validations:
                          - message: "a Sandbox has no Pod to read from: write the value itself"
                            reason: FieldValueForbidden
                            rule: "false"
                        resourceFieldRef:
                          description: "Always refused, since a Sandbox has no Pod to read from: write the value itself."
                          maxProperties: 16
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-validations:
                          - message: "a Sandbox has no Pod to read from: write the value itself"
                            reason: FieldValueForbidden
                            rule: "false"
                        secretKeyRef:
                          description: "A key of a Secret, which must carry the label `sandbox.lizard.build/share: \"true\"`."
                          properties:
                            key:
                              description: The key whose value to take.
                              maxLength: 253
                              type: string
                              x-kubernetes-validations:
                              - message: write a key of letters, digits, '-', '_' and '.'
                                reason: FieldValueForbidden
                                rule: self.matches('^[-._a-zA-Z0-9]+$')
                            name:
                              description: The name of the object, in the same namespace.
                              maxLength: 253
                              type: string
                              x-kubernetes-validations:
                              - message: "write the name of an object in this namespace: lower-case letters, digits, '-' and '.'"
                                reason: FieldValueForbidden
                                rule: >-
                                  self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                            optional:
                              description: >-
                                If true, start without the variable or file when the object or the key is
                                missing. By default the Sandbox waits.
                              type: boolean
                          required:
                          - key
                          - name
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: write exactly one of secretKeyRef and configMapKeyRef
                        reason: FieldValueForbidden
                        rule: >-
                          has(self.secretKeyRef) != has(self.configMapKeyRef) || has(self.fieldRef) ||
                          has(self.resourceFieldRef) || has(self.fileKeyRef)
                  required:
                  - path
                  type: object
                  x-kubernetes-validations:
                  - message: write either content or valueFrom, not both
                    reason: FieldValueForbidden
                    rule: "!(has(self.content) && has(self.valueFrom))"
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - path
                x-kubernetes-list-type: map
              idleTimeout:
                description: "How long it may go unused before it sleeps: a duration such as `10m`, or `unlimited`. A sleeping sandbox is paused, and any call into it wakes it. With an idle timeout, `lifetime` bounds each stretch awake, defaults to the longest that is allowed, and ends in sleep. A job never sleeps. Default: a SandboxPolicy's, or else `unlimited`."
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
                description: "How long a sleep, or a pause that `paused` or `onExpiry` asks for, may last: a duration, or `unlimited`. Then the sandbox is deleted with its disk, and this object is `Expired`. A pause by a budget or by Lizard does not count. A paused disk bills until it is deleted. Default: a SandboxPolicy's, or else `unlimited`."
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
                description: "How long it may run, pauses not counted: a duration such as `90s`, `1h30m` or `14d`, or `unlimited`. Then it is deleted with its disk and this object stays as `Expired`, unless `onExpiry` is `Pause`. Lizard holds a deadline too, so the bill stops even if the cluster is gone. `unlimited` is a deadline that the operator keeps renewing. Lizard may stop a machine that has run for 596 hours without a pause, whatever its lifetime. Default: a SandboxPolicy's, or else the operator's `--default-lifetime` (1h)."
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
                description: "Limits on what it may reach. Unless Lizard confirms them, the sandbox is deleted at once and this object stalls. A sandbox with limits cannot have an ExposedPort. Default: a SandboxPolicy's, or else no limits."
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
              onExpiry:
                description: >-
                  What happens when `lifetime` is over. `Delete`, the default, deletes the
                  sandbox. `Pause` keeps its files, and a longer `lifetime` then resumes it. With
                  `Pause`, Lizard's deadline lies `--deadline-horizon` later.
                enum:
                - Delete
                - Pause
                type: string
              outputStore:
                description: "Where the operator saves `outputs` and the job's whole log, of any size. While the store is down, the sandbox is paused and not deleted. Default: a SandboxPolicy's, or else none."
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
              outputs:
                description: >-
                  Files and folders to save when the job ends, whether it succeeded, failed or
                  ran out of time. Without a store they go into the Secret `<name>-output`, up to 900
                  KiB in all. One that is missing or does not fit fails the job.
                items:
                  description: A file or a folder to save when the job ends.
                  properties:
                    name:
                      description: >-
                        Its key in the Secret `<name>-output`, or its name in the store. `output` is
                        the name of the log.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: write a name of letters, digits, '-', '_' and '.', with a letter or digit first
                        reason: FieldValueForbidden
                        rule: self.matches('^[a-zA-Z0-9][-._a-zA-Z0-9]*$')
                      - message: "output is the name of the log: choose another"
                        reason: FieldValueForbidden
                        rule: self != 'output'
                    optional:
                      description: If true, it may be missing. Otherwise that fails the job.
                      type: boolean
                    path:
                      description: >-
                        Its absolute path in the sandbox, which is no pattern. A folder is saved as a
                        .tar.gz of what is in it.
                      maxLength: 1024
                      type: string
                      x-kubernetes-validations:
                      - message: write the absolute path of a file or a folder, such as /app/score.json
                        reason: FieldValueForbidden
                        rule: self.startsWith('/')
                  required:
                  - name
                  - path
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: "a folder is saved as its name and .tar.gz, which is the name of another output: rename one of them"
                  reason: FieldValueForbidden
                  rule: self.all(one, self.all(other, one.name != other.name + '.tar.gz'))
              paused:
                description: "If true, the sandbox is paused: its files stay, its processes end, and its lifetime and its compute bill stand still. When it resumes, `command` runs again. A Sandbox that has not started yet does not start."
                type: boolean
              projectEnvironment:
                description: >-
                  The name of an environment that is saved in the Lizard project, whose variables
                  the sandbox gets. `env` and `envFrom` override them. `default` is the project's
                  default one, with its GitHub access. A SandboxPolicy has to allow the name.
                  Unset, the sandbox gets nothing from the project.
                maxLength: 40
                type: string
                x-kubernetes-validations:
                - message: "it is empty: write a value"
                  reason: FieldValueForbidden
                  rule: self != ''
              readinessProbe:
                description: >-
                  The Sandbox is Ready only while this answers. As in a Pod, it is asked every 10
                  seconds, three failures in a row take Ready away, and nothing is restarted for
                  that.
                properties:
                  exec:
                    description: "Always refused, since a Sandbox's probe runs no command: wait for it in the last entry of setup."
                    maxProperties: 16
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - message: "a Sandbox's probe runs no command: wait for it in the last entry of setup"
                      reason: FieldValueForbidden
                      rule: "false"
                  failureThreshold:
                    description: "Always refused, since the timing of a Sandbox's probe is fixed: remove this field."
                    maximum: 2147483647.0
                    minimum: 0.0
                    type: integer
                    x-kubernetes-validations:
                    - message: "the timing of a Sandbox's probe is fixed: remove this field"
                      reason: FieldValueForbidden
                      rule: "false"
                  grpc:
                    description: "Always refused, since a Sandbox's probe has only port and path: write readinessProbe: {port: 3000}."
                    maxProperties: 16
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - message: "a Sandbox's probe has only port and path: write readinessProbe: {port: 3000}"
                      reason: FieldValueForbidden
                      rule: "false"
                  httpGet:
                    description: "Always refused, since a Sandbox's probe has only port and path: write readinessProbe: {port: 3000, path: /healthz}."
                    maxProperties: 16
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - message: "a Sandbox's probe has only port and path: write readinessProbe: {port: 3000, path: /healthz}"
                      reason: FieldValueForbidden
                      rule: "false"
                  initialDelaySeconds:
                    description: "Always refused, since the timing of a Sandbox's probe is fixed: remove this field."
                    maximum: 2147483647.0
                    minimum: 0.0
                    type: integer
                    x-kubernetes-validations:
                    - message: "the timing of a Sandbox's probe is fixed: remove this field"
                      reason: FieldValueForbidden
                      rule: "false"
                  path:
                    description: >-
                      A path that has to answer an HTTP GET with a status from 200 to 399, such as
                      `/healthz`. Redirects to the same host are followed.
                    maxLength: 1024
                    type: string
                    x-kubernetes-validations:
                    - message: write a path that starts with '/', and percent-encode spaces and non-ASCII
                      reason: FieldValueForbidden
                      rule: self.matches('^/[!-~]*$')
                  periodSeconds:
                    description: "Always refused, since the timing of a Sandbox's probe is fixed: remove this field."
                    maximum: 2147483647.0
                    minimum: 0.0
                    type: integer
                    x-kubernetes-validations:
                    - message: "the timing of a Sandbox's probe is fixed: remove this field"
                      reason: FieldValueForbidden
                      rule: "false"
                  port:
                    description: The TCP port. Without `path`, it is enough that something listens on it.
                    format: int32
                    maximum: 65535.0
                    minimum: 1.0
                    type: integer
                  successThreshold:
                    description: "Always refused, since the timing of a Sandbox's probe is fixed: remove this field."
                    maximum: 2147483647.0
                    minimum: 0.0
                    type: integer
                    x-kubernetes-validations:
                    - message: "the timing of a Sandbox's probe is fixed: remove this field"
                      reason: FieldValueForbidden
                      rule: "false"
                  tcpSocket:
                    description: "Always refused, since a Sandbox's probe has only port and path: write readinessProbe: {port: 3000}."
                    maxProperties: 16
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - message: "a Sandbox's probe has only port and path: write readinessProbe: {port: 3000}"
                      reason: FieldValueForbidden
                      rule: "false"
                  timeoutSeconds:
                    description: "Always refused, since the timing of a Sandbox's probe is fixed: remove this field."
                    maximum: 2147483647.0
                    minimum: 0.0
                    type: integer
                    x-kubernetes-validations:
                    - message: "the timing of a Sandbox's probe is fixed: remove this field"
                      reason: FieldValueForbidden
                      rule: "false"
                type: object
                x-kubernetes-validations:
                - message: "write the port that has to answer, such as {port: 3000}"
                  reason: FieldValueForbidden
                  rule: >-
                    has(self.port) || has(self.httpGet) || has(self.tcpSocket) || has(self.exec) ||
                    has(self.grpc)
              region:
                description: "Where it runs, such as `us-east-1`. Default: the volume's or the source's region, or else a SandboxPolicy's, or else Lizard's choice."
                maxLength: 63
                type: string
                x-kubernetes-validations:
                - message: "it is empty: write a value"
                  reason: FieldValueForbidden
                  rule: self != ''
              restartPolicy:
                description: "`Never`, the default, makes `command` a job. `Always` runs it again whenever it exits, with backoff, and replaces a sandbox that Lizard lost, for what is left of `lifetime`."
                enum:
                - Never
                - Always
                type: string
              setup:
                description: >-
                  Shell commands that run in order, as root, before the Sandbox is Ready. Each
                  runs under `sh -e`, so it stops at its first line that fails. That ends the Sandbox
                  as `Failed`, with its output in the Secret `<name>-output`.
                items:
                  maxLength: 32768
                  type: string
                  x-kubernetes-validations:
                  - message: "it is empty: write a value"
                    reason: FieldValueForbidden
                    rule: self != ''
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              size:
                description: "The machine: `nano`, `mini`, `small` (2 vCPU, 4 GiB), `medium`, `large` or `big`, each twice the one before. `nano` is too small for `interpreter`, so give it `template: base`. Only `small`, `medium` and `large` take a volume. Default: a SandboxPolicy's, or else the operator's `--default-size` (small)."
                maxLength: 63
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: "write the name of a size: nano, mini, small, medium, large or big"
                  reason: FieldValueForbidden
                  rule: type(self) in [string] && (self.matches('^[0-9]*[A-Za-z]'))
              source:
                description: >-
                  A disk to start from in place of a template, or a running Sandbox to fork. It
                  also decides the size.
                properties:
                  memory:
                    description: "If true, the Sandbox of `sandboxRef` is forked: copied with its memory and its processes, and with no snapshot. A fork has the variables, network limits and region of its source, which must have no Volume. It takes no `tags`."
                    type: boolean
                  sandboxRef:
                    description: >-
                      Another Sandbox, whose disk is copied once it is Ready. The copy goes through
                      the SandboxSnapshot `<name>-source`, which the operator makes and deletes.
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
                  snapshotRef:
                    description: A SandboxSnapshot. The Sandbox waits until it is `Available`.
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
                type: object
                x-kubernetes-validations:
                - message: write exactly one of snapshotRef and sandboxRef
                  reason: FieldValueForbidden
                  rule: has(self.snapshotRef) != has(self.sandboxRef)
                - message: "a snapshot has no memory: remove memory"
                  reason: FieldValueForbidden
                  rule: "!has(self.memory) || !self.memory || !has(self.snapshotRef)"
              tags:
                additionalProperties:
                  maxLength: 255
                  type: string
                description: >-
                  Your own notes on the sandbox, stored as its `metadata` at Lizard. Keys that
                  start with `k8s-` are the operator's.
                maxProperties: 60
                type: object
                x-kubernetes-validations:
                - message: "keys that start with k8s- are the operator's: choose another"
                  reason: FieldValueForbidden
                  rule: self.all(key, !key.startsWith('k8s-'))
                - message: write keys of 1 to 63 characters
                  reason: FieldValueForbidden
                  rule: self.all(key, size(key) >= 1 && size(key) <= 63)
              template:
                description: "The image to boot, such as `base` (Alpine), `interpreter` (Python, Node and Jupyter) or `desktop`. Default: `desktop` if the field `desktop` is set, or else a SandboxPolicy's, or else the operator's `--default-template` (interpreter)."
                maxLength: 63
                type: string
                x-kubernetes-validations:
                - message: "it is empty: write a value"
                  reason: FieldValueForbidden
                  rule: self != ''
              ttlAfterFinished:
                description: >-
                  How long to keep this object once it has finished, such as `10m` or `0s`. By
                  default it is kept. Not honoured on an object that Argo CD or Flux tracks, since
                  they would create it, and a new sandbox, again.
                maxLength: 64
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: >-
                    write whole numbers of d, h, m and s, largest unit first, such as 90s, 1h30m or
                    14d
                  reason: FieldValueForbidden
                  rule: >-
                    type(self) in [string] && (self != '' &&
                    self.matches('^([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,7}m)?([0-9]{1,9}s)?$'))
              updatePolicy:
                description: "`Reject`, the default, refuses an edit of a fixed field. With `Recreate`, such an edit starts the object afresh, finished or not, with a whole lifetime. The old sandbox is paused, and deleted with its disk once Lizard has accepted the new one. Until then, undoing the edit brings it back. With `Rolling`, the old sandbox serves until the new one is Ready, and serves on if the new one fails. That needs room for both, and no `volumeRef`."
                enum:
                - Reject
                - Recreate
                - Rolling
                type: string
              volumeRef:
                description: >-
                  A Volume to mount at `/workspace`. The Sandbox waits until the Volume exists
                  and no other sandbox has it.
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
              workingDir:
                description: "The folder in which `setup` and `command` run. It is made if it is missing. Default: `/root`."
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: write an absolute path, such as /app
                  reason: FieldValueForbidden
                  rule: self.startsWith('/')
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
              completionTime:
                description: When it finished.
                format: date-time
                maxLength: 40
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
              earlierCost:
                description: >-
                  The part of `estimatedCost` that is for runs before the last restart,
                  replacement or sleep.
                maxLength: 32
                type: string
              estimatedCost:
                description: >-
                  Price times running time over all of this object's starts, in US dollars, as of
                  the last change of `phase`. Not an invoice.
                maxLength: 32
                type: string
              exitCode:
                description: "The exit code of the step that ended it: a job's command, or a step that failed before that."
                format: int32
                maximum: 255.0
                minimum: 0.0
                type: integer
              expirationTime:
                description: When its lifetime ends. Absent when that is `unlimited`, and while it is paused.
                format: date-time
                maxLength: 40
                type: string
              idleTimeout:
                description: The `idleTimeout` in force. Absent if it has never had one.
                maxLength: 64
                x-kubernetes-int-or-string: true
              keepPausedFor:
                description: The `keepPausedFor` in force. Absent when that is `unlimited`.
                maxLength: 64
                x-kubernetes-int-or-string: true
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
              lifetime:
                description: >-
                  The lifetime in force. It differs from `spec.lifetime` while an edit is pending
                  or has been refused.
                maxLength: 64
                x-kubernetes-int-or-string: true
              log:
                description: The whole log of `setup` and `command`, if it was saved to a store.
                properties:
                  archive:
                    description: True if it was a folder, and so was saved as a .tar.gz.
                    type: boolean
                  name:
                    description: Its name in `spec.outputs`, or `output` for the log.
                    maxLength: 63
                    type: string
                  sha256:
                    description: The SHA-256 of those, in hex.
                    maxLength: 64
                    type: string
                  size:
                    description: How many bytes were saved.
                    format: int64
                    maximum: 9007199254740991.0
                    minimum: 0.0
                    type: integer
                  url:
                    description: Where it is in the store. Absent if it is in the Secret `<name>-output`.
                    maxLength: 1100
                    type: string
                required:
                - name
                - sha256
                - size
                type: object
              network:
                description: >-
                  The network limits that it has from a SandboxPolicy's defaults, if
                  `spec.network` is unset.
                properties:
                  allowedHosts:
                    description: "With `egress: AllowList`: names such as `api.example.com` or `*.example.com`, which open ports 80 and 443, and public IPv4 addresses or ranges, which open every port. Once any name is listed, Lizard also lets DNS queries out, and code in the sandbox can send data through those. For code that you do not trust, use `egress: None` or list only addresses."
                    items:
                      maxLength: 253
                      type: string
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
              observedActiveUntil:
                description: >-
                  What the annotation `sandbox.lizard.build/active-until` said when it was put to
                  sleep. A later time wakes it.
                format: date-time
                maxLength: 40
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
              observedRestart:
                description: >-
                  The value of the annotation `sandbox.lizard.build/restart` that has been acted
                  on.
                maxLength: 255
                type: string
              outputError:
                description: >-
                  Which outputs could not be saved, and why. It fails the job, whatever its exit
                  code.
                maxLength: 4096
                type: string
              outputSecretName:
                description: >-
                  The Secret whose key `output` has the last 64 KiB that the step wrote, to
                  either stream.
                maxLength: 253
                type: string
              outputStore:
                description: "The store that its results go to: the spec's, or else a SandboxPolicy's."
                properties:
                  secretRef:
                    description: "A Secret with the label `sandbox.lizard.build/share: \"true\"`, and the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. It may also have AWS_SESSION_TOKEN, AWS_REGION, and an AWS_ENDPOINT_URL that the operator's `--output-endpoints` lists. The sandbox gets none of them."
                    properties:
                      name:
                        description: The name of the object, in the same namespace.
                        maxLength: 253
                        type: string
                    required:
                    - name
                    type: object
                  url:
                    description: "`s3://bucket` or `s3://bucket/prefix`. Below it, each namespace has a folder of its own."
                    maxLength: 255
                    type: string
                required:
                - secretRef
                - url
                type: object
              outputs:
                description: >-
                  Those of `spec.outputs` that were saved. It is written together with
                  `outputSecretName`.
                items:
                  description: An output, or the log, as it was saved.
                  properties:
                    archive:
                      description: True if it was a folder, and so was saved as a .tar.gz.
                      type: boolean
                    name:
                      description: Its name in `spec.outputs`, or `output` for the log.
                      maxLength: 63
                      type: string
                    sha256:
                      description: The SHA-256 of those, in hex.
                      maxLength: 64
                      type: string
                    size:
                      description: How many bytes were saved.
                      format: int64
                      maximum: 9007199254740991.0
                      minimum: 0.0
                      type: integer
                    url:
                      description: Where it is in the store. Absent if it is in the Secret `<name>-output`.
                      maxLength: 1100
                      type: string
                  required:
                  - name
                  - sha256
                  - size
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
              overriddenLifetime:
                description: "The lifetime that the spec asks for, if `lifetime` stands in for it: after a restore from a backup that is older than an extension, or for an `unlimited` sandbox from the gateway that no pod owns."
                maxLength: 64
                x-kubernetes-int-or-string: true
              pauseTime:
                description: Since when it has been paused.
                format: date-time
                maxLength: 40
                type: string
              phase:
                description: >-
                  Pending, Starting, Running, Sleeping, Paused or Terminating, and at last
                  Succeeded, Failed, Expired or Lost. Programs should read `conditions` instead.
                maxLength: 63
                type: string
              pricePerHour:
                description: What Lizard charges for an hour of it, in US dollars.
                maxLength: 32
                type: string
              projectID:
                description: The Lizard project that holds it.
                maxLength: 255
                type: string
              refusedDefaults:
                description: "After a create that was turned down: a hash of the defaults that it had. When they change, it is tried again."
                maxLength: 63
                type: string
              region:
                description: The region that it runs in.
                maxLength: 255
                type: string
              requestedPauseTime:
                description: >-
                  When `keepPausedFor` began to count. It does so only during a sleep, or while
                  `paused` or `onExpiry` asks for the pause.
                format: date-time
                maxLength: 40
                type: string
              restartCount:
                description: "How often `restartPolicy: Always` has run the command again or replaced a lost sandbox, since the object last started afresh."
                format: int32
                maximum: 2147483647.0
                minimum: 0.0
                type: integer
              resumeTime:
                description: When it was last resumed.
                format: date-time
                maxLength: 40
                type: string
              runningTime:
                description: >-
                  How much of its lifetime it had used when it was last paused, or replaced after
                  a loss.
                maxLength: 64
                x-kubernetes-int-or-string: true
              sandboxID:
                description: The sandbox's id at Lizard, as the SDK's `Sandbox.connect` takes it.
                maxLength: 255
                type: string
              size:
                description: The size that it was started with.
                maxLength: 255
                type: string
              sleepTime:
                description: >-
                  When it was put to sleep. It is written before the pause is sent, and stays
                  until the sandbox runs again.
                format: date-time
                maxLength: 40
                type: string
              specHash:
                description: A hash of the fixed fields that it was started from.
                maxLength: 63
                type: string
              startTime:
                description: When it started.
                format: date-time
                maxLength: 40
                type: string
              step:
                description: "The step that it was last seen at: `files`, `setup[0]` and so on, `command`, or `done` if it has no command."
                maxLength: 63
                type: string
              stopTime:
                description: >-
                  When the job was stopped because its lifetime was over, if it has `outputs` or
                  a store. The sandbox then stays until they are saved.
                format: date-time
                maxLength: 40
                type: string
              template:
                description: The template that it was started from.
                maxLength: 255
                type: string
              update:
                description: "The update that `updatePolicy: Rolling` has under way, or that has failed."
                properties:
                  message:
                    description: The same in words.
                    maxLength: 1024
                    type: string
                  observedGeneration:
                    description: The `metadata.generation` that the reason is about.
                    format: int64
                    maximum: 9007199254740991.0
                    minimum: 0.0
                    type: integer
                  outputSecretName:
                    description: "After a failure: the Secret whose key `output` has the last 64 KiB that the new sandbox's last step wrote."
                    maxLength: 253
                    type: string
                  reason:
                    description: What the update waits for or has stalled on, as the reason of a condition.
                    maxLength: 63
                    type: string
                  sandboxID:
                    description: The new sandbox's id at Lizard, while there is one.
                    maxLength: 255
                    type: string
                  serving:
                    description: Whether the old sandbox would be Ready but for the update.
                    type: boolean
                  stalled:
                    description: Whether the update needs a person.
                    type: boolean
                  step:
                    description: The step that the new sandbox was last seen at.
                    maxLength: 63
                    type: string
                  stepTime:
                    description: When it was first seen at that step.
                    format: date-time
                    maxLength: 40
                    type: string
                required:
                - message
                - observedGeneration
                - reason
                type: object
              waking:
                description: >-
                  True from when the operator takes up a wake until the sandbox would be Ready
                  again, whatever the conditions are about.
                type: boolean
            type: object
            x-kubernetes-map-type: atomic
        title: Sandbox
        type: object
    selectableFields:
    - jsonPath: .status.account
    - jsonPath: .status.phase
    served: true
    storage: true
    subresources:
      status: {}
