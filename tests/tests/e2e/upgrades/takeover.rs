//! This operator, started on what the released one had running.

use super::*;

/// The calls by which something would be started again, interrupted or lost.
const DISRUPTIONS: [Operation; 10] = [
    Operation::CreateSandbox,
    Operation::DeleteSandbox,
    Operation::PauseSandbox,
    Operation::ResumeSandbox,
    Operation::WriteFile,
    Operation::UnexposePort,
    Operation::CreateVolume,
    Operation::DeleteVolume,
    Operation::CreateSnapshot,
    Operation::DeleteSnapshot,
];

#[tokio::test]
async fn what_the_released_operator_left_goes_on_with_nothing_restarted_lost_or_stalled() -> Result<()> {
    // Names at Lizard follow from the namespace, so it has to be the recorded one.
    let f = Fixture::on(Cluster::shared().await?, "released").await?;
    let open = f.add_namespace("open").await?;
    crate::policies::grant_ledger(&f).await?;
    f.identity.grant(Role::Accounts, None).await?;
    f.identity.grant(Role::AccountKeys, Some(&f.identity.namespace)).await?;
    f.home().await?.apply_object(SECRET, "released-key", json!({"stringData": {"api-key": f.lizard.key}})).await?;
    let before = recording::replay(&f).await?;
    f.lizard.forget_calls().await?;

    let flags = [("--namespaces", "released,released-open"), ("--cluster-id", "production")];
    let operator = f.operator().flags(&flags).start().await?;
    open.ready(SANDBOX, "restored").await?;
    // It lists once for each of the two accounts.
    f.listings(8).await?;
    for (kind, was) in before.iter().filter(|(kind, _)| kind.is_ours()) {
        let namespace = if was["metadata"]["namespace"] == open.name { &open } else { &f.namespace };
        let is = namespace.get(*kind, was.name()).await?;
        assert_eq!((is.phase(), is.id(), State::of(&is)?), (was.phase(), was.id(), State::of(was)?), "{is:?}");
        assert!(is.is_observed() && is["metadata"]["deletionTimestamp"].is_null(), "{is:?}");
    }
    let calls = f.lizard.calls().await?;
    assert_eq!(DISRUPTIONS.into_iter().filter(|operation| calls.count(*operation) > 0).collect::<Vec<_>>(), []);
    assert_eq!(operator.metrics().await?.sum("lizard_orphans", &[]), Some(0.0));

    let policy = f.wait(POLICY, "team", "counted", |policy| !policy.text("/status/used/usd").is_empty()).await?;
    assert!((12.5..12.6).contains(&policy.text("/status/used/usd").parse::<f64>()?), "{policy:?}");

    assert_eq!(f.lizard.browse(&f.secret_value("web-port", "url").await?).await?.text().await?, "hello");
    assert_eq!(f.secret_value("finished-output", "output").await?, "done\n");

    f.lizard.run(f.get(SANDBOX, "job").await?.id(), "touch /root/go").await?;
    f.phase(SANDBOX, "job", "Succeeded").await?;
    assert_eq!(f.secret_value("job-output", "output").await?, "waiting\nsetup\ncommand\n");

    // The released operator had said when it would delete the disk.
    f.wait(SANDBOX, "paused", "kept for good", |sandbox| !sandbox.message().contains("deleted at")).await?;
    edit(&f, "paused", json!({"paused": false})).await?;
    prints(&f, &f.ready(SANDBOX, "paused").await?, "cat /root/steps", "setup\n").await?;

    // Its namespace has no policy that lists the volume, but it is bound already.
    open.remove(SANDBOX, "reader").await?;
    let reader = provide(&open, SANDBOX, "next", mounting("models")).await?;
    let models = open.get(VOLUME, "models").await?;
    assert_eq!(f.lizard.sandbox(&reader).await?.volume.as_deref(), Some(models.id()));

    for namespace in [&f.namespace, &open] {
        namespace.kubectl.run(["delete", "lizard", "--all"]).await?;
    }
    f.remove(ACCOUNT, "released").await?;
    let left = f.lizard.state().await?;
    assert!(left.sandboxes.is_empty() && left.snapshots.is_empty(), "{left:#?}");
    assert_eq!(left.volumes.iter().map(|volume| volume.id.as_str()).collect::<Vec<_>>(), [models.id()]);
    Ok(())
}
