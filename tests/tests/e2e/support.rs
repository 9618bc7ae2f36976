//! What every module of tests uses: `use crate::support::*`.

pub use anyhow::{Context, Result};
pub use jiff::{SignedDuration, Timestamp};
pub use lizard_crds::Reason;
pub use lizard_emulator::control::{EndCause, Fault, Meddle, Operation};
pub use lizard_tests::*;
pub use serde_json::{Value, json};

/// Asserts that a text contains each of some parts, and shows the text if not.
#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is missing from:\n{text}");
    }
}

/// A manifest for kubectl, with `spec` in YAML's flow style.
pub fn manifest(kind: Kind, name: &str, spec: &str) -> String {
    let api_version = kind.resource().api_version;
    format!("apiVersion: {api_version}\nkind: {}\nmetadata: {{name: {name}}}\nspec: {spec}\n", kind.name)
}

/// A fixture whose operator has these flags.
pub async fn start_with(flags: &[(&str, &str)]) -> Result<Fixture> {
    let f = Fixture::without_operator().await?;
    f.operator().flags(flags).start().await?;
    Ok(f)
}

/// A fixture whose operator will not resync during the test, so only a watch or a timer can make it act.
pub async fn start_without_resync() -> Result<Fixture> {
    start_with(&[("--resync-interval", "1h")]).await
}

/// Applies an object, and waits until it is ready.
pub async fn provide(namespace: &Namespace, kind: Kind, name: &str, spec: Value) -> Result<Object> {
    namespace.apply(kind, name, spec).await?;
    namespace.ready(kind, name).await
}

/// Applies a Secret that Sandboxes may read.
pub async fn share_secret(namespace: &Namespace, name: &str, values: Value) -> Result<Object> {
    let secret = json!({"metadata": {"labels": {"sandbox.lizard.build/share": "true"}}, "stringData": values});
    namespace.apply_object(SECRET, name, secret).await
}

/// The spec of a Sandbox that mounts a Volume.
pub fn mounting(volume: &str) -> Value {
    json!({"volumeRef": {"name": volume}})
}

/// The spec of an ExposedPort.
pub fn exposing(sandbox: &str, port: u16) -> Value {
    json!({"sandboxRef": {"name": sandbox}, "port": port})
}

/// Asserts that the operator, given time, has asked Lizard for just so many sandboxes.
pub async fn assert_creates_stay_at(f: &Fixture, count: u64) -> Result<()> {
    f.listings(3).await?;
    assert_eq!(f.lizard.count(Operation::CreateSandbox).await?, count, "creates");
    Ok(())
}

/// The objects that `helm template` makes of our chart, as the release `lizard-operator`.
pub async fn render_chart(namespace: &str, values: &Value) -> Result<Vec<Value>> {
    let (chart, values) = (programs::repository("charts/lizard-operator").display().to_string(), values.to_string());
    let args = ["template", "lizard-operator", &chart, "--namespace", namespace, "--set-json", &values];
    Ok(serde_saphyr::from_multiple(&programs::run("helm", args).await?)?)
}

/// A `command` that is a shell script.
pub fn shell(script: &str) -> Value {
    json!(["sh", "-c", script])
}

/// A script that ends once the test has made this file in the sandbox.
pub fn until_there_is(path: &str) -> String {
    format!("until [ -e {path} ]; do sleep 0.1; done")
}

/// Edits some fields of a Sandbox's spec.
pub async fn edit(f: &Fixture, name: &str, spec: Value) -> Result<Object> {
    f.patch(SANDBOX, name, json!({"spec": spec})).await
}

/// Gives a Sandbox's restart annotation a value, and waits until that has been acted on.
pub async fn restart(f: &Fixture, name: &str, value: &str) -> Result<Object> {
    f.patch(SANDBOX, name, json!({"metadata": {"annotations": {"sandbox.lizard.build/restart": value}}})).await?;
    f.wait(SANDBOX, name, "restarted", |it| it["status"]["observedRestart"] == value).await
}

/// Waits until a script in a sandbox prints just this.
pub async fn prints(f: &Fixture, sandbox: &Object, script: &str, expected: &str) -> Result<()> {
    let run = async || Ok(f.lizard.exec(sandbox.id(), script).await?.stdout);
    f.until(&format!("{script:?} to print {expected:?}"), run, |printed| printed == expected).await.map(drop)
}

/// The spec of a SandboxSnapshot.
pub fn snapshot_of(sandbox: &str) -> Value {
    json!({"sandboxRef": {"name": sandbox}})
}

/// Some containers have no IPv6 at all.
pub fn has_ipv6_loopback() -> bool {
    std::net::TcpListener::bind("[::1]:0").is_ok()
}
