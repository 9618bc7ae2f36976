# In a pod, with its ServiceAccount mounted. tests/tests/e2e/connecting/setup.rs explains the fields.

- name: no kubeconfig
  pod: true
  env: &no-kubeconfig {KUBERNETES_SERVICE_HOST: 127.0.0.1, KUBERNETES_SERVICE_PORT: <other>, KUBECONFIG: absent}
  reaches: other in its-own, Bearer the-pods

- name: an IPv6 cluster
  pod: true
  env: {KUBERNETES_SERVICE_HOST: "::1", KUBERNETES_SERVICE_PORT: <ipv6>, KUBECONFIG: absent}
  reaches: ipv6 in its-own, Bearer the-pods

- name: POD_NAMESPACE
  pod: true
  env: {<<: *no-kubeconfig, POD_NAMESPACE: named}
  reaches: other in named, Bearer the-pods

- name: a context with only a namespace, as set-context leaves in a CI job
  pod: true
  files: {config: "{current-context: a, contexts: [{name: a, context: {cluster: '', user: '', namespace: team}}]}"}
  env: &kubeconfig {<<: *no-kubeconfig, KUBECONFIG: ""}
  reaches: other in team, Bearer the-pods

- name: a kubeconfig wins, but for a namespace that it lacks
  pod: true
  env: *kubeconfig
  reaches: main in its-own, Bearer alice

- name: a kubeconfig that names the namespace default
  pod: true
  context: {namespace: default}
  env: *kubeconfig
  reaches: main in default, Bearer alice

- name: a broken kubeconfig does not lead to the pod's own cluster
  pod: true
  files: {config: "clusters: ["}
  env: *kubeconfig
  says: [.kube/config]

- name: the variables, and no ServiceAccount
  env: *kubeconfig
  reaches: main in default, Bearer alice
