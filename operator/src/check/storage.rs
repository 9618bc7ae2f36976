//! The rows that name this cluster's volumes and snapshots in one account.

use anyhow::anyhow;
use lizard_client::Client;
use lizard_controllers::{
    ownership::naming::{is_snapshot_of, is_volume_of},
    remote::Call,
};
use lizard_crds::Reason;

use super::table::Table;

/// `indent` sets the rows under that of their LizardAccount.
pub async fn run(table: &mut Table, indent: &str, client: &Client, project: &str, cluster_id: &str) {
    table.report(&format!("{indent}volumes"), volumes(client, project, cluster_id).await);
    table.report(&format!("{indent}snapshots"), snapshots(client, project, cluster_id).await);
}

/// Volumes have no deadline, and retained ones have no object either, so this is where to see what still bills.
async fn volumes(client: &Client, project: &str, cluster_id: &str) -> anyhow::Result<String> {
    let all =
        client.list_volumes(&project.into()).await.map_err(|error| anyhow!(Call::Resync.explain(&error).message))?;
    Ok(billing(all.into_iter().map(|volume| volume.name).filter(|name| is_volume_of(cluster_id, None, name)).collect()))
}

/// Snapshots bill as volumes do. An account that cannot have any refuses the list, and is none the worse for that.
async fn snapshots(client: &Client, project: &str, cluster_id: &str) -> anyhow::Result<String> {
    let all = match client.list_snapshots(&project.into()).await.map_err(|error| Call::Resync.explain(&error)) {
        Ok(all) => all,
        Err(cause) if cause.reason == Reason::Refused => return Ok(format!("not offered: {}", cause.message)),
        Err(cause) => return Err(anyhow!(cause.message)),
    };
    Ok(billing(
        all.into_iter().map(|snapshot| snapshot.name).filter(|name| is_snapshot_of(cluster_id, None, name)).collect(),
    ))
}

fn billing(names: Vec<String>) -> String {
    format!("made by this cluster, and billing: {}", if names.is_empty() { "none".into() } else { names.join(", ") })
}
