# Runs e2b_agent.py, which is plain E2B code, with no key.
# It needs the chart with gateway.enabled=true, and the image of the Containerfile beside it.
#
#   kubectl apply -f examples/agents/e2b.yaml
#   kubectl wait --for=condition=Complete --timeout=2m job/e2b
#   kubectl logs job/e2b -c agent
apiVersion: v1
kind: ServiceAccount
metadata: {name: e2b}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: e2b}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: lizard-agent}
subjects: [{kind: ServiceAccount, name: e2b}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: e2b}
spec:
  template:
    spec:
      serviceAccountName: e2b
      automountServiceAccountToken: false                   # it calls only the gateway
      restartPolicy: Never
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: agent
          image: localhost/example-agents:1
          command: [python3, /agents/e2b_agent.py]
          env:
            - {name: E2B_API_URL, value: "http://127.0.0.1:8787"}
            - {name: E2B_SANDBOX_URL, value: "http://127.0.0.1:8787"}
            - {name: E2B_API_KEY, value: e2b_00}            # the SDK insists on one
            - {name: E2B_DOMAIN, value: e2b.invalid}        # so that nothing falls back to E2B's hosts
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      initContainers:
        - name: lizard
          image: localhost/lizard-operator:0.1.0
          restartPolicy: Always                             # a native sidecar, so the Job completes
          args: [sidecar]
          env:
            - {name: LIZARD_OPERATOR_GATEWAY_URL, value: "https://lizard-operator-gateway.lizard-system.svc"}
            - {name: LIZARD_OPERATOR_GATEWAY_CA, value: /var/run/secrets/lizard/ca.crt}
            - {name: LIZARD_OPERATOR_HTTP_ADDR, value: "[::]:8788"}
          startupProbe: {httpGet: {path: /healthz, port: 8788}, periodSeconds: 1, failureThreshold: 30}
          volumeMounts: [{name: lizard-token, mountPath: /var/run/secrets/lizard, readOnly: true}]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumes:
        - name: lizard-token
          projected:
            sources:
              - serviceAccountToken: {audience: lizard-gateway, path: token}
              - configMap: {name: lizard-gateway-ca, items: [{key: ca.crt, path: ca.crt}]}
