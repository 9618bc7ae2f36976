//! What has to be true of the cluster before a server can work. Each failure is one line that names the remedy.

use std::time::Duration;

use anyhow::{Context as _, anyhow, bail, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::{
    api::{
        authorization::v1::{ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec},
        rbac::v1::ClusterRole,
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{Api, api::PostParams};
use serde_json::{Value, json};

use crate::cluster::{self, Scope};

/// The roles that ship are the list of what is checked, so the two cannot drift apart.
pub struct Roles {
    pub path: &'static str,
    pub yaml: &'static str,
}

/// How a role has to be bound.
#[derive(Clone, Copy)]
pub enum Binding<'a> {
    /// In the whole cluster, whatever is watched.
    ClusterWide,
    /// Where objects are watched. A watched namespace that has been deleted must not stop the work in others.
    Watched(&'a Scope),
    /// In the server's own namespace, which it cannot do without.
    Home(&'a str),
}

pub const INSTALL_CRDS: &str = "Helm and the chart of this version, or without Helm with `lizard-operator crds | kubectl \
                            apply --server-side -f -` or `kubectl apply -f crds/`";
const NO_KEY: &str = "no Lizard API key: set LIZARD_API_KEY or LIZARD_API_KEY_FILE, and LIZARD_PROJECT_ID";
/// The API server publishes a schema a moment after its CRD is applied, and Helm applies both at once.
const SCHEMA_TIMEOUT: Duration = Duration::from_secs(5);
/// Each more is another connection, whose handshake costs both ends more than a review does.
const REVIEWS_AT_ONCE: usize = 4;

pub async fn api_server(kube: &kube::Client) -> anyhow::Result<String> {
    let version = cluster::request(kube.apiserver_version()).await;
    let version = version.map_err(|error| anyhow!("cannot reach the API server ({error}): check KUBECONFIG"))?;
    Ok(version.git_version)
}

/// Checks that the API server serves every field that this version reads or writes. It would drop the others without
/// a word, a binding among them. The published OpenAPI is used because reading it needs no RBAC.
///
/// The definitions are of one group and version.
pub async fn crds(kube: &kube::Client, definitions: &[CustomResourceDefinition]) -> anyhow::Result<()> {
    let Some(first) = definitions.first() else { return Ok(()) };
    let path = format!("/openapi/v3/apis/{}/{}", first.spec.group, first.spec.versions[0].name);
    let deadline = tokio::time::Instant::now() + SCHEMA_TIMEOUT;
    loop {
        let request = http::Request::get(&path).body(Vec::new())?;
        let verdict = match cluster::request(kube.request::<Value>(request)).await {
            Ok(published) => compare(definitions, &published),
            Err(cluster::Error { code: Some(404), .. }) => compare(definitions, &Value::Null),
            Err(error) => Err(anyhow!("cannot read the schemas of the CRDs ({error}): check the API server")),
        };
        if verdict.is_ok() || tokio::time::Instant::now() >= deadline {
            return verdict;
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}

fn compare(definitions: &[CustomResourceDefinition], published: &Value) -> anyhow::Result<()> {
    for definition in definitions {
        let prefix = definition.spec.group.rsplit('.').collect::<Vec<_>>().join(".");
        let version = &definition.spec.versions[0].name;
        let name = definition.metadata.name.as_deref().unwrap_or_default();
        let served = &published["components"]["schemas"][format!("{prefix}.{version}.{}", definition.spec.names.kind)];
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

impl Roles {
    /// Checks every right of one role.
    pub async fn check(&self, kube: &kube::Client, role: &str, binding: Binding<'_>) -> anyhow::Result<()> {
        let (scope, remedy) = match binding {
            Binding::ClusterWide => (Scope::Cluster, "a ClusterRoleBinding"),
            Binding::Watched(Scope::Cluster) => (Scope::Cluster, "a ClusterRoleBinding, or set --namespaces"),
            Binding::Watched(scope) => (scope.clone(), "a RoleBinding there"),
            Binding::Home(namespace) => (Scope::Namespace(namespace.to_owned()), "a RoleBinding there"),
        };
        // In the order of the role, which has the most telling rights first.
        let reviews = rights(self, role, &scope)?.into_iter().map(|right| lacks(kube, right));
        let verdicts: Vec<_> = stream::iter(reviews).buffered(REVIEWS_AT_ONCE).try_collect().await?;
        let lacking: Vec<_> = verdicts.into_iter().flatten().collect();
        if lacking.is_empty() {
            return Ok(());
        }
        if let Binding::Watched(Scope::Namespace(namespace)) = binding
            && cluster::is_namespace_deleted(kube, namespace).await
        {
            return Ok(());
        }
        let mut named = lacking.iter().take(4).cloned().collect::<Vec<_>>().join(", ");
        if lacking.len() > 4 {
            named += &format!(" and {} more", lacking.len() - 4);
        }
        bail!("missing RBAC in {scope} ({named}): bind the ClusterRole {role} of {} with {remedy}", self.path)
    }

    /// Checks the role that `--accounts` needs. Without an account of its own, the likelier mistake is a missing key.
    pub async fn check_accounts(&self, kube: &kube::Client, role: &str, has_own_account: bool) -> anyhow::Result<()> {
        self.check(kube, role, Binding::ClusterWide).await.map_err(|error| {
            if has_own_account {
                anyhow!("{error}, or set --accounts=false")
            } else {
                anyhow!("{NO_KEY}. Or, to use only LizardAccounts, mend this: {error}")
            }
        })
    }
}

/// Whether a server is to serve LizardAccounts, given its `--accounts`.
///
/// They take rights in the whole cluster, so by default a server that is confined to some namespaces, and that has an
/// account of its own, does without them.
pub fn serves_accounts(flag: Option<bool>, scopes: &[Scope], has_own_account: bool) -> anyhow::Result<bool> {
    let serves = flag.unwrap_or(!has_own_account || scopes == [Scope::Cluster]);
    ensure!(serves || has_own_account, "{NO_KEY}. Or, to use only LizardAccounts, set --accounts");
    Ok(serves)
}

fn rights(roles: &Roles, role: &str, scope: &Scope) -> anyhow::Result<Vec<ResourceAttributes>> {
    let mut objects: Vec<Value> = serde_saphyr::from_multiple(roles.yaml).context("the built-in roles are not YAML")?;
    objects.retain(|object| object["kind"] == "ClusterRole");
    let roles: Vec<ClusterRole> =
        serde_json::from_value(objects.into()).context("the built-in roles cannot be read")?;
    let rules = roles
        .into_iter()
        .filter(|found| found.metadata.name.as_deref() == Some(role))
        .flat_map(|found| found.rules)
        .flatten();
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accounts_are_served_by_default_unless_a_confined_server_has_its_own() {
        let (all, some) = ([Scope::Cluster], [Scope::Namespace("apps".into())]);
        for (flag, scopes, has_own_account, expected) in [
            (None, &all, true, Some(true)),
            (None, &some, false, Some(true)),
            (None, &some, true, Some(false)),
            (Some(true), &some, true, Some(true)),
            (Some(false), &all, true, Some(false)),
            (Some(false), &all, false, None),
        ] {
            let serves = serves_accounts(flag, scopes, has_own_account).ok();
            assert_eq!(serves, expected, "--accounts={flag:?} in {scopes:?}, own account: {has_own_account}");
        }
    }
}
