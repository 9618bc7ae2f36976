# A value that is null or empty has the default that stands here. The exceptions are `resources`, the security contexts and
# `labels`, where null removes a default, and `replicas`, where it leaves the number to an autoscaler.
#
# ./dev generate makes docs/reference/chart-values.md from the comment above each value.

# The operator's own account, for objects that name none. It may be left empty if there are `accounts`.
lizard:
  # The Secret in the release's namespace that holds the API key. A new key takes effect without a restart.
  existingSecret: ""
  # The key in that Secret.
  secretKey: api-key
  # Fail if that Secret or its key is missing, which `helm template` and Argo CD cannot check. Turn this off if the
  # Secret is made during or after the install.
  verifySecret: true
  # The project that holds the sandboxes. It is required with that Secret.
  # `docker run --rm -e LIZARD_API_KEY IMAGE check` lists the ids.
  projectID: ""
  # Where Lizard's API is. Empty is the hosted service.
  apiURL: ""

# LizardAccounts: each is a `name` and the fields of its spec. The Secrets are in the release's namespace.
#   - name: team-a
#     secretRef: {name: team-a-key, key: api-key}
#     projectID: PROJECT
#     namespaceSelector: {matchLabels: {team: a}}
accounts: []

# SandboxPolicies: each is a `name`, a `namespace` that exists, and the fields of its spec.
#   - name: team
#     namespace: search
#     limits: {running: 25}
#     budget: {usd: "50"}
policies: []
# Start nothing in a namespace that has no SandboxPolicy.
requirePolicy: false

# What tells this cluster's sandboxes and volumes from others' in the same project. Empty is the UID of `kube-system`.
# Set it at the first install, to find them again from a rebuilt cluster, and never change it.
clusterID: ""

# The namespaces to watch. Empty is all.
namespaces: []

defaults:
  # The template of a Sandbox that names none. Empty is `interpreter`.
  template: ""
  # The size of a Sandbox that names none. Empty is `small`.
  size: ""
  # The lifetime of a Sandbox that names none. Empty is `1h`.
  lifetime: ""
# A Sandbox that asks for a longer lifetime is stalled. Empty is no limit. It has to be at least `defaults.lifetime`.
maxLifetime: ""
# Where an `outputStore` may be: `aws` for S3 itself, the URL of another server such as https://minio.example.com:9000,
# or `none`.
outputEndpoints: [aws]

# The keys of up to 8 labels of a Sandbox that the metric of its cost also has: `team` becomes `label_team`.
costLabels: []

log:
  # `json` or `text`.
  format: json
  # `error`, `warn`, `info`, `debug` or `trace`.
  level: info

image:
  # A parent chart's `global.imageRegistry` applies unless this names a registry other than `localhost`.
  repository: localhost/lizard-operator
  # Empty is the chart's `appVersion`.
  tag: ""
  # A digest to pin the image to.
  digest: ""
  # As for any container.
  pullPolicy: IfNotPresent
  # A list such as `[{name: registry}]`. A parent chart's `global.imagePullSecrets` are added to these.
  pullSecrets: []

crds:
  # Install and upgrade the CRDs, and their admission policy. Where several releases share a cluster, only one does.
  install: true
rbac:
  # Create the ClusterRoles `lizard-view`, `lizard-edit` and `lizard-agent`. Where several releases share a cluster,
  # only one does.
  userRoles: true
  # Grant the operator its rights everywhere even if `namespaces` is set.
  clusterWide: false
  # Serve LizardAccounts that are applied apart from this chart, even if `namespaces` is set or `lizard` is empty.
  accounts: false

emulator:
  # Run against an emulator in the cluster. It needs no account, runs nothing, and forgets everything when it restarts.
  # Its project is `emulator`, so leave `lizard.projectID` and `lizard.apiURL` empty. The key is then optional.
  enabled: false
  # A fixed address for its Service, for a cluster that has no DNS.
  clusterIP: ""

gateway:
  # Let pods and `kubectl lizard` go inside sandboxes with no key. This widens the ClusterRole `lizard-agent` to all
  # that the SDK does: commands, making volumes and snapshots, and destroying those that it made.
  enabled: false
  # How many pods serve it.
  replicas: 2
  # How long a replica that is being replaced lets running commands finish.
  drainTimeout: 10m15s
  # The Secrets of LizardAccounts that are applied apart from this chart. It can read these and those of `accounts`.
  accountSecrets: []
  # It serves HTTPS from a CA that the operator makes and renews. Set one of these to bring a certificate of your own.
  # Either way, the CA is published in each watched namespace as the ConfigMap `lizard-gateway-ca`.
  tls:
    # A `kubernetes.io/tls` Secret in the release's namespace.
    existingSecret: ""
    # A cert-manager issuer, such as `{name: internal-ca, kind: ClusterIssuer}`.
    issuerRef: {}
  # Serve plain HTTP instead, for a mesh that encrypts the network. Each sidecar then needs --plain-http.
  plainHTTP: false
  # A fixed address for its Service, for a cluster that has no DNS.
  clusterIP: ""
  # The groups, besides cluster administrators, that may reach it through the API server's proxy, as `kubectl lizard`
  # does. It still asks each call for a session.
  proxyGroups: []
  # Say in a ConfigMap in `kube-public` where it is. Without that, `kubectl lizard` needs --gateway-url.
  publishAddress: true
  # As `affinity`, for the gateway's pods.
  affinity: {}
  # As `topologySpreadConstraints`, for the gateway's pods.
  topologySpreadConstraints: []
  # More flags for `lizard-operator gateway`.
  extraArgs: []
  # As `extraEnv`, for the gateway's pods.
  extraEnv: []

router:
  # Give each ExposedPort with a `route` a URL that never changes, and that wakes its sandbox. The gateway's pods serve it.
  enabled: false
  # Each route has one host directly under it. Sandboxes choose what is served there, so take a domain that nothing
  # else of yours is under. URLs are `https`, unless this begins with `http://`. It may end with a port.
  domain: ""
  # The router speaks plain HTTP, so something with a certificate for *.DOMAIN has to stand in front of it. Enable
  # either this or `httpRoute`.
  ingress:
    # Make an Ingress for *.DOMAIN.
    enabled: false
    # Its `ingressClassName`.
    className: ""
    # A `kubernetes.io/tls` Secret in the release's namespace. Empty leaves the certificate to the ingress controller.
    tlsSecret: ""
    # The annotations of the Ingress.
    annotations: {}
  httpRoute:
    # Make an HTTPRoute for *.DOMAIN.
    enabled: false
    # The Gateways to attach to, such as `[{name: public, namespace: gateways}]`.
    parentRefs: []
    # The annotations of the HTTPRoute.
    annotations: {}

proxy:
  # A proxy for `https` calls to Lizard, such as http://proxy.example.com:3128. The API server is always reached
  # directly. For a proxy with a password, set HTTPS_PROXY from a Secret in `extraEnv` instead.
  url: ""

extraCA:
  # A ConfigMap with PEM certificates to trust besides the public ones. It is read when a pod starts.
  configMap: ""
  # The key in that ConfigMap.
  key: ca.crt

# How many pods the operator has. One leads, and the others stand by.
replicas: 2
podDisruptionBudget:
  # Let only one replica be evicted at a time.
  enabled: true
# For every container of the chart. The requests cover about 5,000 sandboxes, and docs/reference/performance.md has
# larger fleets.
resources:
  requests:
    cpu: 10m
    memory: 64Mi
  limits:
    memory: 512Mi

# For every pod of the chart. Together with `securityContext`, the default meets the level `restricted`.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
# For every container of the chart.
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# For every pod of the chart.
nodeSelector: {}
# For every pod of the chart.
tolerations: []
# For the operator's pods. Empty prefers a node of its own for each replica.
affinity: {}
# For the operator's pods.
topologySpreadConstraints: []
# For every pod of the chart.
priorityClassName: ""

# What the names of the chart's objects begin with.
fullnameOverride: ""
# For every object of the chart.
commonLabels: {}
# For the operator's and the gateway's pods.
podLabels: {}
# For the operator's and the gateway's pods.
podAnnotations: {}
# More flags for `lizard-operator run`, such as --orphans=report.
extraArgs: []
# More variables for the operator's pods. One replaces the chart's own of that name.
extraEnv: []

networkPolicy:
  # Let in only scrapes and calls to the gateway and the router, and let out only DNS and `egressPorts`.
  enabled: false
  # Who may read the metrics, as NetworkPolicy peers. Empty is every pod in the cluster.
  metricsFrom: []
  # Who may call the gateway. Empty is every pod in `namespaces`. For `kubectl lizard`, add the API server's `ipBlock`.
  gatewayFrom: []
  # Who may call the router, such as the ingress controller's pods. Empty is anyone.
  routerFrom: []
  # The TCP ports of the API server, of Lizard and of AWS, at any address. The ports of each `apiURL` and of `proxy.url`
  # are added, and for the operator those of the URLs in `outputEndpoints`.
  egressPorts: [443, 6443]

serviceMonitor:
  # Make a ServiceMonitor, which needs the CRDs of the Prometheus Operator.
  enabled: false
  # How often to scrape.
  interval: 30s
  # The labels by which your Prometheus selects it.
  labels: {}

prometheusRule:
  # Make a PrometheusRule with the alerts, which needs the same CRDs.
  enabled: false
  # The labels by which your Prometheus selects it.
  labels: {}

dashboard:
  # Make a ConfigMap with the dashboard, for Grafana's sidecar.
  enabled: false
  # The labels by which that sidecar selects it.
  labels:
    grafana_dashboard: "1"
  # Where to put it. Empty is the release's namespace.
  namespace: ""
