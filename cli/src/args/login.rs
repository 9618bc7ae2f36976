//! kubectl's flags that take the place of a kubeconfig's fields.

use std::{path::PathBuf, time::Duration};

use clap::Args;

use super::values::{optional_path, request_limit};

#[derive(Args, Default)]
pub struct Login {
    /// The address of the API server
    #[arg(short, long, global = true, value_name = "URL")]
    pub server: Option<String>,
    /// The name that the API server's certificate has to have
    #[arg(long, global = true, value_name = "NAME")]
    pub tls_server_name: Option<String>,
    /// The CA of the API server's certificate
    #[arg(long, global = true, value_name = "FILE", value_parser = optional_path())]
    pub certificate_authority: Option<PathBuf>,
    /// Accept any certificate from the API server, which lets others read your credentials
    #[arg(long, global = true)]
    pub insecure_skip_tls_verify: bool,
    /// A bearer token for the API server
    #[arg(long = "token", global = true, value_name = "TOKEN")]
    pub bearer_token: Option<String>,
    /// A client certificate for the API server
    #[arg(long, global = true, value_name = "FILE", value_parser = optional_path())]
    pub client_certificate: Option<PathBuf>,
    /// The key of the client certificate
    #[arg(long, global = true, value_name = "FILE", value_parser = optional_path())]
    pub client_key: Option<PathBuf>,
    /// A UID to impersonate
    #[arg(long, global = true, value_name = "UID")]
    pub as_uid: Option<String>,
    /// How long the API server may take to answer one request, or 0 for no limit. Default: 1m
    #[arg(long, global = true, value_name = "DURATION", value_parser = request_limit)]
    pub request_timeout: Option<Duration>,
}
