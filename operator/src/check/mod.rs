//! `lizard-operator check`: says in one table whether the operator would work here, and if not, what to do.

mod accounts;
mod environment;
mod other_clusters;
mod paused;
mod storage;
mod trial;

use std::io::Write;

use anyhow::{anyhow, bail};
use k8s_openapi::api::core::v1::Namespace;
use kube::Api;
use lizard_client::{Class, Client, Credentials};
use lizard_controllers::remote::Call;
use lizard_daemon::cluster::{self, Scope};

use crate::{flags, preflight};

/// One line for each check, printed as soon as it is known.
#[derive(Default)]
struct Table {
    failures: usize,
}

impl Table {
    fn row(check: &str, result: &str, detail: &str) {
        // A closed pipe must not end the process while it has a sandbox to delete.
        let _ = writeln!(std::io::stdout(), "{check:<18} {result:<8} {detail}");
    }

    /// Says whether it passed.
    fn report(&mut self, check: &str, outcome: anyhow::Result<String>) -> bool {
        match &outcome {
            Ok(detail) => Self::row(check, "ok", detail),
            Err(error) => Self::row(check, "FAILED", &format!("{error:#}")),
        }
        self.failures += usize::from(outcome.is_err());
        outcome.is_ok()
    }

    fn skip(checks: &[&str], why: &str) {
        checks.iter().for_each(|check| Self::row(check, "skipped", why));
    }
}

/// Says whether every check passed.
pub async fn run(flags: &flags::Check) -> bool {
    if flags.create {
        let _ = writeln!(std::io::stdout(), "{}\n", trial::price_notice());
    }
    let mut table = Table::default();
    Table::row("CHECK", "RESULT", "DETAIL");
    let (kube, cluster_id) = check_cluster(&mut table, &flags.placement).await.unzip();
    let (cluster_id, mut has_accounts) = (cluster_id.flatten(), false);
    if let Some(kube) = &kube {
        has_accounts = accounts::run(&mut table, kube, &flags.placement, cluster_id.as_deref()).await;
    }
    let credentials = if Credentials::are_given() || !has_accounts {
        check_account(&mut table).await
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
    table.failures == 0
}

/// Gives the client and the cluster id.
async fn check_cluster(table: &mut Table, placement: &flags::Placement) -> Option<(kube::Client, Option<String>)> {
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
    table.report(
        "CRDs",
        lizard_daemon::preflight::crds(&kube, &lizard_crds::definitions())
            .await
            .map(|()| "installed, with every field of this version".into()),
    );
    let (scopes, lease_namespace) = (placement.scopes(), placement.lease_namespace(&kube));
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
    let id = preflight::identity(&kube, placement.cluster_id.as_deref()).await.map(|it| it.id);
    let known = id.as_ref().ok().cloned();
    table.report("cluster id", id);
    match paused::describe(&kube, &scopes).await {
        Ok(detail) => Table::row("paused disks", "ok", &detail),
        // The rows above have the cause.
        Err(error) => Table::skip(&["paused disks"], &format!("{error:#}")),
    }
    Some((kube, known))
}

async fn list_project(client: &Client, project: &str) -> anyhow::Result<String> {
    let all =
        client.list_sandboxes(&project.into()).await.map_err(|error| anyhow!(Call::Resync.explain(&error).message))?;
    Ok(format!("{project} can be listed; sandboxes in it: {}", all.len()))
}

async fn check_account(table: &mut Table) -> Option<Credentials> {
    let reached = async {
        let (client, url, key_file) = Credentials::client_from_env()?;
        let projects = match client.list_projects().await {
            Ok(projects) => projects,
            // A key for one project may not be allowed to list them.
            Err(error) if error.status == Some(403) => Vec::new(),
            Err(error) if error.class == Class::Unauthorized => {
                bail!("{url} does not accept it ({error}): make a new key")
            }
            Err(error) => bail!("cannot ask {url} ({error}): check LIZARD_API_URL, HTTPS_PROXY and the network"),
        };
        Ok((client, url, key_file, projects))
    };
    let (client, url, key_file, projects) = match reached.await {
        Ok(reached) => reached,
        Err(error) => {
            table.report("key", Err(error));
            Table::skip(&["project"], "needs the key");
            return None;
        }
    };
    table.report("key", Ok(format!("{url} accepts it")));

    let listed = async {
        let project = Credentials::project_from_env()?;
        let detail = list_project(&client, &project).await?;
        anyhow::Ok((project, detail))
    };
    match listed.await {
        Ok((project, detail)) => {
            table.report("project", Ok(detail));
            Some(Credentials { client, url, project, key_file })
        }
        Err(error) => {
            let known: Vec<_> =
                projects.iter().map(|it| format!("{} ({})", it.id, it.name.as_deref().unwrap_or("no name"))).collect();
            let known = if known.is_empty() { "none that it may list".to_owned() } else { known.join(", ") };
            table.report("project", Err(anyhow!("{error:#}. The key's projects, for LIZARD_PROJECT_ID: {known}")));
            None
        }
    }
}
