#!/usr/bin/env bash
# Runs a command beside a one-node cluster with a real kubelet and containerd.
#
#   cluster.sh IMAGE_ARCHIVE COMMAND...    COMMAND also gets --kubeconfig and --node-address
#   cluster.sh --check                     only says what this machine lacks
#
# Everything is in private network, mount and PID namespaces: it reaches nothing outside, and ends with the command.
# Pods are told to ask the node for DNS, and nothing answers there unless the command starts a server.
# TEST_KUBERNETES_VERSION chooses among the versions that `./dev tools` installs. Without it, the newest runs.
set -euo pipefail
self=$(readlink -f "${BASH_SOURCE[0]}")
tools=${self%/tests/node/*}/.dev/tools
export PATH=${TEST_KUBERNETES_VERSION:+$tools/kubernetes-$TEST_KUBERNETES_VERSION/bin:}$tools/cluster/bin:$PATH:/usr/sbin

readonly node=10.88.0.1 pods=10.88.0.0/24 services=10.89.0.0/24
readonly work=/run/node
readonly pause=localhost/pause:1

fail() {
  echo "cluster.sh: $*" >&2
  exit 1
}

check_machine() {
  local program packages
  packages=$(xargs <"${self%/*}/debian-packages.txt")
  ((EUID == 0)) || fail "a node needs root. Or name a cluster of your own: ./dev e2e --help"
  for program in buildah busybox chromium containerd /usr/lib/cni/bridge dnsmasq ip iptables openssl runc socat \
    tinyproxy; do
    command -v "$program" >/dev/null || fail "$program is missing. On Debian, run: apt-get install $packages"
  done
}

daemon() { "$@" >"$work/$1.log" 2>&1 & }

eventually() {
  local deadline=$((SECONDS + 120))
  until "$@" >"$work/attempt" 2>&1; do
    ((SECONDS < deadline)) || fail "\`$*\` kept failing: $(tail -n 15 "$work/attempt" "$work"/*.log)"
    sleep 0.3
  done
}

isolate_files() {
  local folder setting
  for folder in /run /var/log /var/lib/kubelet /var/lib/cni; do
    mount --mkdir -t tmpfs tmpfs "$folder"
  done
  mount --make-rshared /
  mkdir -p "$work/cni"

  # The kubelet wants these values, and would set them for the whole machine. It sees copies that have them already.
  for folder in /proc/sys/kernel /proc/sys/vm; do
    mount --bind -o ro "$folder" "$folder"
  done
  for setting in kernel/panic=10 kernel/panic_on_oops=1 vm/overcommit_memory=1; do
    echo "${setting#*=}" >"$work/${setting#*/}"
    mount --bind "$work/${setting#*/}" "/proc/sys/${setting%=*}"
  done
}

make_network() {
  ip link set lo up
  ip link add cni0 up type bridge
  ip address add "$node/${pods#*/}" dev cni0
  # The bridge is the only interface. Without a route, packets for Services are refused before iptables sees them.
  ip route add default dev cni0
  cat >"$work/cni/pods.conflist" <<JSON
{"name": "pods", "cniVersion": "0.4.0", "plugins": [{
  "type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "subnet": "$pods"}
}]}
JSON
}

start_control_plane() {
  local token
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >"$work/users.csv"
  openssl genpkey -quiet -algorithm RSA -out "$work/tokens.key"
  cat >"$KUBECONFIG" <<YAML
clusters: [{name: node, cluster: {server: "https://$node:6443", certificate-authority: $work/apiserver.crt}}]
users: [{name: admin, user: {token: "$token"}}]
contexts: [{name: node, context: {cluster: node, user: admin}}]
current-context: node
YAML
  chmod 600 "$KUBECONFIG"

  ETCD_UNSUPPORTED_ARCH=arm64 daemon etcd --data-dir="$work/etcd"
  # Streamed lists need a newer etcd than conda-forge has.
  daemon kube-apiserver --etcd-servers=http://127.0.0.1:2379 --feature-gates=WatchList=false \
    --advertise-address=$node --cert-dir=$work --service-cluster-ip-range=$services \
    --authorization-mode=RBAC --token-auth-file=$work/users.csv --kubelet-preferred-address-types=InternalIP \
    --service-account-issuer=https://kubernetes.default.svc \
    --service-account-key-file=$work/tokens.key --service-account-signing-key-file=$work/tokens.key
  eventually kubectl get --raw /readyz

  local alone=(--kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0)
  daemon kube-scheduler "${alone[@]}"
  daemon kube-controller-manager "${alone[@]}" --flex-volume-plugin-dir=$work/plugins \
    --root-ca-file=$work/apiserver.crt --service-account-private-key-file=$work/tokens.key
}

load_image() { ctr --namespace k8s.io images import --snapshotter native "$1"; }

# With no cgroups, AppArmor or overlays, so that it also runs inside a container.
start_containerd() {
  cat >"$work/containerd.toml" <<TOML
version = 2
root = "$work/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
disable_apparmor = true
disable_cgroup = true
restrict_oom_score_adj = true
sandbox_image = "$pause"
cni.bin_dir = "/usr/lib/cni"
cni.conf_dir = "$work/cni"
containerd.snapshotter = "native"
TOML
  daemon containerd --config "$work/containerd.toml"

  # Every pod needs a container that only waits, and the usual one cannot be pulled.
  mkdir "$work/pause"
  cp "$(command -v busybox)" "$work/pause/sleep"
  printf '%s\n' 'FROM scratch' 'COPY sleep /' 'USER 65535' 'CMD ["/sleep", "1000d"]' >"$work/pause/Containerfile"
  buildah --root "$work/buildah" --storage-driver vfs build --quiet \
    --tag "docker-archive:$work/pause.tar:$pause" "$work/pause" >/dev/null
  eventually load_image "$work/pause.tar"
}

start_node() {
  cat >"$work/kubelet.yaml" <<YAML
kind: KubeletConfiguration
apiVersion: kubelet.config.k8s.io/v1beta1
clusterDNS: [$node]
clusterDomain: cluster.local
resolvConf: ""
volumePluginDir: $work/plugins
# A changed Secret reaches its pods this soon.
syncFrequency: 3s
# Only this network namespace can reach the kubelet.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
# The machine's cgroups, memory and disk are not this kubelet's to manage.
cgroupsPerQOS: false
enforceNodeAllocatable: []
evictionHard: {memory.available: 1Mi}
failSwapOn: false
featureGates: {KubeletInUserNamespace: true}
imageGCHighThresholdPercent: 100
localStorageCapacityIsolation: false
makeIPTablesUtilChains: false
YAML
  local this_node=(--kubeconfig="$KUBECONFIG" --hostname-override=node)
  daemon kubelet "${this_node[@]}" --node-ip=$node --config=$work/kubelet.yaml
  # The zeros leave the machine's conntrack settings alone.
  daemon kube-proxy "${this_node[@]}" --cluster-cidr=$pods --masquerade-all --oom-score-adj=0 \
    --conntrack-max-per-core=0 --conntrack-tcp-timeout-close-wait=0 --conntrack-tcp-timeout-established=0
  eventually kubectl wait node/node --for=condition=Ready --timeout=0
  eventually kubectl get serviceaccount default
}

if (($$ != 1)) || [[ ${1:-} != --inside ]]; then
  check_machine
  [[ ${1:?name an image archive and a command} != --check ]] || exit 0
  exec unshare --net --mount --pid --fork --mount-proc --kill-child "$self" --inside "$@"
fi

# As process 1, this shell would otherwise ignore both.
trap 'exit 130' INT TERM
unset HTTPS_PROXY https_proxy HTTP_PROXY http_proxy
export KUBECONFIG=$work/kubeconfig HOME=$work/home
isolate_files
make_network
start_control_plane
start_containerd
load_image "$2" >/dev/null
start_node
echo "==> The node runs $(kubelet --version)"
"${@:3}" --kubeconfig "$KUBECONFIG" --node-address $node
