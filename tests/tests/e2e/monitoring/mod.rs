//! The chart's ServiceMonitor, alerts and dashboard, and the pages that describe them.
//!
//! Helm, Prometheus and promtool are real. Grafana and the Prometheus Operator do not run here.

mod alerts;
mod dashboard;
mod objects;
mod prometheus;
mod reference;

use std::fs;

use lizard_tests::programs::repository;

use crate::support::*;

const CLUSTER_ID: &str = "monitored";

/// What Helm renders for a release that has all monitoring turned on.
struct Release(Vec<Value>);

impl Release {
    async fn render(namespace: &str, mut values: Value) -> Result<Self> {
        for part in ["emulator", "serviceMonitor", "prometheusRule", "dashboard"] {
            values[part]["enabled"] = true.into();
        }
        Ok(Self(render_chart(namespace, &values).await?))
    }

    fn object(&self, kind: &str) -> &Value {
        self.0.iter().find(|it| it["kind"] == kind).unwrap_or_else(|| panic!("the chart has no {kind}"))
    }

    fn alerts(&self) -> impl Iterator<Item = &Value> {
        items(&self.object("PrometheusRule")["spec"]["groups"]).flat_map(|group| items(&group["rules"]))
    }

    fn alert(&self, name: &str) -> &Value {
        self.alerts().find(|it| it["alert"] == name).unwrap_or_else(|| panic!("there is no alert {name}"))
    }

    /// The dashboard's file name and content.
    fn dashboard(&self) -> Result<(&str, Value)> {
        let file = self.object("ConfigMap")["data"].as_object().and_then(|data| data.iter().next());
        let (name, content) = file.context("the ConfigMap is empty")?;
        Ok((name, serde_json::from_str(text(content))?))
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

fn read(path: &str) -> Result<String> {
    fs::read_to_string(repository(path)).with_context(|| format!("cannot read {path}"))
}

/// Gives the operator one of everything that it counts. Two Sandboxes run, one is stalled, one has failed,
/// and one cannot be deleted.
async fn populate(f: &Fixture) -> Result<()> {
    crate::policies::grant_ledger(f).await?;
    provide(f, POLICY, "team", json!({"limits": {"running": 10}, "budget": {"usd": "50"}})).await?;
    provide(f, VOLUME, "retained", json!({"deletionPolicy": "Retain"})).await?;
    f.remove(VOLUME, "retained").await?;
    let tags = json!({"k8s-cluster": CLUSTER_ID, "k8s-namespace": f.name, "k8s-name": "gone", "k8s-start": "0"});
    let orphan = json!({"projectId": f.lizard.project, "timeoutMs": 3_600_000, "metadata": tags});
    f.lizard.request(reqwest::Method::POST, "/api/sandboxes").json(&orphan).send().await?.error_for_status()?;

    f.apply(VOLUME, "data", json!({})).await?;
    f.apply(SANDBOX, "typo", json!({"template": "unknown"})).await?;
    provide(f, SANDBOX, "app", mounting("data")).await?;
    provide(f, EXPOSED_PORT, "web", exposing("app", 80)).await?;
    for name in ["worker", "ended", "stuck"] {
        provide(f, SANDBOX, name, json!({})).await?;
    }
    provide(f, SNAPSHOT, "saved", json!({"sandboxRef": {"name": "worker"}})).await?;
    provide(f, SNAPSHOT, "retained", json!({"sandboxRef": {"name": "worker"}, "deletionPolicy": "Retain"})).await?;
    f.remove(SNAPSHOT, "retained").await?;
    fail_a_job(f).await?;
    f.apply(BATCH, "held", json!({"template": {"sandbox": {"command": ["true"]}}, "count": 3, "suspend": true}))
        .await?;
    f.phase(BATCH, "held", "Suspended").await?;
    provide(f, SANDBOX, "idle", json!({})).await?;
    edit(f, "idle", json!({"paused": true})).await?;
    f.phase(SANDBOX, "idle", "Paused").await?;
    f.apply(SANDBOX, "sleeper", json!({"idleTimeout": "1s"})).await?;
    f.phase(SANDBOX, "sleeper", "Sleeping").await?;
    let call = json!({"metadata": {"annotations": {"sandbox.lizard.build/active-until": Timestamp::now() + SignedDuration::from_secs(5)}}});
    f.patch(SANDBOX, "sleeper", call).await?;
    f.wait(SANDBOX, "sleeper", "woken", |seen| seen["status"]["resumeTime"].is_string()).await?;
    f.remove(SANDBOX, "ended").await?;
    f.lizard.inject(Fault::status(409).on(Operation::DeleteSandbox).tagged("k8s-name", "stuck")).await?;
    f.delete(SANDBOX, "stuck").await?;
    f.phase(SANDBOX, "stuck", "Terminating").await?;
    f.stalled(SANDBOX, "typo", Reason::Refused).await.map(drop)
}

async fn fail_a_job(f: &Fixture) -> Result<()> {
    f.apply(SANDBOX, "failed", json!({"command": ["false"]})).await?;
    f.phase(SANDBOX, "failed", "Failed").await.map(drop)
}
