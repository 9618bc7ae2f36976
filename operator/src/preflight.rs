//! What has to be true of the cluster before the controllers can work. Each failure is one line that names the remedy.

use anyhow::{Context as _, bail};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Namespace;
use kube::{Api, api::PostParams};
use lizard_crds::{Sandbox, SandboxSpec, spec_policy};
use lizard_daemon::{
    cluster::{self, Scope},
    preflight::{Binding, INSTALL_CRDS, Roles},
};

const ROLES: Roles = Roles { path: "deploy/rbac.yaml", yaml: include_str!("../../deploy/rbac.yaml") };
const MAIN_ROLE: &str = "lizard-operator";
const CLUSTER_ID_ROLE: &str = "lizard-operator-cluster-id";
const ELECTION_ROLE: &str = "lizard-operator-leader-election";
const ACCOUNTS_ROLE: &str = "lizard-operator-accounts";
const KEYS_ROLE: &str = "lizard-operator-account-keys";
const LEDGER_ROLE: &str = "lizard-operator-ledger";

/// Checks every right that the controllers use, and those for an election in `lease_namespace`.
pub async fn rbac(kube: &kube::Client, scopes: &[Scope], lease_namespace: Option<&str>) -> anyhow::Result<()> {
    for scope in scopes {
        ROLES.check(kube, MAIN_ROLE, Binding::Watched(scope)).await?;
    }
    if let Some(namespace) = lease_namespace {
        ROLES.check(kube, ELECTION_ROLE, Binding::Home(namespace)).await?;
    }
    Ok(())
}

/// Checks the rights that LizardAccounts need, whose Secrets are in the namespace `home`.
pub async fn accounts(kube: &kube::Client, home: &str, has_own_account: bool) -> anyhow::Result<()> {
    ROLES.check_accounts(kube, ACCOUNTS_ROLE, has_own_account).await?;
    ROLES.check(kube, KEYS_ROLE, Binding::Home(home)).await
}

/// Checks the rights that only budgets need, whose ledgers are in the namespace `home`.
pub async fn ledger(kube: &kube::Client, home: &str) -> anyhow::Result<()> {
    ROLES.check(kube, LEDGER_ROLE, Binding::Home(home)).await
}

/// Tries a Sandbox that breaks a rule, in a dry run, since the operator has no right to read policies.
pub async fn spec_policy(kube: &kube::Client, scopes: &[Scope], home: &str) -> anyhow::Result<String> {
    let spec = SandboxSpec { working_dir: Some("/without-a-command".to_owned()), ..Default::default() };
    let api = Api::namespaced(kube.clone(), scopes.iter().find_map(Scope::namespace).unwrap_or(home));
    let params = PostParams { dry_run: true, ..cluster::post_params() };
    match cluster::request(api.create(&params, &Sandbox::new("lizard-operator-check", spec))).await {
        Err(error) if error.to_string().contains(spec_policy::NAME) => Ok("their policy is in force".to_owned()),
        Err(error) => Ok(format!("their policy could not be tried: {error}")),
        Ok(_) => bail!(
            "the ValidatingAdmissionPolicy {} is not in force, so some invalid Sandboxes are accepted: delete its binding \
             if that was edited, and install both with {INSTALL_CRDS}",
            spec_policy::NAME
        ),
    }
}

/// Who this cluster is.
pub struct Identity {
    pub id: String,
    /// When it was made. If that may not be read it is now, so that the sweeper errs towards keeping.
    pub created: Timestamp,
}

pub async fn identity(kube: &kube::Client, chosen: Option<&str>) -> anyhow::Result<Identity> {
    match (cluster::request(Api::<Namespace>::all(kube.clone()).get("kube-system")).await, chosen) {
        (Ok(Namespace { metadata, .. }), _) => Ok(Identity {
            id: chosen.map(str::to_owned).or(metadata.uid).context("kube-system has no UID: set --cluster-id")?,
            created: metadata.creation_timestamp.map_or_else(Timestamp::now, |time| time.0),
        }),
        (Err(cluster::Error { code: Some(403), .. }), Some(id)) => {
            tracing::info!(
                "without the ClusterRole {CLUSTER_ID_ROLE}, orphans older than this process are only reported"
            );
            Ok(Identity { id: id.to_owned(), created: Timestamp::now() })
        }
        (Err(cluster::Error { code: Some(403), .. }), None) => bail!(
            "missing RBAC to get the namespace kube-system, whose UID is the cluster id: bind the ClusterRole \
             {CLUSTER_ID_ROLE} of deploy/rbac.yaml, or set --cluster-id"
        ),
        (Err(error), _) => bail!("cannot read the namespace kube-system ({error}): check the API server"),
    }
}
