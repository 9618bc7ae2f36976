//! What the tests of faults share, on top of [`crate::support`].

use futures::{StreamExt, TryStreamExt, stream};
use kube::api::{Patch, PatchParams, PostParams};
pub use lizard_crds::names::{ABANDON_ANNOTATION, INTENT_ANNOTATION};
pub use lizard_tests::process::{Process, Signal};
use reqwest::Method;
pub use std::time::Duration;

pub use crate::support::*;

/// A lag that only the test ends.
pub const HOUR: Duration = Duration::from_hours(1);

/// One object of each kind, in the order in which they can become ready.
pub const EACH: [(Kind, &str); 3] = [(VOLUME, "data"), (SANDBOX, "app"), (EXPOSED_PORT, "web")];
/// The calls that make them, and the calls that remove them.
pub const CREATES: [Operation; 3] = [Operation::CreateVolume, Operation::CreateSandbox, Operation::ExposePort];
pub const DELETES: [Operation; 3] = [Operation::DeleteVolume, Operation::DeleteSandbox, Operation::UnexposePort];

/// A fixture with a ready operator, and a running Sandbox `host` for [`apply_each`].
pub async fn start_with_host(flags: &[(&str, &str)]) -> Result<(Fixture, Operator)> {
    let f = Fixture::without_operator().await?;
    let operator = f.operator().flags(flags).start().await?;
    provide(&f, SANDBOX, "host", json!({})).await?;
    Ok((f, operator))
}

/// Applies [`EACH`] so that none waits for another: the port is one of `host`.
pub async fn apply_each(namespace: &Namespace) -> Result<()> {
    for ((kind, name), spec) in EACH.into_iter().zip([json!({}), json!({}), exposing("host", 80)]) {
        namespace.apply(kind, name, spec).await?;
    }
    Ok(())
}

/// Provides [`EACH`] as a whole: the Sandbox mounts the Volume, and has the port.
pub async fn provide_stack(namespace: &Namespace) -> Result<Vec<Object>> {
    for ((kind, name), spec) in EACH.into_iter().zip([json!({}), mounting("data"), exposing("app", 80)]) {
        provide(namespace, kind, name, spec).await?;
    }
    namespace.phase(VOLUME, "data", "Attached").await?;
    each_ready(namespace).await
}

pub async fn each_ready(namespace: &Namespace) -> Result<Vec<Object>> {
    stream::iter(EACH).then(|(kind, name)| namespace.ready(kind, name)).try_collect().await
}

pub async fn delete_each(namespace: &Namespace) -> Result<()> {
    stream::iter(EACH).then(|(kind, name)| namespace.delete(kind, name)).try_collect().await
}

pub async fn each_gone(namespace: &Namespace) -> Result<()> {
    stream::iter(EACH).then(|(kind, name)| namespace.gone(kind, name)).try_collect().await
}

/// Applies objects named `PREFIX-0` and up, and returns their names.
pub async fn apply_many(of: &Namespace, kind: Kind, prefix: &str, count: usize, spec: Value) -> Result<Vec<String>> {
    let names: Vec<_> = (0..count).map(|number| format!("{prefix}-{number}")).collect();
    let applied = stream::iter(&names).map(|name| of.apply(kind, name, spec.clone())).buffer_unordered(8);
    applied.map_ok(drop).try_collect::<()>().await?;
    Ok(names)
}

pub async fn all_ready(namespace: &Namespace, kind: Kind, names: &[String]) -> Result<Vec<Object>> {
    stream::iter(names).then(|name| namespace.ready(kind, name)).try_collect().await
}

/// Asserts that Lizard has nothing but the sandbox of `host`, with no port.
pub async fn assert_only_host_is_left(f: &Fixture) -> Result<()> {
    let (state, host) = (f.lizard.state().await?, f.get(SANDBOX, "host").await?);
    let sandboxes: Vec<_> = state.sandboxes.iter().map(|it| (it.id.as_str(), it.ports.len())).collect();
    assert_eq!((sandboxes, &state.volumes), (vec![(host.id(), 0)], &vec![]));
    Ok(())
}

/// The ids of the sandboxes at Lizard, oldest first.
pub async fn alive(f: &Fixture) -> Result<Vec<String>> {
    Ok(f.lizard.state().await?.sandboxes.into_iter().map(|sandbox| sandbox.id).collect())
}

/// Waits for a sandbox to end, and says why it did.
pub async fn ending(f: &Fixture, id: &str) -> Result<EndCause> {
    let cause = async || Ok(f.lizard.state().await?.ended_sandbox(id).map(|ended| ended.cause));
    f.until(&format!("sandbox {id} to end"), cause, Option::is_some).await?.context("it has not ended")
}

/// Injects the fault once for each operation, so that each has its own `times`.
pub async fn inject_on(f: &Fixture, operations: &[Operation], fault: Fault) -> Result<Vec<u64>> {
    stream::iter(operations).then(|operation| f.lizard.inject(fault.clone().on(*operation))).try_collect().await
}

/// Waits until each of these holds has a call waiting.
pub async fn caught(f: &Fixture, holds: &[u64]) -> Result<()> {
    for &hold in holds {
        f.until("a call to be held", async || f.lizard.fault(hold).await, |fault| fault.waiting > 0).await?;
    }
    Ok(())
}

/// Starts a sandbox with these tags, as anyone with the key can, and returns its id.
pub async fn start_by_hand(f: &Fixture, tags: Value) -> Result<String> {
    let request = f.lizard.request(Method::POST, "/api/sandboxes").json(&json!({"metadata": tags}));
    let made: Value = request.send().await?.error_for_status()?.json().await?;
    Ok(made["id"].as_str().context("the reply has no id")?.to_owned())
}

/// The tags that an operator gives to a sandbox.
pub fn ownership_tags(cluster: &str, namespace: &str, name: &str, nonce: &str) -> Value {
    json!({"k8s-cluster": cluster, "k8s-namespace": namespace, "k8s-name": name, "k8s-start": nonce})
}

/// The nonce of a start that an earlier leader of the fixture's operator has recorded. Nothing may be starting meanwhile.
pub async fn recorded_nonce(f: &Fixture) -> Result<String> {
    let (home, lease, key) = (f.home().await?, "lizard-operator-history", "sandbox.lizard.build/history");
    let stored = home.find(LEASE, lease).await?.map(|stored| stored["metadata"]["annotations"][key].clone());
    let mut history: Value = serde_json::from_str(stored.as_ref().and_then(Value::as_str).unwrap_or("{}"))?;
    history["terms"]["earlier"] = json!({"lineage": "earlier", "lastStart": Timestamp::UNIX_EPOCH});
    home.apply_object(LEASE, lease, json!({"metadata": {"annotations": {key: history.to_string()}}})).await?;
    Ok("0-earlier-earlier-0".to_owned())
}

/// Waits for a line of the log that has all of these parts.
pub async fn logged(process: &Process, parts: &[&str]) -> Result<()> {
    let has_all = |line: &str| parts.iter().all(|part| line.contains(part)).then_some(());
    process.find_in_log(&format!("a log line with {parts:?}"), has_all).await
}

/// `f`'s operator, with its way to the API server through a relay.
pub async fn behind_relay(f: &Fixture) -> Result<(OperatorCommand, Relay)> {
    let kubeconfig = f.directory().join("relayed.kubeconfig");
    let relay = Relay::for_kubeconfig(&f.identity.kubeconfig, &kubeconfig).await?;
    Ok((f.operator().env("KUBECONFIG", kubeconfig), relay))
}

/// `f`'s operator, with the Lizard account of `owner`.
pub fn sharing_account(f: &Fixture, owner: &Fixture) -> OperatorCommand {
    f.operator().env("LIZARD_API_URL", &owner.lizard.url).env("LIZARD_API_KEY", &owner.lizard.key)
}

/// Removes an object without its cleanup. No operator may be running, since it would put the finalizer back.
pub async fn force_out(namespace: &Namespace, kind: Kind, name: &str) -> Result<()> {
    namespace.patch(kind, name, json!({"metadata": {"finalizers": null}})).await?;
    namespace.remove(kind, name).await
}

/// Whether a backup tool writes `status` back. Most do not.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Dropped,
    Kept,
}

/// Creates an object from an export of one, which gives it a new UID.
pub async fn restore(namespace: &Namespace, kind: Kind, name: &str, export: &Object, status: Status) -> Result<()> {
    let metadata = &export["metadata"];
    let metadata = json!({"name": name, "annotations": metadata["annotations"], "finalizers": metadata["finalizers"]});
    let object =
        json!({"apiVersion": export["apiVersion"], "kind": kind.name, "metadata": metadata, "spec": export["spec"]});
    let api = namespace.api(kind);
    api.create(&PostParams::default(), &serde_json::from_value(object)?).await?;
    if status == Status::Kept {
        api.patch_status(name, &PatchParams::default(), &Patch::Merge(json!({"status": export["status"]}))).await?;
    }
    Ok(())
}

/// The parsed intent annotation.
pub fn intent(object: &Object) -> Value {
    let text = object["metadata"]["annotations"][INTENT_ANNOTATION].as_str();
    text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
}

/// Waits until the operator has made an object its own, and it is ready. A restored status says `Ready` before that.
pub async fn taken_over(namespace: &Namespace, kind: Kind, name: &str) -> Result<Object> {
    namespace.wait(kind, name, "taken over", |it| intent(it)["uid"] == it["metadata"]["uid"]).await?;
    namespace.ready(kind, name).await
}

pub async fn annotate(namespace: &Namespace, kind: Kind, name: &str, key: &str, value: Value) -> Result<Object> {
    namespace.patch(kind, name, json!({"metadata": {"annotations": {key: value}}})).await
}
