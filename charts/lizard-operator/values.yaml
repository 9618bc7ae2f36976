# A value that is null or empty has the default that stands here. The exceptions are `resources`, the security contexts and
# `labels`, where null removes a default, and `replicas`, where it leaves the number to an autoscaler.

# The operator's own account, for objects that name none. It may be left empty if there are `accounts`.
lizard:
  # The Secret in the release's namespace that holds the API key. A new key takes effect without a restart.
  existingSecret: ""
  secretKey: api-key
  # Fail if that Secret is missing. Turn this off if it is made during or after the install.
  verifySecret: true
  # The project that holds the sandboxes. `docker run --rm -e LIZARD_API_KEY IMAGE check` lists the ids.
  projectID: ""
  # Empty is the hosted service.
  apiURL: ""

# LizardAccounts: each is a name and the fields of its spec. The Secrets are in the release's namespace.
#   - name: team-a
#     secretRef: {name: team-a-key, key: api-key}
#     projectID: PROJECT
#     namespaceSelector: {matchLabels: {team: a}}
accounts: []

# SandboxPolicies: each is a name, a namespace that exists, and the fields of its spec.
#   - name: team
#     namespace: search
#     limits: {running: 25}
#     budget: {usd: "50"}
policies: []
# Start nothing in a namespace that has no SandboxPolicy.
requirePolicy: false

# What tells this cluster's sandboxes and volumes from others' in the same project. Empty is the UID of kube-system.
# Set it at the first install, to find them again from a rebuilt cluster.
clusterID: ""

# The namespaces to watch. Empty is all.
namespaces: []

# For a Sandbox that names none. Empty is the operator's own default.
defaults:
  template: ""
  size: ""
  lifetime: ""
# A Sandbox that asks for longer is stalled. Empty is no limit. At least defaults.lifetime, which is 1h if empty.
maxLifetime: ""
# Where an outputStore may be: aws for S3 itself, the URL of another server such as https://minio.example.com:9000, or none.
outputEndpoints: [aws]

# The keys of up to 8 labels of a Sandbox that the metric of its cost also has: team becomes label_team.
costLabels: []

log:
  format: json
  level: info

image:
  # A parent chart's global.imageRegistry applies unless this names a registry other than localhost.
  repository: localhost/lizard-operator
  # Empty is the chart's appVersion.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  # A parent chart's global.imagePullSecrets are added to these.
  pullSecrets: []

# Where several releases share a cluster, only one has crds.install and rbac.userRoles.
crds:
  install: true
rbac:
  # Create the ClusterRoles lizard-view, lizard-edit and lizard-agent.
  userRoles: true
  # Grant the operator its rights everywhere even if `namespaces` is set.
  clusterWide: false
  # Serve LizardAccounts that are applied apart from this chart, even if `namespaces` is set or `lizard` is empty.
  accounts: false

# Run against an emulator in the cluster. It needs no account, runs nothing, and forgets everything when it restarts.
# Its project is `emulator`, so leave lizard.projectID and lizard.apiURL empty.
emulator:
  enabled: false
  # A fixed address for its Service, for a cluster that has no DNS.
  clusterIP: ""

# Lets pods use Lizard's SDK with their ServiceAccount and no key. It widens the ClusterRole lizard-agent to all that the
# SDK does: commands, making volumes and snapshots, and destroying those that it made.
gateway:
  enabled: false
  replicas: 2
  # How long a replica that is being replaced lets running commands finish.
  drainTimeout: 10m15s
  # The Secrets of LizardAccounts that are applied apart from this chart. It can read these and those of `accounts`.
  accountSecrets: []
  # It serves HTTPS from a CA that the operator makes and renews. Set one of these to bring a certificate of your own.
  # Either way, the CA is published in each watched namespace as the ConfigMap lizard-gateway-ca.
  tls:
    # A kubernetes.io/tls Secret in the release's namespace.
    existingSecret: ""
    # A cert-manager issuer, such as {name: internal-ca, kind: ClusterIssuer}.
    issuerRef: {}
  # Serve plain HTTP instead, for a mesh that encrypts the network. Each sidecar then needs --plain-http.
  plainHTTP: false
  # A fixed address for its Service, for a cluster that has no DNS.
  clusterIP: ""
  # The groups, besides cluster administrators, that may reach it through the API server's proxy, as kubectl lizard
  # does. It still asks each call for a session.
  proxyGroups: []
  # Say in a ConfigMap in kube-public where it is. Without that, kubectl lizard needs --gateway-url.
  publishAddress: true
  # Like the values of these names below, which are the operator's alone.
  affinity: {}
  topologySpreadConstraints: []
  extraArgs: []
  extraEnv: []

# Gives each ExposedPort with a `route` a URL that never changes, and that wakes its sandbox. The gateway's pods serve it.
router:
  enabled: false
  # Each route has one host directly under it. Sandboxes choose what is served there, so take a domain that nothing
  # else of yours is under. URLs are https, unless this begins with http://. It may end with a port.
  domain: ""
  # The router speaks plain HTTP. Enable one of these for what stands in front of it, with a certificate for *.DOMAIN.
  ingress:
    enabled: false
    className: ""
    # A kubernetes.io/tls Secret in the release's namespace. Empty leaves the certificate to the ingress controller.
    tlsSecret: ""
    annotations: {}
  httpRoute:
    enabled: false
    # The Gateways to attach to, such as [{name: public, namespace: gateways}].
    parentRefs: []
    annotations: {}

# The way to Lizard, such as http://proxy.example.com:3128. The API server is always reached directly.
proxy:
  url: ""

# A ConfigMap with PEM certificates to trust besides the public ones.
extraCA:
  configMap: ""
  key: ca.crt

replicas: 2
podDisruptionBudget:
  enabled: true
# The requests cover about 5,000 sandboxes. docs/reference/performance.md has larger fleets.
resources:
  requests:
    cpu: 10m
    memory: 64Mi
  limits:
    memory: 512Mi

podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

nodeSelector: {}
tolerations: []
# Empty prefers a node of its own for each replica.
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""

fullnameOverride: ""
commonLabels: {}
podLabels: {}
podAnnotations: {}
# More flags for `lizard-operator run`, such as --orphans=report.
extraArgs: []
extraEnv: []

networkPolicy:
  enabled: false
  # Who may read the metrics, as NetworkPolicy peers. Empty is every pod in the cluster.
  metricsFrom: []
  # Who may call the gateway. Empty is every pod in `namespaces`. For kubectl lizard, add the API server's ipBlock.
  gatewayFrom: []
  # Who may call the router, such as the ingress controller's pods. Empty is anyone.
  routerFrom: []
  # TCP ports of the API server, of Lizard and of AWS. DNS, and ports in each apiURL, proxy.url and URL of outputEndpoints, are added.
  egressPorts: [443, 6443]

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

prometheusRule:
  enabled: false
  labels: {}

dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
  namespace: ""
