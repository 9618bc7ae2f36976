//! What has to be true of the cluster before the operator can work. Each failure is one line that names the remedy.

use std::time::Duration;

use anyhow::{Context as _, anyhow, bail};
use jiff::Timestamp;
use k8s_openapi::api::{
    authorization::v1::{ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec},
    core::v1::Namespace,
    rbac::v1::ClusterRole,
};
use kube::{Api, api::PostParams};
use lizard_crds::names::{GROUP, VERSION};
use serde_json::{Value, json};

use crate::cluster::{self, Scope};

/// The roles that ship are the list of what is checked, so the two cannot drift apart.
pub struct Roles {
    pub path: &'static str,
    pub yaml: &'static str,
}

const ROLES: Roles = Roles { path: "deploy/rbac.yaml", yaml: include_str!("../../deploy/rbac.yaml") };
const MAIN_ROLE: &str = "lizard-operator";
const CLUSTER_ID_ROLE: &str = "lizard-operator-cluster-id";
const ELECTION_ROLE: &str = "lizard-operator-leader-election";
const ACCOUNTS_ROLE: &str = "lizard-operator-accounts";
const KEYS_ROLE: &str = "lizard-operator-account-keys";
const LEDGER_ROLE: &str = "lizard-operator-ledger";
/// Those that are bound in the operator's own namespace, which it cannot do without.
const HOME_ROLES: [&str; 3] = [ELECTION_ROLE, KEYS_ROLE, LEDGER_ROLE];
/// The gateway's, which no RoleBinding can grant.
pub const REVIEW_ROLE: &str = "lizard-gateway-reviews";

const INSTALL_CRDS: &str = "Helm and the chart of this version, or without Helm with `lizard-operator crds | kubectl \
                            apply --server-side -f -` or `kubectl apply -f crds/`";
/// The API server publishes a schema a moment after its CRD is applied, and Helm applies both at once.
const SCHEMA_PATIENCE: Duration = Duration::from_secs(5);

pub async fn api_server(kube: &kube::Client) -> anyhow::Result<String> {
    let version = cluster::request(kube.apiserver_version()).await;
    let version = version.map_err(|error| anyhow!("cannot reach the API server ({error}): check KUBECONFIG"))?;
    Ok(version.git_version)
}

/// Checks that the API server serves every field that this version reads or writes. It would drop the others without
/// a word, a binding among them. The published OpenAPI is used because reading it needs no RBAC.
pub async fn crds(kube: &kube::Client) -> anyhow::Result<()> {
    let deadline = tokio::time::Instant::now() + SCHEMA_PATIENCE;
    loop {
        let request = http::Request::get(format!("/openapi/v3/apis/{GROUP}/{VERSION}")).body(Vec::new())?;
        let verdict = match cluster::request(kube.request::<Value>(request)).await {
            Ok(published) => compare(&published),
            Err(cluster::Error { code: Some(404), .. }) => compare(&Value::Null),
            Err(error) => Err(anyhow!("cannot read the schemas of the CRDs ({error}): check the API server")),
        };
        if verdict.is_ok() || tokio::time::Instant::now() >= deadline {
            return verdict;
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}

fn compare(published: &Value) -> anyhow::Result<()> {
    let prefix = GROUP.rsplit('.').collect::<Vec<_>>().join(".");
    for definition in lizard_crds::definitions() {
        let name = definition.metadata.name.as_deref().unwrap_or_default();
        let served = &published["components"]["schemas"][format!("{prefix}.{VERSION}.{}", definition.spec.names.kind)];
        if served.is_null() {
            bail!("the CRD {name} is not installed: install it with {INSTALL_CRDS}");
        }
        if let Some(path) = missing_field(&json!(definition.spec.versions[0].schema)["openAPIV3Schema"], served) {
            bail!("the CRD {name} is older than this operator, and lacks {path}: upgrade it with {INSTALL_CRDS}");
        }
    }
    Ok(())
}

fn missing_field(needed: &Value, served: &Value) -> Option<String> {
    if served["x-kubernetes-preserve-unknown-fields"] == true {
        return None;
    }
    let in_items = needed.get("items").and_then(|items| missing_field(items, &served["items"]));
    in_items.or_else(|| {
        needed["properties"].as_object()?.iter().find_map(|(name, field)| match served["properties"].get(name) {
            Some(served) => missing_field(field, served).map(|rest| format!(".{name}{rest}")),
            None => Some(format!(".{name}")),
        })
    })
}

/// Checks every right that the controllers use, and those for an election in `lease_namespace`.
pub async fn rbac(kube: &kube::Client, scopes: &[Scope], lease_namespace: Option<&str>) -> anyhow::Result<()> {
    let election = lease_namespace.map(|namespace| (ELECTION_ROLE, Scope::Namespace(namespace.to_owned())));
    for (name, scope) in scopes.iter().map(|scope| (MAIN_ROLE, scope.clone())).chain(election) {
        role(kube, &ROLES, name, &scope).await?;
    }
    Ok(())
}

/// Whether the controllers can serve LizardAccounts, whose Secrets are in the namespace `home`.
pub async fn accounts(kube: &kube::Client, home: &str, has_own: bool) -> anyhow::Result<bool> {
    let is_granted = accounts_role(kube, &ROLES, ACCOUNTS_ROLE, has_own).await?;
    if is_granted {
        role(kube, &ROLES, KEYS_ROLE, &Scope::Namespace(home.to_owned())).await?;
    }
    Ok(is_granted)
}

/// Checks the rights that only budgets need, whose ledgers are in the namespace `home`.
pub async fn ledger(kube: &kube::Client, home: &str) -> anyhow::Result<()> {
    role(kube, &ROLES, LEDGER_ROLE, &Scope::Namespace(home.to_owned())).await
}

/// Whether we have a role for LizardAccounts. It is cluster-wide, so a process that has its own account does without.
pub async fn accounts_role(kube: &kube::Client, roles: &Roles, role: &str, has_own: bool) -> anyhow::Result<bool> {
    let is_granted = lacking(kube, roles, role, &Scope::Cluster).await?.is_empty();
    anyhow::ensure!(
        is_granted || has_own,
        "no Lizard API key: set LIZARD_API_KEY or LIZARD_API_KEY_FILE, and LIZARD_PROJECT_ID. Or, to use only \
         LizardAccounts, bind the ClusterRole {role} of {} with a ClusterRoleBinding",
        roles.path
    );
    Ok(is_granted)
}

/// In the order of the role, which has the most telling rights first.
async fn lacking(kube: &kube::Client, roles: &Roles, role: &str, scope: &Scope) -> anyhow::Result<Vec<String>> {
    let reviews = rights(roles, role, scope)?.into_iter().map(|right| lacks(kube, right));
    Ok(futures::future::try_join_all(reviews).await?.into_iter().flatten().collect())
}

/// Checks every right of one role. A watched namespace that has been deleted needs none, and must not stop the work in others.
pub async fn role(kube: &kube::Client, roles: &Roles, role: &str, scope: &Scope) -> anyhow::Result<()> {
    let lacking = lacking(kube, roles, role, scope).await?;
    if lacking.is_empty() {
        return Ok(());
    }
    if let Some(namespace) = scope.namespace()
        && !HOME_ROLES.contains(&role)
        && cluster::is_namespace_deleted(kube, namespace).await
    {
        return Ok(());
    }
    let mut named = lacking.iter().take(4).cloned().collect::<Vec<_>>().join(", ");
    if lacking.len() > 4 {
        named += &format!(" and {} more", lacking.len() - 4);
    }
    let binding = match scope {
        Scope::Cluster if role == REVIEW_ROLE => "a ClusterRoleBinding",
        Scope::Cluster => "a ClusterRoleBinding, or set --namespaces",
        Scope::Namespace(_) => "a RoleBinding there",
    };
    bail!("missing RBAC in {scope} ({named}): bind the ClusterRole {role} of {} with {binding}", roles.path)
}

fn rights(roles: &Roles, role: &str, scope: &Scope) -> anyhow::Result<Vec<ResourceAttributes>> {
    let mut objects: Vec<Value> = serde_saphyr::from_multiple(roles.yaml).context("the built-in roles are not YAML")?;
    objects.retain(|object| object["kind"] == "ClusterRole");
    let roles: Vec<ClusterRole> =
        serde_json::from_value(objects.into()).context("the built-in roles cannot be read")?;
    let rules =
        roles.into_iter().filter(|it| it.metadata.name.as_deref() == Some(role)).flat_map(|it| it.rules).flatten();
    let mut rights = Vec::new();
    for rule in rules {
        for path in rule.resources.iter().flatten() {
            let (resource, subresource) = path.split_once('/').map_or((path.as_str(), None), |(a, b)| (a, Some(b)));
            rights.extend(rule.verbs.iter().map(|verb| ResourceAttributes {
                group: rule.api_groups.iter().flatten().next().cloned(),
                resource: Some(resource.to_owned()),
                subresource: subresource.map(str::to_owned),
                name: rule.resource_names.iter().flatten().next().cloned(),
                verb: Some(verb.clone()),
                namespace: scope.namespace().map(str::to_owned),
                ..Default::default()
            }));
        }
    }
    Ok(rights)
}

/// The right in words, if we do not have it.
async fn lacks(kube: &kube::Client, right: ResourceAttributes) -> anyhow::Result<Option<String>> {
    let path = [&right.resource, &right.subresource].into_iter().flatten().cloned().collect::<Vec<_>>().join("/");
    let words = format!("{} {path}", right.verb.as_deref().unwrap_or_default());
    let spec = SelfSubjectAccessReviewSpec { resource_attributes: Some(right), ..Default::default() };
    let review = SelfSubjectAccessReview { spec, ..Default::default() };
    let answer = cluster::request(Api::all(kube.clone()).create(&PostParams::default(), &review)).await;
    let answer = answer.map_err(|error| anyhow!("cannot check RBAC ({error}): check the credentials in KUBECONFIG"))?;
    Ok((!answer.status.is_some_and(|status| status.allowed)).then_some(words))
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
