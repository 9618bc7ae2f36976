//! The gateway's service inside this process, for `proxy` and `mcp`.

use std::{rc::Rc, time::Duration};

use anyhow::{Result, anyhow};
use kube::api::ListParams;
use lizard_crds::{Sandbox, names::PROXY_LABEL};
use lizard_gateway::local::{Local, Options};

use crate::{args::hint, cleanup::Cleanup, cluster::Cluster, gateway::Gateway};

/// The SDKs and MCP clients give up after a minute, and should be told why a sandbox has not started before they do.
const LONGEST_WAIT: Duration = Duration::from_secs(50);

/// Starts the service, which the cleanup closes.
pub async fn start(cluster: &Cluster, projects: &[String], cleanup: &Cleanup) -> Result<Rc<Local>> {
    // A wrong context or a missing role is reported here, and not as an exception in the person's program.
    let (sandboxes, one) = (cluster.api::<Sandbox>(), ListParams::default().limit(1));
    cluster.repeat(|| sandboxes.list_metadata(&one)).await?;
    let wait_limit = cluster.wait_limit.limit().map_or(LONGEST_WAIT, |limit| limit.signed().unsigned_abs());
    let options = Options {
        kube: cluster.kube.clone(),
        namespace: cluster.namespace.clone(),
        gateway: Gateway::require(cluster).await?.into_upstream(),
        projects: projects.to_vec(),
        operator_timeout: wait_limit.min(LONGEST_WAIT),
    };
    let local = Rc::new(Local::start(options).await?);

    let (first, last) = (local.clone(), local.clone());
    let show = hint(&format!("status -l {PROXY_LABEL}={}", local.id()), Some(&cluster.namespace));
    cleanup.defer("delete its sessions".to_owned(), false, async move { last.delete_sessions().await });
    cleanup.defer("delete its sandboxes".to_owned(), true, async move {
        first.close().await.map_err(|error| anyhow!("{error:#}\nEach ends with its lifetime, and `{show}` lists them"))
    });
    Ok(local)
}
