# Made by ./dev generate from crds/src.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sandboxsessions.sandbox.lizard.build
spec:
  group: sandbox.lizard.build
  names:
    categories:
    - lizard
    kind: SandboxSession
    plural: sandboxsessions
    singular: sandboxsession
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.sandboxRef.name
      name: Sandbox
      type: string
    - jsonPath: .spec.lifetime
      name: Lifetime
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "A pass to one Sandbox through the gateway: whoever has its token is root there, until its lifetime is over or it is deleted. kubectl lizard makes one for each command. It works from the moment that it exists, and it is deleted when it is over. It can also ask the operator for the output of a finished job."
        properties:
          spec:
            description: Which Sandbox it opens, for whom, and for how long. None of it can be edited.
            properties:
              allOutputs:
                description: "If true, what `outputKey` gets is the log and every output: their bytes if they are in the Secret, or else URLs of the store that work for 15 minutes."
                type: boolean
              batchItems:
                description: >-
                  The indexes of up to 200 items, such as `0-4,7`. If it is set, `sandboxRef`
                  names a SandboxBatch that has a store, and `outputKey` gets the results of those
                  items, with URLs of their files that work for 15 minutes.
                maxLength: 2048
                type: string
              lifetime:
                description: How long it lasts from its creation, such as `10m`. At most `12h`.
                maxLength: 64
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: write from 1s to 12h in whole numbers of h, m and s, such as 90s or 1h30m
                  reason: FieldValueForbidden
                  rule: >-
                    type(self) in [string] &&
                    (self.matches('^([0-9]{1,2}h)?([0-9]{1,3}m)?([0-9]{1,5}s)?$') && self.matches('[1-9]') && duration(self) <= duration('12h'))
              outputKey:
                description: >-
                  An X25519 public key, in base64. If it is set, the operator puts the output
                  that it kept of the Sandbox into `status.output`, encrypted to this key. That is how
                  `kubectl lizard logs` works without the right to read Secrets.
                maxLength: 44
                type: string
                x-kubernetes-validations:
                - message: write the 32 bytes of an X25519 public key in base64
                  reason: FieldValueForbidden
                  rule: size(self) == 44
              sandboxRef:
                description: The Sandbox that it opens.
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
                  uid:
                    description: Its `metadata.uid`.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: "it is empty: write a value"
                      reason: FieldValueForbidden
                      rule: self != ''
                required:
                - name
                - uid
                type: object
              tokenSHA256:
                description: >-
                  The SHA-256 of the token, in lower-case hex. The token is `<namespace>/<name of
                  this object>/<random text>`, and is sent to the gateway in the header
                  `X-Lizard-Session`.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: write the token's SHA-256 as 64 lower-case hex digits, and not the token
                  reason: FieldValueForbidden
                  rule: self.matches('^[0-9a-f]{64}$')
            required:
            - lifetime
            - sandboxRef
            - tokenSHA256
            type: object
            x-kubernetes-validations:
            - fieldPath: .sandboxRef
              message: "sandboxRef cannot be edited: create another SandboxSession"
              reason: FieldValueForbidden
              rule: "(has(self.sandboxRef) ? has(oldSelf.sandboxRef) && self.sandboxRef == oldSelf.sandboxRef : !has(oldSelf.sandboxRef)) || !(true)"
            - fieldPath: .tokenSHA256
              message: "tokenSHA256 cannot be edited: create another SandboxSession"
              reason: FieldValueForbidden
              rule: "(has(self.tokenSHA256) ? has(oldSelf.tokenSHA256) && self.tokenSHA256 == oldSelf.tokenSHA256 : !has(oldSelf.tokenSHA256)) || !(true)"
            - fieldPath: .lifetime
              message: "lifetime cannot be edited: create another SandboxSession"
              reason: FieldValueForbidden
              rule: "(has(self.lifetime) ? has(oldSelf.lifetime) && self.lifetime == oldSelf.lifetime : !has(oldSelf.lifetime)) || !(true)"
            - fieldPath: .outputKey
              message: "outputKey cannot be edited: create another SandboxSession"
              reason: FieldValueForbidden
              rule: "(has(self.outputKey) ? has(oldSelf.outputKey) && self.outputKey == oldSelf.outputKey : !has(oldSelf.outputKey)) || !(true)"
            - fieldPath: .allOutputs
              message: "allOutputs cannot be edited: create another SandboxSession"
              reason: FieldValueForbidden
              rule: "(has(self.allOutputs) ? has(oldSelf.allOutputs) && self.allOutputs == oldSelf.allOutputs : !has(oldSelf.allOutputs)) || !(true)"
            - fieldPath: .batchItems
              message: "batchItems cannot be edited: create another SandboxSession"
              reason: FieldValueForbidden
              rule: "(has(self.batchItems) ? has(oldSelf.batchItems) && self.batchItems == oldSelf.batchItems : !has(oldSelf.batchItems)) || !(true)"
            - fieldPath: .allOutputs
              message: "outputs are handed over only encrypted: write outputKey too"
              reason: FieldValueForbidden
              rule: "!(has(self.allOutputs) || has(self.batchItems)) || has(self.outputKey)"
          status:
            description: The operator's answer to `outputKey`. It is written once.
            properties:
              message:
                description: Why there is no output.
                maxLength: 2048
                type: string
              output:
                description: >-
                  The end of what the Sandbox's last step wrote, or all of its results with
                  `allOutputs`, encrypted to `outputKey`.
                maxLength: 1400000
                type: string
            type: object
        required:
        - spec
        title: SandboxSession
        type: object
    served: true
    storage: true
    subresources:
      status: {}
