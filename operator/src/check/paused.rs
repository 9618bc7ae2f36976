//! The row that names the paused sandboxes. Their disks bill and have no deadline, so they are easy to forget.

use anyhow::Context;
use jiff::Timestamp;
use lizard_controllers::object::Object;
use lizard_crds::{Duration, Sandbox};
use lizard_daemon::cluster::{self, Scope};

/// More would not fit a line. `kubectl lizard status` has them all.
const MOST_NAMED: usize = 20;

pub async fn describe(kube: &kube::Client, scopes: &[Scope]) -> anyhow::Result<String> {
    let mut paused = Vec::new();
    for scope in scopes {
        let listed = cluster::request(scope.api::<Object<Sandbox>>(kube).list(&Default::default())).await;
        for sandbox in listed.with_context(|| format!("cannot list the Sandboxes in {scope}"))? {
            let name = format!("{}/{}", sandbox.namespace(), sandbox.name());
            paused.extend(sandbox.status.paused_since().map(|since| (since, name)));
        }
    }
    if paused.is_empty() {
        return Ok("none".to_owned());
    }
    paused.sort();
    let age = |since| Duration::saturating_from(Timestamp::now().duration_since(since));
    let oldest = paused.iter().take(MOST_NAMED).map(|(since, name)| format!("{name} for {}", age(*since)));
    Ok(format!("{} billing, oldest first: {}", paused.len(), oldest.collect::<Vec<_>>().join(", ")))
}
