//! Live forks. The emulator's have their source's files and tags, and none of its processes.

use lizard_emulator::control::Network;

use crate::faults::support::*;

/// A fork has to be bound within it, also on a busy machine.
pub const CREATE_WINDOW: (&str, &str) = ("--create-window", "20s");

fn fork_of(source: &str, mut spec: Value) -> Value {
    spec["source"] = json!({"sandboxRef": {"name": source}, "memory": true});
    spec
}

/// With a sweeper that has every chance to take what is no orphan.
async fn start() -> Result<(Fixture, Operator)> {
    let f = Fixture::without_operator().await?;
    let operator = f.operator().flags(&[CREATE_WINDOW, ("--orphan-grace", "1s")]).start().await?;
    Ok((f, operator))
}

#[tokio::test]
async fn a_fork_inherits_its_source_runs_its_own_steps_and_ends_like_any_sandbox() -> Result<()> {
    let (f, mut operator) = start().await?;
    let server = json!({
        "size": "large", "network": {"egress": "None"}, "env": [{"name": "WORD", "value": "inherited"}],
        "setup": ["echo source >>/steps"], "command": ["sleep", "3600"], "restartPolicy": "Always",
    });
    f.apply(SANDBOX, "fork", fork_of("source", json!({"lifetime": "2h"}))).await?;
    assert_mentions(f.waiting(SANDBOX, "fork", Reason::WaitingForSandbox).await?.message(), &["does not exist"]);
    let source = provide(&f, SANDBOX, "source", server).await?;
    let fork = f.ready(SANDBOX, "fork").await?;
    let real = f.lizard.sandbox(&fork).await?;
    assert_eq!((real.forked_from.as_deref(), &real.network), (Some(source.id()), &Network::Offline));
    assert_eq!([fork.text("/status/size"), fork.text("/status/network/egress")], ["large", "None"]);
    assert!(real.deadline > Some(real.started + SignedDuration::from_mins(110)), "{real:?}");

    let job = json!({"setup": ["echo own >>/steps"], "command": shell("cat /steps; echo $WORD")});
    f.apply(SANDBOX, "job", fork_of("fork", job)).await?;
    f.phase(SANDBOX, "job", "Succeeded").await?;
    assert_eq!(f.secret_value("job-output", "output").await?, "source\nown\ninherited\n");

    operator.restart().await?;
    f.listings(4).await?;
    assert_eq!(alive(&f).await?, [source.id(), fork.id()]);
    f.remove(SANDBOX, "source").await?;
    assert_eq!(alive(&f).await?, [fork.id()]);
    edit(&f, "fork", json!({"lifetime": "1s"})).await?;
    f.phase(SANDBOX, "fork", "Expired").await?;
    assert_eq!(f.lizard.count(Operation::CreateSnapshot).await?, 0);
    f.lizard.ensure_empty().await
}

#[tokio::test]
async fn a_fork_whose_reply_is_lost_is_never_adopted_counts_and_ends_by_itself() -> Result<()> {
    let (f, mut operator) = start().await?;
    provide(&f, POLICY, "team", json!({"limits": {"running": 3}})).await?;
    let source = provide(&f, SANDBOX, "source", json!({})).await?;
    f.lizard.inject(Fault::lost_reply().on(Operation::ForkSandbox).times(1)).await?;
    let fork = provide(&f, SANDBOX, "fork", fork_of("source", json!({}))).await?;
    operator.restart().await?;
    f.apply(SANDBOX, "next", json!({})).await?;
    f.waiting(SANDBOX, "next", Reason::Queued).await?;

    let state = f.lizard.state().await?;
    let all = state.sandboxes.iter().chain(state.ended_sandboxes.iter().map(|ended| &ended.last));
    let unbound: Vec<_> = all.filter(|sandbox| ![source.id(), fork.id()].contains(&sandbox.id.as_str())).collect();
    let [lost] = unbound[..] else { anyhow::bail!("not just one was lost: {unbound:?}") };
    assert_eq!(lost.deadline, Some(lost.started + SignedDuration::from_secs(20)));
    assert_eq!(ending(&f, &lost.id).await?, EndCause::Deadline);
    f.ready(SANDBOX, "next").await?;
    assert_eq!(f.lizard.state().await?.peak_running, 3);
    f.remove(SANDBOX, "fork").await?;
    assert_eq!(ending(&f, fork.id()).await?, EndCause::Deleted);
    Ok(())
}

#[tokio::test]
async fn a_fork_is_taken_back_after_a_restore_and_swept_after_its_finalizer_is_removed() -> Result<()> {
    let (f, mut operator) = start().await?;
    let source = provide(&f, SANDBOX, "source", json!({})).await?;
    let fork = provide(&f, SANDBOX, "fork", fork_of("source", json!({}))).await?;
    for status in [Status::Dropped, Status::Kept] {
        operator.kill();
        force_out(&f, SANDBOX, "fork").await?;
        restore(&f, SANDBOX, "fork", &fork, status).await?;
        operator.restart().await?;
        assert_eq!(taken_over(&f, SANDBOX, "fork").await?.id(), fork.id(), "{status:?}");
    }

    // No deadline ends a paused one.
    edit(&f, "fork", json!({"paused": true})).await?;
    f.phase(SANDBOX, "fork", "Paused").await?;
    operator.kill();
    force_out(&f, SANDBOX, "fork").await?;
    operator.restart().await?;
    assert_eq!(ending(&f, fork.id()).await?, EndCause::Deleted);
    assert_eq!((alive(&f).await?, f.lizard.count(Operation::ForkSandbox).await?), (vec![source.id().to_owned()], 1));

    let home = f.home().await?;
    let history = async || Ok(home.get(LEASE, "lizard-operator-history").await?["metadata"]["annotations"].to_string());
    f.until("the fork to leave the record", history, |history| !history.contains(fork.id())).await.map(drop)
}

#[tokio::test]
async fn a_sleeping_source_is_woken_and_one_with_a_volume_is_refused() -> Result<()> {
    let (f, _operator) = start().await?;
    f.apply(SANDBOX, "sleeper", json!({"idleTimeout": "1s"})).await?;
    f.apply(VOLUME, "data", json!({})).await?;
    f.apply(SANDBOX, "mounts", mounting("data")).await?;
    f.apply(SANDBOX, "refused", fork_of("mounts", json!({}))).await?;
    assert_mentions(f.stalled(SANDBOX, "refused", Reason::SourceHasVolume).await?.message(), &["\"mounts\""]);

    f.phase(SANDBOX, "sleeper", "Sleeping").await?;
    provide(&f, SANDBOX, "fork", fork_of("sleeper", json!({}))).await?;
    f.phase(SANDBOX, "sleeper", "Sleeping").await?;
    assert_eq!(f.lizard.count(Operation::ResumeSandbox).await?, 1);
    Ok(())
}

/// At Lizard a fork has its source's boot, and that one's runner with it. This makes a sandbox look so.
#[tokio::test]
async fn steps_leave_the_folder_of_another_start_that_runs_in_the_same_boot() -> Result<()> {
    let f = Fixture::start().await?;
    let hold = f.lizard.inject(Fault::hold().on(Operation::WriteFile)).await?;
    f.apply(SANDBOX, "app", json!({"setup": ["true"]})).await?;
    caught(&f, &[hold]).await?;
    let app = f.get(SANDBOX, "app").await?;
    let plant = r#"
        read -r boot </proc/sys/kernel/random/boot_id; read -r init </proc/1/stat; set -- ${init##*") "}
        cd /var/lib/lizard-operator && mkdir forked copied && touch "forked/$boot-${20}.lock" copied/earlier-1.lock
    "#;
    f.lizard.run(app.id(), plant).await?;
    f.lizard.clear(hold).await?;
    f.ready(SANDBOX, "app").await?;
    assert_eq!(f.lizard.run(app.id(), "ls /var/lib/lizard-operator | grep -x -e forked -e copied").await?, "forked\n");
    Ok(())
}
