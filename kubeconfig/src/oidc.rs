//! The auth provider `oidc`, the only one that kubectl still has.
//!
//! A refresh token may work only once, so renewing means locking and rewriting the kubeconfig. That is left to kubectl.

use std::process::Stdio;

use anyhow::{Result, anyhow, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use serde_json::Value;
use tokio::process::Command;

use crate::{files::Kubeconfig, schema::AuthProvider, target::Target};

/// kubectl renews a token only within this many seconds of its end.
const MARGIN_SECONDS: i64 = 10;

/// The ID token, and when to ask again.
pub async fn token(provider: &AuthProvider, target: &Target) -> Result<(String, Timestamp)> {
    ensure!(
        provider.name == "oidc",
        "kubectl has dropped the auth-provider {:?}: get a new kubeconfig, which has a credential plugin instead",
        provider.name
    );
    if let Some(token) = unexpired(provider) {
        return Ok(token);
    }
    let overrides = &target.overrides;
    let mut kubectl = Command::new("kubectl");
    kubectl.args(["get", "--raw=/version", "--request-timeout=1m"]).stdin(Stdio::null()).stdout(Stdio::null());
    kubectl.arg("--kubeconfig").arg(&overrides.kubeconfig);
    kubectl.args(["--context", &overrides.context, "--cluster", &overrides.cluster, "--user", &target.user_name]);
    // What counts is the token in the file, which may be new even if kubectl is missing or its request fails.
    let _ = kubectl.kill_on_drop(true).status().await;

    let kubeconfig = Kubeconfig::read(&overrides.kubeconfig)?;
    let renewed = kubeconfig.users.get(&target.user_name).and_then(|user| unexpired(user.auth_provider.as_ref()?));
    renewed.ok_or_else(|| anyhow!("the OIDC token has expired, and no kubectl in PATH could renew it: log in again"))
}

fn unexpired(provider: &AuthProvider) -> Option<(String, Timestamp)> {
    let token = provider.config.get("id-token")?;
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    let expiry = serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()? as i64;
    let renew_at = Timestamp::from_second(expiry.saturating_sub(MARGIN_SECONDS)).ok()?;
    (Timestamp::now() < renew_at).then(|| (token.clone(), renew_at))
}
