# What the operator needs, and no more. The tests run it with these roles alone.
---
# Bind with a ClusterRoleBinding, or with a RoleBinding in each of --namespaces.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lizard-operator
rules:
  - apiGroups: [sandbox.lizard.build]
    resources: [sandboxes, volumes, exposedports, sandboxsnapshots, sandboxbatches]
    verbs: [get, list, watch, patch]
  - apiGroups: [sandbox.lizard.build]
    resources: [sandboxes/status, volumes/status, exposedports/status, sandboxsnapshots/status, sandboxbatches/status]
    verbs: [patch]
  - apiGroups: [sandbox.lizard.build]
    resources: [sandboxpolicies, sandboxtemplates]
    verbs: [get, list, watch]
  - apiGroups: [sandbox.lizard.build]
    resources: [sandboxpolicies/status]
    verbs: [patch]
  # For ttlAfterFinished, and when the Pod that owns one ends.
  - apiGroups: [sandbox.lizard.build]
    resources: [sandboxes, sandboxbatches]
    verbs: [delete]
  # For the items of batches.
  - apiGroups: [sandbox.lizard.build]
    resources: [sandboxes]
    verbs: [create]
  # For source.sandboxRef.
  - apiGroups: [sandbox.lizard.build]
    resources: [sandboxsnapshots]
    verbs: [create, delete]
  - apiGroups: [sandbox.lizard.build]
    resources: [sandboxsessions]
    verbs: [get, list, watch, delete]
  # For the output of a finished job, which kubectl lizard logs asks for.
  - apiGroups: [sandbox.lizard.build]
    resources: [sandboxsessions/status]
    verbs: [patch]
  # These three watches ask for metadata only.
  # Secrets are read for env and files, and written for ports, output and desktops.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [configmaps, pods]
    verbs: [get, list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  # For the Lease that keeps a second release out of a namespace. RBAC cannot limit a create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [lizard-operator-release]
    verbs: [get, list, watch, update]
---
# Bind with a ClusterRoleBinding. With --cluster-id the operator also runs without it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lizard-operator-cluster-id
rules:
  # The UID of kube-system is the default cluster id, and its age tells the sweeper which sandboxes are older than this
  # cluster. Any other namespace is read only to tell whether one of --namespaces has been deleted.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  # To see a release that watches all namespaces.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [lizard-operator-release]
    verbs: [list]
---
# For --leader-elect, and for the record of which sandboxes this cluster has started, without which the sweeper only
# reports what an earlier process left. Bind with a RoleBinding in --operator-namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lizard-operator-leader-election
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update]
---
# For LizardAccounts. Bind with a ClusterRoleBinding, even with --namespaces, unless the operator has --accounts=false.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lizard-operator-accounts
rules:
  - apiGroups: [sandbox.lizard.build]
    resources: [lizardaccounts]
    verbs: [get, list, watch, patch]
  - apiGroups: [sandbox.lizard.build]
    resources: [lizardaccounts/status]
    verbs: [patch]
  # For their labels.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
---
# For the keys of LizardAccounts. Bind with a RoleBinding in --operator-namespace. The watch asks for metadata only.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lizard-operator-account-keys
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch]
---
# For the copies of API keys, with which cleanup finishes if a key's Secret is deleted. Bind with a RoleBinding in
# --operator-namespace. The name is that of --key-copies.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lizard-operator-key-copies
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [lizard-operator-key-copies]
    verbs: [get, update]
  # Not needed if that Secret exists.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
---
# For budgets and limits on starts, whose counts are kept in ConfigMaps. Bind with a RoleBinding in --operator-namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lizard-operator-ledger
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, delete]
---
# For --gateway-secret. Bind as lizard-operator is bound. A server-side apply is the only create that a name can limit.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lizard-operator-gateway-ca
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [lizard-gateway-ca]
    verbs: [create, patch]
  # To notice new ones. With --namespaces this is not used.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
---
# For --gateway-secret. Bind with a RoleBinding in --operator-namespace, and narrow it to that Secret with resourceNames.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: lizard-operator-gateway-secret
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch]
  # For --gateway-hosts.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, patch]
