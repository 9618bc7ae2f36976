//! The flags that say which cluster to reach, and as whom.

use std::path::PathBuf;

use clap::Args;
use lizard_crds::Lifetime;

use super::{
    login::Login,
    values::{namespace, optional_path, wait_limit},
};

#[derive(Args, Default)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The namespace. Default: that of the context
    #[arg(short, long, global = true, value_parser = namespace)]
    pub namespace: Option<String>,
    /// The kubeconfig context to use
    #[arg(long, global = true)]
    pub context: Option<String>,
    /// The kubeconfig file to use. Default: KUBECONFIG, or ~/.kube/config
    #[arg(long, global = true, value_name = "FILE", value_parser = optional_path())]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig cluster to use
    #[arg(long, global = true)]
    pub cluster: Option<String>,
    /// The kubeconfig user to use
    #[arg(long, global = true)]
    pub user: Option<String>,
    /// A user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    pub impersonate: Option<String>,
    /// A group to impersonate. It can be repeated
    #[arg(long, global = true, value_name = "GROUP")]
    pub as_group: Vec<String>,
    #[command(flatten)]
    pub login: Login,
    /// Reach the gateway here, and not through the API server
    #[arg(long, global = true, env = "LIZARD_GATEWAY_URL", value_name = "URL")]
    pub gateway_url: Option<String>,
    /// Allow an http --gateway-url that is not on loopback, as when a mesh encrypts the network
    #[arg(long, global = true, env = "LIZARD_PLAIN_HTTP", value_parser = clap::builder::BoolishValueParser::new())]
    pub plain_http: bool,
    /// How long to wait for the operator. It does not limit a command in a sandbox
    #[arg(long, global = true, default_value = "15m", value_name = "DURATION", value_parser = wait_limit)]
    pub timeout: Option<Lifetime>,
    /// How long to keep trying when the connection to the cluster or the sandbox fails
    #[arg(long, global = true, default_value = "1m", value_name = "DURATION", value_parser = wait_limit)]
    pub reconnect_timeout: Option<Lifetime>,
}
