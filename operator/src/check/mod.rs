//! `lizard-operator check`: says in one table whether the operator would work here, and if not, what to do.

mod accounts;
mod environment;
mod kubernetes;
mod other_clusters;
mod paused;
mod project;
mod storage;
mod table;
mod trial;

use std::io::Write;

use self::table::Table;
use lizard_client::Credentials;

use crate::flags;

/// Says whether every check passed.
pub async fn run(flags: &flags::Check) -> bool {
    if flags.create {
        let _ = writeln!(std::io::stdout(), "{}\n", trial::price_notice());
    }
    let mut table = Table::default();
    Table::row("CHECK", "RESULT", "DETAIL");
    let (kube, cluster_id) = kubernetes::run(&mut table, &flags.placement).await.unzip();
    let cluster_id = cluster_id.flatten();
    let mut has_accounts = false;
    if let Some(kube) = &kube {
        has_accounts = accounts::run(&mut table, kube, &flags.placement, cluster_id.as_deref()).await;
    }
    let credentials = if Credentials::are_given() || !has_accounts {
        project::check_own_account(&mut table).await
    } else {
        Table::skip(&["key", "project"], "the operator has no account of its own");
        None
    };
    if let Some(Credentials { client, project, .. }) = &credentials {
        table.report("environments", environment::check(client, project).await);
    }
    if let Some((credentials, cluster_id)) = credentials.as_ref().zip(cluster_id.clone()) {
        storage::run(&mut table, "", &credentials.client, &credentials.project, &cluster_id).await;
    }
    if let (Some(credentials), Some(kube), Some(cluster_id)) = (&credentials, &kube, &cluster_id) {
        let here = other_clusters::Here { kube, placement: &flags.placement, cluster_id };
        other_clusters::run(&mut table, "", &credentials.client, &credentials.project, here).await;
    }
    match (credentials, flags.create) {
        (Some(credentials), true) => trial::run(&mut table, &credentials).await,
        (None, true) => Table::skip(&trial::CHECKS, "needs the key and the project"),
        (_, false) => Table::skip(&trial::CHECKS[..1], "add --create to test the guarantees on one small sandbox"),
    }
    table.has_passed()
}
