//! The flags of `lizard-operator gateway` and `lizard-operator sidecar`.

use std::{net::SocketAddr, num::NonZeroU32, path::PathBuf};

use anyhow::ensure;
use clap::{ArgAction, Args, builder::BoolishValueParser};
use lizard_client::BaseUrl;
use lizard_crds::{Duration, route::RouterDomain};
use lizard_daemon::{
    flags::{address, label},
    logging::Format,
};

/// How the gateway and the sidecar serve.
#[derive(Args)]
pub struct Serving {
    /// Serve HTTPS with the PEM certificate chain in this file. It is read again when it changes
    #[arg(long, env = "LIZARD_OPERATOR_TLS_CERT", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,

    /// The PEM private key of --tls-cert
    #[arg(long, env = "LIZARD_OPERATOR_TLS_KEY", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,

    /// Drop a caller that sends nothing more of its body, or takes nothing more of the reply, for this long
    #[arg(long, env = "LIZARD_OPERATOR_STALL_TIMEOUT", default_value = "1m", value_parser = Duration::parse_positive)]
    pub stall_timeout: Duration,

    /// How long calls under way may go on after SIGTERM. Lizard lets a command run for 10m
    #[arg(long, env = "LIZARD_OPERATOR_DRAIN_TIMEOUT", default_value = "10m15s", value_parser = Duration::parse_positive)]
    pub drain_timeout: Duration,

    /// The form of log lines, which go to standard error
    #[arg(long, env = "LIZARD_OPERATOR_LOG_FORMAT", default_value = "text")]
    pub log_format: Format,
}

#[derive(Args)]
pub struct Gateway {
    /// Where to serve the API
    #[arg(long, env = "LIZARD_OPERATOR_ADDR", default_value = "127.0.0.1:8443", value_parser = address)]
    pub addr: SocketAddr,

    /// Where to serve /metrics, /healthz and /readyz
    #[arg(long, env = "LIZARD_OPERATOR_HTTP_ADDR", default_value = "127.0.0.1:8081", value_parser = address)]
    pub http_addr: SocketAddr,

    /// Where to serve the routes of ExposedPorts, in plain HTTP, to an ingress that has the certificate [default:
    /// nowhere]
    #[arg(long, env = "LIZARD_OPERATOR_ROUTER_ADDR", value_parser = address, requires = "router_domain")]
    pub router_addr: Option<SocketAddr>,

    /// The domain under which each route has its host, such as sandboxes.example.com. Add http:// or a port if visitors
    /// use those. The operator needs the same value
    #[arg(long, env = "LIZARD_OPERATOR_ROUTER_DOMAIN", requires = "router_addr")]
    pub router_domain: Option<RouterDomain>,

    /// Serve only the ServiceAccounts of these namespaces, separated by commas [default: all]
    #[arg(long, env = "LIZARD_OPERATOR_NAMESPACES", value_delimiter = ',', value_parser = label)]
    pub namespaces: Vec<String>,

    /// Where the Secrets of LizardAccounts are kept [default: the pod's or the kubeconfig's namespace]
    #[arg(long, env = "LIZARD_OPERATOR_OPERATOR_NAMESPACE", value_parser = label)]
    pub operator_namespace: Option<String>,

    /// Serve LizardAccounts, which takes the ClusterRole lizard-gateway-accounts [default: true, unless there is both
    /// an account of its own and --namespaces]
    #[arg(long, env = "LIZARD_OPERATOR_ACCOUNTS", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub accounts: Option<bool>,

    /// How long a create, or any other call, waits for the operator. The Python SDK gives up after 1m
    #[arg(long, env = "LIZARD_OPERATOR_CREATE_WAIT", default_value = "50s", value_parser = Duration::parse_positive)]
    pub create_wait: Duration,

    /// How many calls a second each pod or session may make to one replica, and a third of what a namespace may. Two
    /// seconds' worth may come at once
    #[arg(long, env = "LIZARD_OPERATOR_CALLS_PER_SECOND", default_value = "2000")]
    pub calls_per_second: NonZeroU32,

    /// The same for calls that read or change objects, such as a create, and apart from those for kills. Twenty seconds'
    /// worth may come at once
    #[arg(long, env = "LIZARD_OPERATOR_CLUSTER_CALLS_PER_SECOND", default_value = "100")]
    pub cluster_calls_per_second: NonZeroU32,

    /// How many threads serve calls [default: one for each core that it may use, up to 4]
    #[arg(long, env = "LIZARD_OPERATOR_THREADS", value_parser = clap::value_parser!(u8).range(1..))]
    pub threads: Option<u8>,

    /// Serve plain HTTP though --addr is not on loopback, as when a mesh encrypts the network
    #[arg(long, env = "LIZARD_OPERATOR_PLAIN_HTTP", value_parser = BoolishValueParser::new())]
    pub plain_http: bool,

    #[command(flatten)]
    pub serving: Serving,
}

impl Gateway {
    /// Each thread takes memory of its own, which a node with many cores must not multiply.
    pub fn threads(&self) -> usize {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        self.threads.map_or_else(|| cores().min(4), usize::from)
    }

    /// Refuses to let tokens cross the network in the clear unasked.
    pub fn validate(&self) -> anyhow::Result<()> {
        let has_tls = self.serving.tls_cert.is_some();
        ensure!(!(has_tls && self.plain_http), "--plain-http and --tls-cert are both set: unset one");
        ensure!(
            has_tls || self.plain_http || self.addr.ip().is_loopback(),
            "--addr is not on loopback, so tokens, commands and files would cross the network in the clear: set \
             --tls-cert and --tls-key, or --plain-http if a mesh encrypts them"
        );
        Ok(())
    }
}

#[derive(Args)]
pub struct Sidecar {
    /// The gateway, such as https://lizard-operator-gateway.lizard-system.svc
    #[arg(long, env = "LIZARD_OPERATOR_GATEWAY_URL")]
    pub gateway_url: BaseUrl,

    /// Trust only the PEM certificates in this file for an https gateway. It is read again when it changes [default:
    /// the system's]
    #[arg(long, env = "LIZARD_OPERATOR_GATEWAY_CA")]
    pub gateway_ca: Option<PathBuf>,

    /// Allow an http --gateway-url that is not on loopback, as when a mesh encrypts the network
    #[arg(long, env = "LIZARD_OPERATOR_PLAIN_HTTP", value_parser = BoolishValueParser::new())]
    pub plain_http: bool,

    /// A projected ServiceAccount token with the audience lizard-gateway. It is read again when it changes
    #[arg(long, env = "LIZARD_OPERATOR_TOKEN_FILE", default_value = "/var/run/secrets/lizard/token")]
    pub token_file: PathBuf,

    /// Where to serve the API. It has to be on loopback
    #[arg(long, env = "LIZARD_OPERATOR_ADDR", default_value = "127.0.0.1:8787", value_parser = address)]
    pub addr: SocketAddr,

    /// Where to serve /healthz, for a startup probe [default: nowhere]
    #[arg(long, env = "LIZARD_OPERATOR_HTTP_ADDR", value_parser = address)]
    pub http_addr: Option<SocketAddr>,

    #[command(flatten)]
    pub serving: Serving,
}
