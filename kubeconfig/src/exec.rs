//! Running a credential plugin, such as `aws eks get-token` or `kubelogin`.

use std::{
    io::{ErrorKind, IsTerminal},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::process::Command;

use crate::{
    files::{field, first_document},
    schema::{Cluster, Exec},
    tls::Trust,
};

const API_VERSIONS: [&str; 2] = ["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"];
/// The extension of a cluster that is meant for the plugin.
const EXTENSION: &str = "client.authentication.k8s.io/exec";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub token: String,
    pub client_certificate_data: String,
    pub client_key_data: String,
    pub expiration_timestamp: Option<Timestamp>,
}

/// It has no deadline, since a person may have to log in with a browser.
pub async fn run(exec: &Exec, cluster: &Cluster, trust: &Trust) -> Result<Status> {
    // Only the program is ever named, since its arguments may hold secrets.
    let plugin = format!("the credential plugin {}", exec.command.display());
    ensure!(
        API_VERSIONS.contains(&exec.api_version.as_str()),
        "{plugin} has the apiVersion {:?}, which kubectl refuses too: upgrade it, and get a new kubeconfig",
        exec.api_version
    );
    // Input that is piped in belongs to the user's command.
    let is_interactive = exec.interactive_mode != "Never" && std::io::stdin().is_terminal();
    ensure!(
        is_interactive || exec.interactive_mode != "Always",
        "{plugin} has interactiveMode: Always, and standard input is no terminal: set it to IfAvailable"
    );
    let mut spec = json!({"interactive": is_interactive});
    if exec.provide_cluster_info {
        spec["cluster"] = cluster_info(cluster, trust);
    }
    let request = json!({"apiVersion": exec.api_version, "kind": "ExecCredential", "spec": spec});

    let mut command = Command::new(in_own_path(&exec.command));
    command.args(&exec.args).envs(exec.env.iter().map(|variable| (&variable.name, &variable.value)));
    command.env("KUBERNETES_EXEC_INFO", request.to_string()).kill_on_drop(true);
    command.stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() }).stdout(Stdio::piped());
    let child = command.spawn().map_err(|error| match (error.kind(), exec.install_hint.trim()) {
        (ErrorKind::NotFound, "") => anyhow!("{plugin} was not found: install it, or add its folder to PATH"),
        (ErrorKind::NotFound, hint) => anyhow!("{plugin} was not found: {hint}"),
        _ => anyhow!("cannot run {plugin}: {error}"),
    })?;
    let output = child.wait_with_output().await?;
    ensure!(output.status.success(), "{plugin} failed ({}): see what it printed, and log in again", output.status);
    parse(&output.stdout, &exec.api_version)
        .map_err(|error| anyhow!("cannot use what {plugin} printed ({error}): run it by hand to see why"))
}

/// Rust would look in a PATH that the kubeconfig sets for the plugin, and Go looks in ours.
fn in_own_path(command: &Path) -> PathBuf {
    let is_program = |path: &PathBuf| {
        path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
    };
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&folders).map(|folder| folder.join(command)).find(is_program);
    found.unwrap_or_else(|| command.to_owned())
}

fn cluster_info(cluster: &Cluster, trust: &Trust) -> Value {
    let authority = if let Trust::Authorities(pem) = trust { BASE64_STANDARD.encode(pem) } else { String::new() };
    let config = cluster.extensions.iter().find(|extension| extension.name == EXTENSION);
    let mut info = json!({
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": authority,
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
        "config": config.map(|config| &config.extension),
    });
    if let Some(fields) = info.as_object_mut() {
        fields.retain(|_, value| *value != "" && *value != false);
    }
    info
}

fn parse(output: &[u8], api_version: &str) -> Result<Status> {
    let reply = first_document(output)?;
    let status: Status = field(&reply, "status")?;
    if status.token.is_empty() && status.client_certificate_data.is_empty() {
        bail!("it has neither a token nor a certificate");
    }
    let version: String = field(&reply, "apiVersion")?;
    ensure!(version.is_empty() || version == api_version, "its apiVersion is not the kubeconfig's {api_version}");
    Ok(status)
}
