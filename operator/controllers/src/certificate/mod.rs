//! The gateway's certificate: issuing and renewing it, and telling each served namespace whom to trust.
//!
//! ```text
//!  keyring --> a Secret in the operator's namespace --+--> tls.crt, tls.key --> mounted by the gateway
//!                                                     +--> ca.crt ----------> a ConfigMap in each namespace
//! ```
//!
//! - The operator does this, so that the gateway, which callers can reach, holds no CA's key and writes no ConfigMap.
//! - Only what has been stored is published, so a crash or a change of leader leaves no caller with a CA that was lost.
//! - Every write is a server-side apply, because RBAC can hold that to one name, and cannot do so for a create.

mod keyring;
mod publisher;
mod secret;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use kube::api::{ObjectMeta, PatchParams};
use lizard_daemon::cluster::{self, Scope};
use tokio::sync::watch;

use crate::{cli, context::Context};

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// What callers should trust, in PEM. `None` until the Secret has been read.
type Bundle = Option<Arc<str>>;

/// The tasks of a leader, none of which ends. There are none without `--gateway-secret`.
pub fn tasks(context: &Arc<Context>, flags: &cli::Run, scopes: &[Scope]) -> Vec<BoxFuture<'static, ()>> {
    let Some(name) = flags.gateway_secret.clone() else { return Vec::new() };
    let (bundle, bundles) = watch::channel(None);
    let namespace = flags.placement.home(&context.kube).to_owned();
    let secret = secret::Controller::new(context.clone(), namespace, name, flags.gateway_hosts.clone(), bundle);
    vec![secret.run().boxed(), publisher::run(context, scopes, bundles).boxed()]
}

/// They mark an object as ours, and let an uninstall find it.
fn labels() -> BTreeMap<String, String> {
    [("app.kubernetes.io/name", publisher::CONFIG_MAP), ("app.kubernetes.io/managed-by", cluster::MANAGER)]
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .into()
}

/// For an apply that replaces the very version that was read. Without one it overwrites nobody else's fields.
fn applying(name: &str, resource_version: Option<String>) -> (ObjectMeta, PatchParams) {
    let params = PatchParams { force: resource_version.is_some(), ..PatchParams::apply(cluster::MANAGER) };
    (ObjectMeta { name: Some(name.to_owned()), labels: Some(labels()), resource_version, ..Default::default() }, params)
}
