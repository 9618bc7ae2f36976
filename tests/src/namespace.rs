//! One namespace, as the administrator sees it: writing objects, and waiting for what the operator makes of them.

use std::fmt::Debug;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1 as core;
use kube::api::{DynamicObject, Patch, PatchParams};
use kube::{Api, Client};
use lizard_crds::Reason;
use serde_json::{Value, json};

use crate::object::EVENT;
use crate::operator::Operators;
use crate::poll::{Probe, poll};
use crate::{ACCOUNT, Cluster, Kind, Kubectl, Object, SECRET, State};

#[derive(Clone)]
pub struct Namespace {
    pub name: String,
    pub client: Client,
    pub kubectl: Kubectl,
    operators: Operators,
}

impl Namespace {
    /// Creates the namespace, unless it exists.
    pub(crate) async fn ensure(cluster: &Cluster, client: &Client, name: &str, operators: &Operators) -> Result<Self> {
        let manifest = Patch::Apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
        Api::<core::Namespace>::all(client.clone()).patch(name, &PatchParams::apply("test"), &manifest).await?;
        let (client, operators) = (client.clone(), operators.clone());
        Ok(Self { name: name.to_owned(), kubectl: cluster.kubectl(name), client, operators })
    }

    /// For a LizardAccount, that of the whole cluster.
    pub fn api(&self, kind: Kind) -> Api<DynamicObject> {
        if kind == ACCOUNT {
            return Api::all_with(self.client.clone(), &kind.resource());
        }
        Api::namespaced_with(self.client.clone(), &self.name, &kind.resource())
    }

    /// Applies an object with this `spec`. Fields of an earlier apply that are left out are removed.
    pub async fn apply(&self, kind: Kind, name: &str, spec: Value) -> Result<Object> {
        self.apply_object(kind, name, json!({"spec": spec})).await
    }

    /// Applies, server-side, an object with these top-level fields.
    pub async fn apply_object(&self, kind: Kind, name: &str, mut fields: Value) -> Result<Object> {
        fields["apiVersion"] = kind.resource().api_version.into();
        fields["kind"] = kind.name.into();
        fields["metadata"]["name"] = name.into();
        self.write(kind, name, &PatchParams::apply("test").force(), Patch::Apply(fields)).await
    }

    /// Edits an object with a merge patch.
    pub async fn patch(&self, kind: Kind, name: &str, patch: Value) -> Result<Object> {
        self.write(kind, name, &PatchParams::default(), Patch::Merge(patch)).await
    }

    async fn write(&self, kind: Kind, name: &str, params: &PatchParams, patch: Patch<Value>) -> Result<Object> {
        let written = self.api(kind).patch(name, params, &patch).await;
        checked(kind, written.with_context(|| format!("cannot write {} {name}", kind.name))?)
    }

    /// Asks for deletion, without waiting for it.
    pub async fn delete(&self, kind: Kind, name: &str) -> Result<()> {
        self.api(kind).delete(name, &Default::default()).await?;
        Ok(())
    }

    /// Deletes an object, and waits until it has gone.
    pub async fn remove(&self, kind: Kind, name: &str) -> Result<()> {
        self.delete(kind, name).await?;
        self.gone(kind, name).await
    }

    pub async fn find(&self, kind: Kind, name: &str) -> Result<Option<Object>> {
        self.api(kind).get_opt(name).await?.map(|found| checked(kind, found)).transpose()
    }

    pub async fn get(&self, kind: Kind, name: &str) -> Result<Object> {
        self.find(kind, name).await?.with_context(|| format!("there is no {} {name}", kind.name))
    }

    pub async fn list(&self, kind: Kind) -> Result<Vec<Object>> {
        self.api(kind).list(&Default::default()).await?.into_iter().map(|found| checked(kind, found)).collect()
    }

    /// The decoded value of one key of a Secret.
    pub async fn secret_value(&self, name: &str, key: &str) -> Result<String> {
        let secret: core::Secret = serde_json::from_value(self.get(SECRET, name).await?.0)?;
        let value = secret.data.unwrap_or_default().remove(key);
        Ok(String::from_utf8(value.with_context(|| format!("Secret {name} has no key {key}"))?.0)?)
    }

    /// Like [`poll`], with the end of each operator's log in the report of a failure.
    pub async fn poll<T>(&self, what: &str, probe: impl AsyncFnMut() -> Result<Probe<T>>) -> Result<T> {
        poll(what, probe).await.map_err(|error| self.operators.explain(&error))
    }

    /// Reads something until it passes a test.
    pub async fn until<T: Debug>(
        &self,
        what: &str,
        read: impl AsyncFn() -> Result<T>,
        test: impl Fn(&T) -> bool,
    ) -> Result<T> {
        self.poll(what, async || Ok(Probe::when(read().await?, &test))).await
    }

    /// Waits until an object exists, has a status that describes its present spec, and passes a test.
    pub async fn wait(&self, kind: Kind, name: &str, what: &str, test: impl Fn(&Object) -> bool) -> Result<Object> {
        self.poll(&format!("{} {name} to be {what}", kind.name), async || {
            Ok(match self.find(kind, name).await? {
                Some(object) => Probe::when(object, |object| (object.is_observed() || !kind.is_ours()) && test(object)),
                None => Probe::NotYet("no such object".into()),
            })
        })
        .await
    }

    pub async fn phase(&self, kind: Kind, name: &str, phase: &str) -> Result<Object> {
        self.wait(kind, name, phase, |object| object.phase() == phase).await
    }

    /// Waits for `Ready=True`.
    pub async fn ready(&self, kind: Kind, name: &str) -> Result<Object> {
        self.wait(kind, name, "ready", |object| State::of(object).is_ok_and(|state| state == State::Ready)).await
    }

    /// Waits for `Reconciling=True` with this reason.
    pub async fn waiting(&self, kind: Kind, name: &str, reason: Reason) -> Result<Object> {
        self.in_state(kind, name, State::Reconciling, reason).await
    }

    /// Waits for `Stalled=True` with this reason, on an object that has not finished.
    pub async fn stalled(&self, kind: Kind, name: &str, reason: Reason) -> Result<Object> {
        self.in_state(kind, name, State::Stalled, reason).await
    }

    async fn in_state(&self, kind: Kind, name: &str, state: State, reason: Reason) -> Result<Object> {
        let reason = reason.to_string();
        let object = self.wait(kind, name, &reason, |object| object.reason() == reason).await?;
        ensure!(State::of(&object)? == state, "{reason} should come with conditions that say {state:?}: {object:?}");
        Ok(object)
    }

    pub async fn gone(&self, kind: Kind, name: &str) -> Result<()> {
        let what = format!("{} {name} to go", kind.name);
        self.until(&what, async || self.find(kind, name).await, Option::is_none).await.map(drop)
    }

    /// The Events about an object, which need not exist any more.
    pub async fn events(&self, kind: Kind, name: &str) -> Result<Vec<Object>> {
        let mut events = self.list(EVENT).await?;
        events.retain(|event| event["regarding"]["kind"] == kind.name && event["regarding"]["name"] == name);
        Ok(events)
    }

    /// Waits for an Event about an object.
    pub async fn event(&self, kind: Kind, name: &str, reason: Reason) -> Result<Object> {
        self.poll(&format!("an Event {reason} about {} {name}", kind.name), async || {
            let events = self.events(kind, name).await?;
            let found = events.iter().find(|event| event["reason"] == reason.to_string()).cloned();
            Ok(Probe::some(found, || format!("{events:?}")))
        })
        .await
    }
}

fn checked(kind: Kind, found: DynamicObject) -> Result<Object> {
    let object = Object(serde_json::to_value(found)?);
    if kind.is_ours() {
        State::of(&object).with_context(|| format!("this breaks the rules for conditions: {object:?}"))?;
    }
    Ok(object)
}
