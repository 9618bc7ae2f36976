# What each user of backend.py gets, and the rights of the backend. After `./dev demo --keep`:
#
#   kubectl apply -f examples/chat/workspace.yaml
#   export LIZARD_API_URL=$LIZARD_GATEWAY_URL LIZARD_API_KEY=$(kubectl create token chat --audience lizard-gateway)
#   .dev/tools/sdk/bin/python examples/chat/backend.py &
#   curl -s --retry 9 --retry-connrefused -d 'open("notes.txt", "a").write("milk")' 127.0.0.1:${PORT:-8000}/ada@example.com
#   kubectl wait --for=jsonpath={.status.phase}=Sleeping --timeout=15m lsb -l app=chat
#   curl -s -d 'print(open("notes.txt").read())' 127.0.0.1:${PORT:-8000}/ada@example.com
#   kill $!
#
# Export IDLE_TIMEOUT=5s first, so as not to wait ten minutes. In a pod, give the backend the sidecar of
# examples/agents/unchanged.yaml in place of the two variables.
apiVersion: sandbox.lizard.build/v1alpha1
kind: SandboxTemplate
metadata: {name: workspace}
spec:
  metadata:
    labels: {app: chat}
  sandbox:
    template: interpreter
    size: mini
    keepPausedFor: 90d                  # a user who stays away for longer starts afresh
    network: {egress: None}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: chat}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: chat}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: lizard-agent}
subjects: [{kind: ServiceAccount, name: chat}]
