//! The row that says whether another cluster starts sandboxes under this cluster's id, in one account.

use std::collections::HashSet;

use anyhow::{anyhow, bail};
use futures::{StreamExt, TryStreamExt};
use jiff::{SignedDuration, Timestamp};
use lizard_client::{Class, Client};
use lizard_controllers::{
    object::Object,
    ownership::{
        TaggedSandbox,
        provenance::{Provenance, Survey, read_history},
    },
    remote::{Call, RemoteSandbox},
};
use lizard_crds::Sandbox;
use lizard_daemon::cluster;

use super::table::Table;
use crate::flags::Placement;

const TAG_READS_AT_ONCE: usize = 16;

/// The cluster that is being checked.
#[derive(Clone, Copy)]
pub struct Here<'a> {
    pub kube: &'a kube::Client,
    pub placement: &'a Placement,
    pub cluster_id: &'a str,
}

/// `indent` sets the row under that of its LizardAccount.
pub async fn run(table: &mut Table, indent: &str, client: &Client, project: &str, here: Here<'_>) {
    let row = format!("{indent}other clusters");
    match bound_ids(here).await {
        Ok(bound) => drop(table.report(&row, look(client, project, &bound, here).await)),
        // The rows of the CRDs and of RBAC tell why.
        Err(_) => Table::skip(&[&row], "needs the list of Sandboxes"),
    }
}

async fn bound_ids(here: Here<'_>) -> Result<HashSet<String>, cluster::Error> {
    let mut ids = HashSet::new();
    for scope in here.placement.scopes() {
        let objects = cluster::request(scope.api::<Object<Sandbox>>(here.kube).list(&Default::default())).await?;
        ids.extend(objects.into_iter().filter_map(|object| object.status.sandbox_id));
    }
    Ok(ids)
}

async fn look(client: &Client, project: &str, bound: &HashSet<String>, here: Here<'_>) -> anyhow::Result<String> {
    let Here { kube, placement, cluster_id } = here;
    let unbound =
        read_unbound(client, project, bound).await.map_err(|error| anyhow!(Call::Resync.explain(&error).message))?;
    let scopes = placement.scopes();
    let ours: Vec<_> = unbound.iter().filter_map(|remote| TaggedSandbox::of(remote, cluster_id, &scopes)).collect();
    // After the tags, so that it has every start that they show.
    let home = placement.home(kube);
    let history = match read_history(kube, home).await {
        Ok(history) => history,
        Err(cluster::Error { code: Some(403), .. }) => Default::default(),
        Err(error) => bail!("cannot read the operator's history in namespace {home} ({error}): check the API server"),
    };
    let mut provenance = Provenance { history: history.into(), ..Default::default() };
    let now = Timestamp::now();
    provenance.survey = provenance.survey(&ours, SignedDuration::ZERO, now).map_or(Survey::Alone, Survey::Found);
    match provenance.other_cluster(now) {
        None => Ok("none is seen to use this cluster id".to_owned()),
        Some(other) => bail!("{}. Until then no volume is deleted", other.explain(cluster_id)),
    }
}

async fn read_unbound(
    client: &Client,
    project: &str,
    bound: &HashSet<String>,
) -> Result<Vec<RemoteSandbox>, lizard_client::Error> {
    let rows = client.list_sandboxes(&project.into()).await?.into_iter().filter(|row| !bound.contains(row.id.as_str()));
    let read = async |row: lizard_client::Sandbox| match client.get_sandbox(&row.id).await {
        Err(error) if error.class == Class::NotFound => Ok(RemoteSandbox::row(row)),
        answer => answer.map(RemoteSandbox::record),
    };
    futures::stream::iter(rows).map(read).buffer_unordered(TAG_READS_AT_ONCE).try_collect().await
}
