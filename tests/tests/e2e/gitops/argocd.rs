//! The Argo CD example. Its health checks run in Lua 5.1, on objects as the API server and the operator left them.

use kube::ResourceExt;
use lizard_tests::programs::{repository, run};

use super::{assert_chart_takes, build, example};
use crate::support::*;

/// `argocd-cm`, after the documented command has patched it.
struct HealthChecks(Object);

impl HealthChecks {
    async fn install(f: &Fixture) -> Result<Self> {
        f.apply_object(CONFIG_MAP, "argocd-cm", json!({"data": {"url": "https://argocd.example.com"}})).await?;
        let patch = format!("--patch-file={}", repository("examples/gitops/argocd/argocd-cm-patch.yaml").display());
        f.kubectl.run(["patch", "configmap", "argocd-cm", &patch]).await?;
        Ok(Self(f.get(CONFIG_MAP, "argocd-cm").await?))
    }

    fn script(&self, kind: &str) -> &str {
        self.0.text(&format!("/data/resource.customizations.health.{}_{kind}", SANDBOX.group))
    }

    /// Asserts an object's health, and how its message begins.
    async fn expect(&self, object: &Object, status: &str, message: &str) -> Result<()> {
        // Argo CD leaves out the string library, and with it the methods of strings.
        let program = format!(
            "local check = assert(loadstring({}))
             setfenv(check, {{obj = {}, ipairs = ipairs, pairs = pairs, table = table}})
             getmetatable('').__index = nil
             local health = check()
             io.write(health.status, ' ', health.message)",
            literal(&self.script(object.text("/kind")).into()),
            literal(object),
        );
        let health = run("lua", ["-e", &program]).await?;
        assert!(health.starts_with(&format!("{status} {message}")), "{health:?} for {object:?}");
        Ok(())
    }
}

/// JSON as a Lua expression.
fn literal(value: &Value) -> String {
    let table = |fields: Vec<String>| format!("{{{}}}", fields.join(","));
    match value {
        Value::Null => "nil".into(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        Value::String(text) => format!("'{}'", text.bytes().map(|byte| format!("\\{byte:03}")).collect::<String>()),
        Value::Array(items) => table(items.iter().map(literal).collect()),
        Value::Object(fields) => table(
            fields.iter().map(|(key, it)| format!("[{}]={}", literal(&key.as_str().into()), literal(it))).collect(),
        ),
    }
}

#[tokio::test]
async fn a_generation_that_the_operator_has_not_seen_is_progressing() -> Result<()> {
    const UNSEEN: &str = "Waiting for lizard-operator";
    let f = Fixture::without_operator().await?;
    let health = HealthChecks::install(&f).await?;
    assert_eq!(health.0["data"]["url"], "https://argocd.example.com", "the patch keeps other settings");
    let has_health = |kind: &str| ![SESSION.name, TEMPLATE.name].contains(&kind);
    for definition in lizard_crds::definitions().into_iter().filter(|it| has_health(&it.spec.names.kind)) {
        assert_ne!(health.script(&definition.spec.names.kind), "", "{} has no health check", definition.name_any());
    }
    for (kind, spec) in [
        (SANDBOX, json!({})),
        (VOLUME, json!({})),
        (EXPOSED_PORT, exposing("app", 80)),
        (SNAPSHOT, json!({"sandboxRef": {"name": "app"}})),
    ] {
        let mut object = f.apply(kind, "app", spec).await?;
        health.expect(&object, "Progressing", UNSEEN).await?;
        object.0["status"] = Value::Null;
        health.expect(&object, "Progressing", UNSEEN).await?;
    }

    let operator = f.operator().start().await?;
    f.ready(SANDBOX, "app").await?;
    f.apply(SANDBOX, "typo", json!({"template": "unknown"})).await?;
    f.stalled(SANDBOX, "typo", Reason::Refused).await?;
    operator.terminate().await?;
    // The conditions of the old generation say Ready for one, and Stalled for the other.
    for name in ["app", "typo"] {
        health.expect(&f.apply(SANDBOX, name, json!({"lifetime": "2h"})).await?, "Progressing", UNSEEN).await?;
    }
    Ok(())
}

#[tokio::test]
async fn what_waits_is_progressing_and_what_has_settled_is_healthy() -> Result<()> {
    let f = Fixture::start().await?;
    let health = HealthChecks::install(&f).await?;
    f.apply(SANDBOX, "brief", json!({"lifetime": "2s"})).await?;
    f.apply(SANDBOX, "app", mounting("data")).await?;
    f.apply(EXPOSED_PORT, "web", exposing("app", 80)).await?;
    f.apply(SANDBOX, "job", json!({"command": ["true"]})).await?;
    f.apply(SNAPSHOT, "saved", json!({"sandboxRef": {"name": "app"}})).await?;
    for (kind, name, reason) in [
        (SANDBOX, "app", Reason::WaitingForVolume),
        (EXPOSED_PORT, "web", Reason::WaitingForSandbox),
        (SNAPSHOT, "saved", Reason::WaitingForSandbox),
    ] {
        health.expect(&f.waiting(kind, name, reason).await?, "Progressing", &format!("{reason}: ")).await?;
    }

    f.apply(VOLUME, "data", json!({})).await?;
    f.apply(VOLUME, "spare", json!({})).await?;
    for (kind, name, phase) in [
        (SANDBOX, "app", "Running"),
        (SANDBOX, "brief", "Expired"),
        (SANDBOX, "job", "Succeeded"),
        (SNAPSHOT, "saved", "Available"),
        (VOLUME, "data", "Attached"),
        (VOLUME, "spare", "Available"),
        (EXPOSED_PORT, "web", "Exposed"),
    ] {
        health.expect(&f.phase(kind, name, phase).await?, "Healthy", &format!("{phase}: ")).await?;
    }

    let id = f.get(SANDBOX, "app").await?.id().to_owned();
    f.lizard.meddle(Meddle::SetStatus { id: id.clone(), status: "starting".into() }).await?;
    health.expect(&f.phase(SANDBOX, "app", "Starting").await?, "Progressing", "Starting: ").await?;
    f.lizard.meddle(Meddle::SetStatus { id, status: "running".into() }).await?;
    f.patch(SANDBOX, "app", json!({"spec": {"paused": true}})).await?;
    health.expect(&f.phase(SANDBOX, "app", "Paused").await?, "Healthy", "Paused: ").await?;

    f.delete(VOLUME, "data").await?;
    health.expect(&f.waiting(VOLUME, "data", Reason::VolumeInUse).await?, "Progressing", "VolumeInUse: ").await
}

#[tokio::test]
async fn what_needs_a_person_is_degraded() -> Result<()> {
    let f = Fixture::start().await?;
    let health = HealthChecks::install(&f).await?;
    f.apply(SANDBOX, "typo", json!({"template": "unknown"})).await?;
    let refused = f.stalled(SANDBOX, "typo", Reason::Refused).await?;
    health.expect(&refused, "Degraded", &format!("Refused: {}", refused.message())).await?;

    let sandbox = provide(&f, SANDBOX, "app", json!({"network": {"egress": "None"}})).await?;
    f.apply(EXPOSED_PORT, "web", exposing("app", 80)).await?;
    health.expect(&f.stalled(EXPOSED_PORT, "web", Reason::EgressLimited).await?, "Degraded", "EgressLimited: ").await?;

    // These are Finished as well as Stalled.
    f.apply(SANDBOX, "job", json!({"command": ["false"]})).await?;
    health.expect(&f.phase(SANDBOX, "job", "Failed").await?, "Degraded", "CommandFailed: ").await?;
    f.lizard.quirk(Quirk::SnapshotFails("no room")).await?;
    f.apply(SNAPSHOT, "saved", json!({"sandboxRef": {"name": "app"}})).await?;
    health.expect(&f.phase(SNAPSHOT, "saved", "Failed").await?, "Degraded", "SnapshotFailed: ").await?;
    let volume = provide(&f, VOLUME, "data", json!({})).await?;
    f.lizard.meddle(Meddle::RemoveSandbox { id: sandbox.id().into() }).await?;
    f.lizard.meddle(Meddle::RemoveVolume { id: volume.id().into() }).await?;
    health.expect(&f.phase(SANDBOX, "app", "Lost").await?, "Degraded", "Lost: ").await?;
    health.expect(&f.phase(VOLUME, "data", "Lost").await?, "Degraded", "Lost: ").await
}

#[tokio::test]
async fn a_job_that_is_a_hook_is_healthy_only_once_it_has_succeeded() -> Result<()> {
    let f = Fixture::start().await?;
    let health = HealthChecks::install(&f).await?;
    let annotations = json!({"argocd.argoproj.io/hook": "PreSync"});
    let hook = json!({"metadata": {"annotations": annotations}, "spec": {"command": shell(&until_there_is("/go"))}});
    for name in ["ends", "hangs"] {
        f.apply_object(SANDBOX, name, hook.clone()).await?;
        health.expect(&f.ready(SANDBOX, name).await?, "Progressing", "Running: ").await?;
    }
    f.lizard.run(f.get(SANDBOX, "ends").await?.id(), "touch /go").await?;
    health.expect(&f.phase(SANDBOX, "ends", "Succeeded").await?, "Healthy", "Succeeded: ").await?;
    edit(&f, "hangs", json!({"lifetime": "1s"})).await?;
    health.expect(&f.phase(SANDBOX, "hangs", "Expired").await?, "Degraded", "DeadlineExceeded: ").await
}

#[tokio::test]
async fn the_applications_name_a_chart_and_a_base_that_work() -> Result<()> {
    let [operator, workspace] = &example("argocd/applications.yaml")?[..] else { panic!("expected two objects") };
    let source = &operator["spec"]["source"];
    assert_chart_takes(&source["helm"]["valuesObject"], &source["targetRevision"]).await?;
    assert_mentions(
        &build(workspace["spec"]["source"]["path"].as_str().context("no path")?).await?,
        &["kind: Sandbox"],
    );
    Ok(())
}

#[tokio::test]
async fn a_batch_is_progressing_until_it_has_finished() -> Result<()> {
    let f = Fixture::start().await?;
    let health = HealthChecks::install(&f).await?;
    for (name, script, is_suspended, phase, status) in [
        ("running", "sleep 600", false, "Running", "Progressing"),
        ("held", "true", true, "Suspended", "Healthy"),
        ("good", "true", false, "Succeeded", "Healthy"),
        ("bad", "false", false, "Failed", "Degraded"),
    ] {
        let template = json!({"sandbox": {"template": "base", "command": shell(script)}});
        f.apply(BATCH, name, json!({"template": template, "count": 1, "suspend": is_suspended})).await?;
        health.expect(&f.phase(BATCH, name, phase).await?, status, "").await?;
    }
    let hook = json!({"metadata": {"annotations": {"argocd.argoproj.io/hook": "PreSync"}}});
    health.expect(&f.patch(BATCH, "held", hook).await?, "Progressing", "Suspended: ").await
}
