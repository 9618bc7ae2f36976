//! SandboxPolicy: rules and defaults, queues, and budgets.

mod budgets;
mod commitments;
mod queues;
mod rules;
mod starts;
mod teams;

use crate::support::*;

/// Applies the policy `team`, and waits until it is in force.
async fn govern(namespace: &Namespace, spec: Value) -> Result<Object> {
    provide(namespace, POLICY, "team", spec).await
}

/// Lets the operator keep ledgers. Gives its namespace, and the name of the fixture's ledger there.
pub async fn grant_ledger(f: &Fixture) -> Result<(Namespace, String)> {
    wait_out_midnight().await?;
    f.identity.grant(Role::Ledger, Some(&f.identity.namespace)).await?;
    Ok((f.home().await?, format!("lizard-spend-{}", f.name)))
}

/// What a ledger's ConfigMap holds, or null if that is not JSON.
fn ledger_in(config_map: &Object) -> Value {
    serde_json::from_str(config_map.text("/data/ledger.json")).unwrap_or_default()
}

/// A budget starts anew at midnight, which must not come in the middle of a test, or of Lizard's lateness.
async fn wait_out_midnight() -> Result<()> {
    let left = 86_400 - u64::try_from(Timestamp::now().as_second())? % 86_400;
    if left < 200 {
        tokio::time::sleep(std::time::Duration::from_secs(left + 1)).await;
    }
    Ok(())
}

/// Waits until the policy `team` shows this much of a resource in use.
async fn uses(namespace: &Namespace, resource: &str, amount: u64) -> Result<Object> {
    namespace
        .wait(POLICY, "team", &format!("at {amount} {resource}"), |it| it["status"]["used"][resource] == amount)
        .await
}

/// Applies an object, and waits until it is stalled with a message that has these parts.
async fn refused(namespace: &Namespace, kind: Kind, name: &str, spec: Value, parts: &[&str]) -> Result<()> {
    namespace.apply(kind, name, spec).await?;
    assert_mentions(namespace.stalled(kind, name, Reason::NotAllowed).await?.message(), parts);
    Ok(())
}

async fn queued(namespace: &Namespace, kind: Kind, name: &str, spec: Value) -> Result<Object> {
    namespace.apply(kind, name, spec).await?;
    namespace.waiting(kind, name, Reason::Queued).await
}

async fn pause(f: &Fixture, name: &str) -> Result<Object> {
    edit(f, name, json!({"paused": true})).await?;
    f.phase(SANDBOX, name, "Paused").await
}
