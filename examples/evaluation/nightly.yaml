# Runs a few tasks every night, from the template of setup.yaml. Build the image from the Containerfile beside this one.
#
#   kubectl apply -f examples/evaluation/nightly.yaml
#   kubectl create job tonight --from=cronjob/evaluation    # to try it now
#
# Each run is a batch with its Job's name, and `kubectl lizard results tonight` has its scores for a week.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: evaluation
spec:
  schedule: "0 2 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # The same command follows the batch that it has made, so a pod that is evicted runs no task twice.
      backoffLimit: 2
      template:
        spec:
          serviceAccountName: evaluation
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: batch
              image: localhost/kubectl-lizard:0.1.0
              command: [kubectl-lizard, batch, $(JOB), --from=solver, --items=tasks.jsonl, --retries=1, --ttl=7d]
              workingDir: /tasks
              env:
                - name: JOB
                  valueFrom:
                    fieldRef:
                      fieldPath: metadata.labels['batch.kubernetes.io/job-name']
              volumeMounts:
                - {name: tasks, mountPath: /tasks}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
          volumes:
            - name: tasks
              configMap:
                name: nightly-tasks
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: nightly-tasks
data:
  tasks.jsonl: |
    {"name": "sorted", "numbers": [1, 2, 3], "answer": 2}
    {"name": "reversed", "numbers": [9, 5, 1], "answer": 5, "flaky": true}
    {"name": "even", "numbers": [1, 2, 3, 4], "answer": 2.5}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: evaluation
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: evaluation
rules:
  - apiGroups: [sandbox.lizard.build]
    resources: [sandboxbatches]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [sandbox.lizard.build]
    resources: [sandboxtemplates]
    verbs: [get]
  # For the items.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: evaluation
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: evaluation}
subjects:
  - {kind: ServiceAccount, name: evaluation}
