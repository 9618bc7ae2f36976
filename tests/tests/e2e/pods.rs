//! A Sandbox that a Pod owns ends with it. No kubelet runs here, so the tests report the Pod's status themselves.

use kube::api::{Patch, PatchParams};

use crate::support::*;

/// The one Pod that is on a node. Kubernetes gives any other no grace period.
const ON_A_NODE: &str = "scheduled";
const KEEP: &str = "sandbox.lizard.build/keep";

/// A Pod, and a running Sandbox of the same name that it owns.
async fn agent(f: &Fixture, name: &str, annotations: Value) -> Result<Object> {
    owned(f, name, annotations, json!({})).await
}

async fn owned(f: &Fixture, name: &str, annotations: Value, of_sandbox: Value) -> Result<Object> {
    let account = Kind { group: "", version: "v1", name: "ServiceAccount", plural: "serviceaccounts" };
    f.apply_object(account, "agent", json!({})).await?;
    let mut spec = json!({"serviceAccountName": "agent", "containers": [{"name": "main", "image": "agent"}]});
    if name == ON_A_NODE {
        (spec["nodeName"], spec["terminationGracePeriodSeconds"]) = ("node".into(), 600.into());
    }
    let pod = f.apply_object(POD, name, json!({"metadata": {"annotations": annotations}, "spec": spec})).await?;
    let owner = json!({"apiVersion": "v1", "kind": "Pod", "name": name, "uid": pod["metadata"]["uid"]});
    f.apply_object(SANDBOX, name, json!({"metadata": {"ownerReferences": [owner], "annotations": of_sandbox}})).await?;
    f.ready(SANDBOX, name).await
}

async fn report(f: &Fixture, name: &str, status: Value) -> Result<()> {
    f.api(POD).patch_status(name, &PatchParams::default(), &Patch::Merge(json!({"status": status}))).await?;
    Ok(())
}

fn restarted(at: Timestamp) -> Value {
    let state = json!({"running": {"startedAt": at.strftime("%FT%TZ").to_string()}});
    let container =
        json!({"name": "main", "image": "agent", "imageID": "", "ready": true, "restartCount": 1, "state": state});
    json!({"phase": "Running", "containerStatuses": [container]})
}

#[tokio::test]
async fn it_is_deleted_when_its_pod_succeeds_fails_restarts_or_goes() -> Result<()> {
    let f = start_without_resync().await?;
    let later = Timestamp::now() + SignedDuration::from_hours(1);
    for (name, status, words) in [
        ("succeeds", json!({"phase": "Succeeded"}), "has succeeded"),
        ("fails", json!({"phase": "Failed"}), "has failed"),
        ("restarts", restarted(later), "restarted"),
    ] {
        agent(&f, name, json!({})).await?;
        report(&f, name, status).await?;
        f.gone(SANDBOX, name).await?;
        assert_mentions(f.event(SANDBOX, name, Reason::PodEnded).await?.text("/note"), &[words]);
    }
    agent(&f, "goes", json!({})).await?;
    f.delete(POD, "goes").await?;
    f.gone(SANDBOX, "goes").await?;
    f.lizard.ensure_empty().await
}

#[tokio::test]
async fn it_stays_for_the_keep_annotation_and_after_a_restart_from_before_it() -> Result<()> {
    let f = Fixture::start().await?;
    let before = Timestamp::now() - SignedDuration::from_secs(1);
    agent(&f, "kept", json!({"sandbox.lizard.build/keep": "true"})).await?;
    agent(&f, "newer", json!({})).await?;
    report(&f, "kept", json!({"phase": "Failed"})).await?;
    report(&f, "newer", restarted(before)).await?;
    f.listings(3).await?;
    assert_eq!(f.lizard.state().await?.sandboxes.len(), 2);

    f.patch(POD, "kept", json!({"metadata": {"annotations": null}})).await?;
    f.gone(SANDBOX, "kept").await
}

#[tokio::test]
async fn keep_counts_on_the_sandbox_too_in_any_spelling_and_an_unclear_value_keeps_it() -> Result<()> {
    let f = Fixture::start().await?;
    owned(&f, "on-sandbox", json!({}), json!({KEEP: "true"})).await?;
    owned(&f, "capital", json!({KEEP: "True"}), json!({})).await?;
    owned(&f, "typo", json!({KEEP: "ture"}), json!({})).await?;
    owned(&f, "declined", json!({KEEP: "False"}), json!({KEEP: "no"})).await?;
    for name in ["on-sandbox", "capital", "typo", "declined"] {
        report(&f, name, json!({"phase": "Succeeded"})).await?;
    }
    f.gone(SANDBOX, "declined").await?;
    assert_mentions(f.event(SANDBOX, "typo", Reason::AnnotationNotUnderstood).await?.text("/note"), &[KEEP, "ture"]);
    f.remove(POD, "on-sandbox").await?;
    f.listings(3).await?;
    assert_eq!(f.lizard.state().await?.sandboxes.len(), 3);
    Ok(())
}

#[tokio::test]
async fn an_unclear_abandon_keeps_a_volume_s_data() -> Result<()> {
    let f = Fixture::start().await?;
    let volume = provide(&f, VOLUME, "data", json!({})).await?;
    f.kubectl.run(["annotate", "lvol/data", "sandbox.lizard.build/abandon=please"]).await?;
    f.remove(VOLUME, "data").await?;
    f.event(VOLUME, "data", Reason::AnnotationNotUnderstood).await?;
    f.lizard.volume(&volume).await.map(drop)
}

#[tokio::test]
async fn a_pod_that_is_deleted_in_the_foreground_keeps_its_sandbox_until_it_has_stopped() -> Result<()> {
    let f = Fixture::start().await?;
    let sandbox = agent(&f, ON_A_NODE, json!({})).await?;
    f.kubectl.run(["delete", "pod", ON_A_NODE, "--cascade=foreground", "--wait=false"]).await?;
    // As the garbage collector does, unless it has yet to hear of the Sandbox.
    f.delete(SANDBOX, ON_A_NODE).await?;
    f.waiting(SANDBOX, ON_A_NODE, Reason::WaitingForPod).await?;
    f.listings(2).await?;
    f.lizard.run(sandbox.id(), "true").await?;

    report(&f, ON_A_NODE, json!({"phase": "Succeeded"})).await?;
    f.gone(SANDBOX, ON_A_NODE).await?;
    f.lizard.ensure_empty().await
}
