//! The rows about the cluster: its version, the CRDs, RBAC and the cluster id.

use anyhow::anyhow;
use k8s_openapi::api::core::v1::Namespace;
use kube::Api;
use lizard_daemon::cluster::{self, Scope};

use super::{paused, table::Table};
use crate::{flags, preflight};

/// Gives the client and the cluster id.
pub async fn run(table: &mut Table, placement: &flags::Placement) -> Option<(kube::Client, Option<String>)> {
    let connected = async {
        let kube = cluster::connect().await?;
        anyhow::Ok((lizard_daemon::preflight::api_server(&kube).await?, kube))
    };
    let kube = match connected.await {
        Ok((version, kube)) => {
            table.report("cluster", Ok(format!("Kubernetes {version}")));
            kube
        }
        Err(error) => {
            table.report("cluster", Err(error));
            Table::skip(&["CRDs", "RBAC", "cluster id"], "needs the cluster");
            return None;
        }
    };
    let scopes = placement.scopes();
    let crds = async {
        lizard_daemon::preflight::crds(&kube, &lizard_crds::definitions()).await?;
        preflight::spec_policy(&kube, &scopes, placement.home(&kube)).await
    };
    table.report("CRDs", crds.await.map(|policy| format!("installed, with every field of this version; {policy}")));
    let lease_namespace = placement.lease_namespace(&kube);
    for name in scopes.iter().filter_map(Scope::namespace).chain(lease_namespace) {
        // Only an administrator may be able to tell. For anyone else a missing namespace shows as missing RBAC.
        if let Ok(None) = cluster::request(Api::<Namespace>::all(kube.clone()).get_opt(name)).await {
            table.report(
                "namespace",
                Err(anyhow!("{name} does not exist: create it, or correct the flag that names it")),
            );
        }
    }
    let rbac = preflight::rbac(&kube, &scopes, lease_namespace).await;
    table.report(
        "RBAC",
        rbac.map(|()| "the identity that runs this check has every right that the operator needs".into()),
    );
    match preflight::ledger(&kube, placement.home(&kube)).await {
        Ok(()) => Table::row("budgets", "ok", "their ledgers can be kept"),
        Err(error) => Table::skip(&["budgets"], &format!("no budget can be kept: {error}")),
    }
    let id = preflight::identity(&kube, placement.cluster_id.as_deref()).await.map(|identity| identity.id);
    let cluster_id = id.as_ref().ok().cloned();
    table.report("cluster id", id);
    match paused::describe(&kube, &scopes).await {
        Ok(detail) => Table::row("paused disks", "ok", &detail),
        // The rows above have the cause.
        Err(error) => Table::skip(&["paused disks"], &format!("{error:#}")),
    }
    Some((kube, cluster_id))
}
