# Runs declared.py, which makes its Sandbox through the Kubernetes API.
# It needs the chart with gateway.enabled=true, and the image of the Containerfile beside it.
#
#   kubectl apply -f examples/agents/declared.yaml
#   kubectl wait --for=condition=Complete --timeout=2m job/declared
#   kubectl logs job/declared -c agent
apiVersion: v1
kind: ServiceAccount
metadata: {name: declared}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: declared}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: lizard-agent}
subjects: [{kind: ServiceAccount, name: declared}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: declared}
spec:
  template:
    spec:
      serviceAccountName: declared
      restartPolicy: Never
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: agent
          image: localhost/example-agents:1
          command: [python3, /agents/declared.py]
          env:
            - {name: LIZARD_API_URL, value: "http://127.0.0.1:8787"}
            - {name: LIZARD_API_KEY, value: sidecar}        # any text: the SDK insists on one
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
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
