//! A batch from its manifest to its end.

use lizard_crds::names::{FINALIZER, INTENT_ANNOTATION};

use super::{job, release, running, succeeded, tries};
use crate::support::*;

async fn output(f: &Fixture, index: u32) -> Result<String> {
    let mut all = tries(f, index).await?;
    all.retain(|sandbox| sandbox.phase() == "Succeeded");
    f.secret_value(all.first().context("no try has succeeded")?.text("/status/outputSecretName"), "output").await
}

#[tokio::test]
async fn each_item_gets_its_own_text_its_tries_and_a_result() -> Result<()> {
    let f = start_with(&[("--create-window", "2m")]).await?;
    provide(&f, POLICY, "team", json!({"limits": {"running": 5}, "defaults": {"idleTimeout": "1s"}})).await?;
    let script = r#"echo "$LIZARD_ITEM_INDEX $LIZARD_ITEM_NAME $LIZARD_ITEM_ATTEMPT $A"; cat /in; [ $LIZARD_ITEM_ATTEMPT -ge $NEEDS ]"#;
    let mut template = job(script);
    template["sandbox"]["env"] = json!([{"name": "NEEDS", "value": "1"}, {"name": "A", "value": "shared"}]);
    let needs = |tries: &str| json!([{"name": "NEEDS", "value": tries}]);
    let items = json!([
        {"name": "$(touch /x) 'a' ../b", "env": [{"name": "A", "value": "`own`"}], "files": [{"path": "/in", "content": "é"}]},
        {"env": needs("2"), "files": [{"path": "/in"}]},
        {"env": needs("9")},
    ]);
    f.apply(BATCH, "b", json!({"template": template, "items": items, "parallelism": 2, "backoffLimit": 1})).await?;

    let batch = f.phase(BATCH, "b", "Failed").await?;
    let status = &batch["status"];
    assert_eq!([&status["succeededIndexes"], &status["failedIndexes"]], ["0-1", "2"]);
    assert_eq!([&status["total"], &status["active"], &status["succeeded"], &status["failed"]], [3, 0, 2, 1]);
    assert_eq!([output(&f, 0).await?, output(&f, 1).await?], ["0 $(touch /x) 'a' ../b 1 `own`\né", "1 1 2 shared\n"]);
    let (sandboxes, lizard) = (f.list(SANDBOX).await?, f.lizard.state().await?);
    assert_eq!((sandboxes.len(), lizard.sandboxes_created, lizard.peak_running <= 2), (5, 5, true));
    assert!(sandboxes.iter().all(|sandbox| sandbox["status"]["idleTimeout"].is_null()), "{sandboxes:?}");
    assert_mentions(
        &f.kubectl.run(["get", "lbatch", "--field-selector", "status.phase=Failed"]).await?,
        &["ItemsFailed"],
    );
    // Routine Events are sent in order, so any of an item would have come before this one.
    f.apply(SANDBOX, "plain", json!({})).await?;
    f.event(SANDBOX, "plain", Reason::Running).await?;
    for sandbox in &sandboxes {
        let events = f.events(SANDBOX, sandbox.name()).await?;
        assert!(events.iter().all(|event| event["type"] == "Warning"), "{events:?}");
    }
    f.remove(SANDBOX, "plain").await?;

    // The first ones come before the operator has read the project's environments, and a slow machine may delay others.
    let mut first_writes = Vec::new();
    for sandbox in &sandboxes {
        let writes = f.writes_to(SANDBOX, sandbox.name())?;
        first_writes.push(
            writes
                .iter()
                .take(2)
                .map(|write| format!("{} {}", write.verb, write.object_ref.subresource))
                .collect::<Vec<_>>(),
        );
    }
    assert!(first_writes.iter().any(|writes| *writes == ["create ", "patch status"]), "{first_writes:?}");

    f.patch(BATCH, "b", json!({"spec": {"ttlAfterFinished": "0s"}})).await?;
    f.gone(BATCH, "b").await?;
    f.lizard.ensure_empty().await
}

#[tokio::test]
async fn it_waits_for_what_it_names_and_keeps_to_what_that_was_at_its_start() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let mut operator = f.operator().start().await?;
    let file = json!({"configMapKeyRef": {"name": "tasks", "key": "all"}});
    f.apply(BATCH, "b", json!({"templateRef": {"name": "t"}, "itemsFrom": file, "suspend": true})).await?;
    f.waiting(BATCH, "b", Reason::WaitingForTemplate).await?;
    f.apply(TEMPLATE, "t", job("echo $LIZARD_ITEM_NAME; cat /lizard/item.json")).await?;
    f.waiting(BATCH, "b", Reason::WaitingForConfigMap).await?;
    let save = async |text: &str| f.apply_object(CONFIG_MAP, "tasks", json!({"data": {"all": text}})).await;
    save("name;task\na;1;2").await?;
    assert_mentions(f.stalled(BATCH, "b", Reason::InvalidItems).await?.message(), &["\"tasks\"", "line 2"]);
    save("\u{feff}name;task\r\n\r\na;\"1,5\r\nx\"\r\n;\r\n").await?;
    assert_eq!(f.phase(BATCH, "b", "Suspended").await?["status"]["total"], 1);

    f.apply(TEMPLATE, "t", job("echo edited")).await?;
    save("name,task\nother,1").await?;
    operator.restart().await?;
    f.patch(BATCH, "b", json!({"spec": {"suspend": false}})).await?;
    assert_mentions(f.stalled(BATCH, "b", Reason::InvalidItems).await?.message(), &["other items"]);
    assert_eq!(f.list(SANDBOX).await?, []);
    save(r#"{"name":"a","task":"1,5\nx"}"#).await?;
    f.phase(BATCH, "b", "Succeeded").await?;
    assert_eq!(output(&f, 0).await?, concat!("a\n", r#"{"name":"a","task":"1,5\nx"}"#));
    Ok(())
}

/// Deletes the batch and its Sandboxes as a lost cluster does, and creates the batch again from a backup.
async fn restore(f: &Fixture, name: &str) -> Result<()> {
    let batch = f.get(BATCH, name).await?;
    for (kind, object) in f.list(SANDBOX).await?.iter().map(|sandbox| (SANDBOX, sandbox)).chain([(BATCH, &batch)]) {
        f.patch(kind, object.name(), json!({"metadata": {"finalizers": null}})).await?;
        f.remove(kind, object.name()).await?;
    }
    let metadata = json!({"annotations": {INTENT_ANNOTATION: batch["metadata"]["annotations"][INTENT_ANNOTATION]}});
    f.apply_object(BATCH, name, json!({"metadata": metadata, "spec": batch["spec"]})).await.map(drop)
}

#[tokio::test]
async fn nothing_that_has_succeeded_runs_again_after_an_apply_a_replace_or_a_restore() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let mut operator = f.operator().start().await?;
    let spec = json!({"template": job(&until_there_is("/go")), "count": 2});
    f.apply(BATCH, "b", spec.clone()).await?;
    running(&f, 0).await?;
    release(&f, 1).await?;
    succeeded(&f, "b", "1").await?;

    operator.kill();
    restore(&f, "b").await?;
    operator.restart().await?;
    release(&f, 0).await?;
    f.phase(BATCH, "b", "Succeeded").await?;
    assert_eq!(tries(&f, 1).await?, []);

    f.apply(BATCH, "b", spec.clone()).await?;
    assert!(f.kubectl.output(["replace", "-f", "-"], &manifest(BATCH, "b", &spec.to_string())).await?.status.success());
    f.wait(BATCH, "b", "annotated again", |batch| batch["metadata"]["annotations"][INTENT_ANNOTATION].is_string())
        .await?;
    operator.kill();
    restore(&f, "b").await?;
    operator.restart().await?;
    assert_eq!(f.phase(BATCH, "b", "Succeeded").await?["status"]["succeededIndexes"], "0-1");
    assert_creates_stay_at(&f, 3).await
}

#[tokio::test]
async fn deleting_it_in_mid_run_deletes_all_of_it_with_no_garbage_collector() -> Result<()> {
    let f = Fixture::start().await?;
    f.apply(BATCH, "b", json!({"template": job(&until_there_is("/go")), "count": 50, "parallelism": 2})).await?;
    release(&f, 0).await?;
    running(&f, 2).await?;
    for sandbox in f.list(SANDBOX).await? {
        f.patch(SANDBOX, sandbox.name(), json!({"metadata": {"ownerReferences": null}})).await?;
    }
    let refusal = f.lizard.inject(Fault::status(409).on(Operation::DeleteSandbox)).await?;
    f.delete(BATCH, "b").await?;
    assert_eq!(f.phase(BATCH, "b", "Terminating").await?["metadata"]["finalizers"], json!([FINALIZER]));
    f.lizard.clear(refusal).await?;
    f.gone(BATCH, "b").await?;
    assert_eq!(f.list(SANDBOX).await?, []);
    f.lizard.ensure_empty().await
}

#[tokio::test]
async fn a_sandbox_that_is_applied_during_a_batch_gets_the_next_place() -> Result<()> {
    let f = Fixture::start().await?;
    provide(&f, POLICY, "team", json!({"limits": {"running": 2}})).await?;
    provide(&f, SANDBOX, "first", json!({})).await?;
    f.apply(BATCH, "b", json!({"template": job(&until_there_is("/go")), "count": 1000, "parallelism": 100})).await?;
    let is_full = |all: &Vec<Object>| {
        ["Queued", "Running"]
            .iter()
            .all(|reason| all.iter().any(|one| one.name() != "first" && one.reason() == *reason))
    };
    let sandboxes = f.until("one item to run and one to wait", async || f.list(SANDBOX).await, is_full).await?;
    assert_eq!(sandboxes.len(), 3, "the batch makes only what has a place");

    // Its name comes after those of the items, should they be of the same second.
    f.apply(SANDBOX, "second", json!({})).await?;
    f.waiting(SANDBOX, "second", Reason::Queued).await?;
    let item = sandboxes.iter().find(|sandbox| sandbox.name() != "first" && sandbox.phase() == "Running");
    let _ = f.lizard.exec(item.context("one runs")?.id(), "touch /go").await;
    f.ready(SANDBOX, "second").await?;
    assert_mentions(f.waiting(BATCH, "b", Reason::Queued).await?.message(), &["limits.running: 2"]);
    let lizard = f.lizard.state().await?;
    assert_eq!((lizard.sandboxes_created, lizard.peak_running), (3, 2));

    f.patch(BATCH, "b", json!({"spec": {"suspend": true}})).await?;
    f.wait(BATCH, "b", "at rest", |batch| batch["status"]["active"] == 0).await?;
    f.remove(SANDBOX, "first").await?;
    assert_creates_stay_at(&f, 3).await
}

#[tokio::test]
async fn items_that_are_forks_get_their_variables_in_the_command() -> Result<()> {
    let f = Fixture::start().await?;
    f.apply(SANDBOX, "warm", json!({"template": "base", "setup": ["echo warm >/state"]})).await?;
    f.ready(SANDBOX, "warm").await?;
    let source = json!({"sandboxRef": {"name": "warm"}, "memory": true});
    let sandbox = json!({"source": source, "command": shell("echo $(cat /state) $LIZARD_ITEM_NAME")});
    f.apply(BATCH, "rollouts", json!({"template": {"sandbox": sandbox}, "items": [{}, {"name": "a=$b"}]})).await?;
    succeeded(&f, "rollouts", "0-1").await?;
    let output = format!("{}-output", tries(&f, 1).await?[0].name());
    assert_eq!(f.secret_value(&output, "output").await?, "warm a=$b\n");

    let items = json!([{"env": [{"name": "A", "value": "b"}]}]);
    f.apply(BATCH, "refused", json!({"template": {"sandbox": sandbox}, "items": items})).await?;
    assert_mentions(f.stalled(BATCH, "refused", Reason::InvalidSpec).await?.message(), &["takes no variables"]);
    Ok(())
}
