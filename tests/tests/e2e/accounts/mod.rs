//! LizardAccounts, each at an emulator of its own. They are cluster-scoped, so each has its fixture's name in its own.

mod gateway;
mod isolation;
mod life;
mod metrics;
mod selection;

use std::ops::Deref;

use lizard_crds::names::{FINALIZER, INTENT_ANNOTATION};

use crate::support::*;

/// A fixture whose operator may serve LizardAccounts, and has not been started.
async fn fixture() -> Result<Fixture> {
    let f = Fixture::without_operator().await?;
    f.identity.grant(Role::Accounts, None).await?;
    f.identity.grant(Role::AccountKeys, Some(&f.identity.namespace)).await?;
    f.identity.grant(Role::KeyCopies, Some(&f.identity.namespace)).await?;
    Ok(f)
}

fn without_own_account(command: OperatorCommand) -> OperatorCommand {
    command.without("LIZARD_API_KEY").without("LIZARD_PROJECT_ID")
}

fn selecting(namespaces: &[&str]) -> Value {
    json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "In", "values": namespaces}]})
}

/// A LizardAccount that selects the fixture's namespace. It has the methods of its emulator too.
struct Team {
    name: String,
    lizard: Emulator,
}

impl Team {
    async fn new(f: &Fixture, suffix: &str) -> Result<Self> {
        let directory = f.directory().join(suffix);
        std::fs::create_dir(&directory)?;
        let mut team = Self { name: format!("{}-{suffix}", f.name), lizard: Emulator::start(&directory).await? };
        team.lizard.project = format!("project-{suffix}");
        team.configure(|settings| settings.projects = vec![team.project.clone()]).await?;
        declare(f, &team.name, &team.lizard).await?;
        Ok(team)
    }

    /// `spec`, in this account.
    fn spec(&self, mut spec: Value) -> Value {
        spec["accountRef"] = json!({"name": self.name});
        spec
    }

    async fn select(&self, f: &Fixture, selector: Value) -> Result<Object> {
        f.patch(ACCOUNT, &self.name, json!({"spec": {"namespaceSelector": selector}})).await
    }
}

impl Deref for Team {
    type Target = Emulator;

    fn deref(&self) -> &Emulator {
        &self.lizard
    }
}

async fn declare(f: &Fixture, name: &str, lizard: &Emulator) -> Result<Object> {
    store_key(f, name, &lizard.key).await?;
    let (project, url, selector) = (&lizard.project, &lizard.url, selecting(&[&f.name]));
    let spec = json!({"secretRef": {"name": name}, "projectID": project, "apiURL": url, "namespaceSelector": selector});
    f.apply(ACCOUNT, name, spec).await
}

async fn store_key(f: &Fixture, name: &str, key: &str) -> Result<Object> {
    f.home().await?.apply_object(SECRET, name, json!({"stringData": {"api-key": key}})).await
}

/// Gives an object the finalizer and an intent that no operator wrote: an open create, with these fields added.
async fn forge(namespace: &Namespace, kind: Kind, name: &str, fields: Value) -> Result<Object> {
    let (object, now) = (namespace.get(kind, name).await?, Timestamp::now());
    let mut intent = json!({
        "version": 1, "cluster": "ours", "namespace": namespace.name, "name": name, "uid": object["metadata"]["uid"],
        "attempts": 1, "attemptedAt": now, "nonce": "0", "since": now, "lifetime": "1h",
        "specHash": "", "defaults": {"template": "base", "size": "nano", "lifetime": "1h"},
    });
    intent.as_object_mut().context("an object")?.extend(fields.as_object().cloned().unwrap_or_default());
    let metadata = json!({"finalizers": [FINALIZER], "annotations": {INTENT_ANNOTATION: intent.to_string()}});
    namespace.patch(kind, name, json!({"metadata": metadata})).await
}
