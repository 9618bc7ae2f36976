//! The rows for LizardAccounts: whether each has a key that can list its project, and what still bills there.

use anyhow::anyhow;
use k8s_openapi::api::core::v1::Namespace;
use kube::{Api, ResourceExt};
use lizard_client::{ApiKey, Client, Credentials, DEFAULT_URL, Deadlines};
use lizard_crds::{LizardAccount, LizardAccountSpec};
use lizard_daemon::{
    cluster::{self, Scope},
    preflight::serves_accounts,
};

use super::{environment, other_clusters, project::list_project, storage, table::Table};
use crate::{flags::Placement, preflight};

/// Says whether there are any.
pub async fn run(table: &mut Table, kube: &kube::Client, placement: &Placement, cluster_id: Option<&str>) -> bool {
    let home = placement.home(kube);
    let listed = async {
        // With no account at all, the row of the key says so.
        let has_own_account = Credentials::are_given();
        if !serves_accounts(placement.accounts, &placement.scopes(), has_own_account).unwrap_or(false) {
            return Ok(None);
        }
        preflight::accounts(kube, home, has_own_account).await?;
        match cluster::request(Api::<LizardAccount>::all(kube.clone()).list(&Default::default())).await {
            Ok(list) => Ok(Some(list.items)),
            // The row of the CRDs tells of that.
            Err(cluster::Error { code: Some(404), .. }) => Ok(Some(Vec::new())),
            Err(error) => Err(anyhow!("cannot list the LizardAccounts ({error}): check the API server")),
        }
    };
    let all = match listed.await {
        Ok(Some(accounts)) => accounts,
        Ok(None) => {
            Table::skip(&["accounts"], "LizardAccounts need --accounts and the ClusterRole lizard-operator-accounts");
            return false;
        }
        Err(error) => return table.report("accounts", Err(error)),
    };
    let mut accounts = Vec::new();
    for account in all {
        if !is_anothers(kube, placement, &account.spec).await {
            accounts.push(account);
        }
    }
    let outcomes = futures::future::join_all(accounts.iter().map(|account| check(kube, home, &account.spec))).await;
    for (account, outcome) in accounts.iter().zip(outcomes) {
        let client = outcome.as_ref().ok().map(|(_, client)| client.clone());
        table.report(&format!("account {}", account.name_any()), outcome.map(|(detail, _)| detail));
        if let Some(client) = &client {
            table.report("  environments", environment::check(client, &account.spec.project_id).await);
        }
        if let Some((client, cluster_id)) = client.zip(cluster_id) {
            storage::run(table, "  ", &client, &account.spec.project_id, cluster_id).await;
            let here = other_clusters::Here { kube, placement, cluster_id };
            other_clusters::run(table, "  ", &client, &account.spec.project_id, here).await;
        }
    }
    !accounts.is_empty()
}

/// Whether the operator would leave it alone, having neither its key nor a namespace that it selects.
async fn is_anothers(kube: &kube::Client, placement: &Placement, spec: &LizardAccountSpec) -> bool {
    let scopes = placement.scopes();
    if scopes == [Scope::Cluster] || !matches!(read_key(kube, placement.home(kube), spec).await, Ok(Err(_))) {
        return false;
    }
    let namespaces = cluster::request(Api::<Namespace>::all(kube.clone()).list_metadata(&Default::default())).await;
    let is_watched = |name: String| scopes.iter().any(|scope| scope.covers(&name));
    namespaces.is_ok_and(|all| {
        !all.iter().any(|namespace| is_watched(namespace.name_any()) && spec.selects(namespace.labels()))
    })
}

/// Gives the row's detail, and the account's client.
async fn check(kube: &kube::Client, home: &str, spec: &LizardAccountSpec) -> anyhow::Result<(String, Client)> {
    let key = read_key(kube, home, spec).await?.map_err(anyhow::Error::msg)?;
    let client = Client::new(spec.api_url.as_deref().unwrap_or(DEFAULT_URL).parse()?, key, Deadlines::default())?;
    Ok((list_project(&client, &spec.project_id).await?, client))
}

async fn read_key(
    kube: &kube::Client,
    home: &str,
    spec: &LizardAccountSpec,
) -> Result<Result<ApiKey, String>, cluster::Error> {
    cluster::read_key(kube, home, &spec.secret_ref.name, &spec.secret_ref.key).await
}
