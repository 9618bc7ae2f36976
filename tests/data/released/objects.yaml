# What record.py has a released operator work on. `released` has a policy, and `released-open` has none.
apiVersion: sandbox.lizard.build/v1alpha1
kind: LizardAccount
metadata: {name: released}
spec:
  secretRef: {name: released-key}
  projectID: test-project
  apiURL: LIZARD_URL
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: released}}
---
apiVersion: sandbox.lizard.build/v1alpha1
kind: SandboxPolicy
metadata: {name: team, namespace: released}
spec:
  defaults: {lifetime: 2h}
  limits: {running: 10}
  budget: {usd: "500"}
---
apiVersion: v1
kind: Secret
metadata: {name: settings, namespace: released, labels: {sandbox.lizard.build/share: "true"}}
stringData: {WORD: hello}
---
apiVersion: sandbox.lizard.build/v1alpha1
kind: Volume
metadata: {name: data, namespace: released}
spec: {sizeGB: 1}
---
# With Recreate, any change in how a spec is hashed would replace it.
apiVersion: sandbox.lizard.build/v1alpha1
kind: Sandbox
metadata: {name: server, namespace: released}
spec:
  updatePolicy: Recreate
  lifetime: unlimited
  volumeRef: {name: data}
  tags: {team: search}
  envFrom: [{secretRef: {name: settings}}]
  files: [{path: /root/index.html, content: hello, mode: "0644"}]
  command: [python3, -m, http.server, "8000"]
  readinessProbe: {port: 8000}
---
apiVersion: sandbox.lizard.build/v1alpha1
kind: ExposedPort
metadata: {name: web, namespace: released}
spec: {sandboxRef: {name: server}, port: 8000}
---
apiVersion: sandbox.lizard.build/v1alpha1
kind: Sandbox
metadata: {name: job, namespace: released}
spec:
  setup: [echo setup >>steps]
  command: [sh, -c, "echo command >>steps; echo waiting; until [ -e go ]; do sleep 0.1; done; cat steps"]
---
apiVersion: sandbox.lizard.build/v1alpha1
kind: Sandbox
metadata: {name: finished, namespace: released}
spec: {command: [echo, done]}
---
# record.py pauses it.
apiVersion: sandbox.lizard.build/v1alpha1
kind: Sandbox
metadata: {name: paused, namespace: released}
spec: {setup: [echo setup >>steps]}
---
apiVersion: sandbox.lizard.build/v1alpha1
kind: Sandbox
metadata: {name: in-account, namespace: released}
spec: {accountRef: {name: released}}
---
apiVersion: sandbox.lizard.build/v1alpha1
kind: SandboxSnapshot
metadata: {name: saved, namespace: released}
spec: {sandboxRef: {name: in-account}}
---
# The test restores it without its status, as a backup would, so that only its intent and its tags lead to it.
apiVersion: sandbox.lizard.build/v1alpha1
kind: Sandbox
metadata: {name: restored, namespace: released-open}
spec: {}
---
apiVersion: sandbox.lizard.build/v1alpha1
kind: Volume
metadata: {name: models, namespace: released-open}
spec: {existingName: models}
---
apiVersion: sandbox.lizard.build/v1alpha1
kind: Sandbox
metadata: {name: reader, namespace: released-open}
spec: {volumeRef: {name: models}}
