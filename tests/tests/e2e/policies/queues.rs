//! Limits, and who goes next.

use std::collections::BTreeSet;
use std::time::Duration;

use lizard_emulator::control::Plan;

use super::*;
use crate::faults::support::{apply_many, behind_relay, force_out};

#[tokio::test]
async fn waiters_say_what_for_and_start_oldest_first_as_soon_as_there_is_room() -> Result<()> {
    let f = start_without_resync().await?;
    govern(&f, json!({"limits": {"running": 3, "vcpus": 4}})).await?;
    provide(&f, SANDBOX, "a", json!({})).await?;
    refused(&f, SANDBOX, "never", json!({"size": "large"}), &["limits.vcpus: 4", "needs 8"]).await?;
    let medium = queued(&f, SANDBOX, "b", json!({"size": "medium"})).await?;
    assert_eq!(medium.phase(), "Pending");
    assert_mentions(medium.message(), &["\"team\"", "limits.vcpus: 4"]);
    // It would fit, and would keep the larger one waiting for ever.
    queued(&f, SANDBOX, "c", json!({})).await?;
    f.wait(POLICY, "team", "counting two that wait", |it| it["status"]["queued"] == 2).await?;
    let table = f.kubectl.run(["get", "sandboxpolicy"]).await?;
    let cells = table.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_mentions(
        &cells,
        &["RUNNING MAX-RUNNING VCPUS MAX-VCPUS USD COMMITTED BUDGET QUEUED STATE", "team 1 3 2 4 2 Enforced"],
    );

    pause(&f, "a").await?;
    f.ready(SANDBOX, "b").await?;
    edit(&f, "a", json!({"paused": false})).await?;
    assert_eq!(f.waiting(SANDBOX, "a", Reason::Queued).await?.phase(), "Paused");
    f.remove(SANDBOX, "b").await?;
    f.ready(SANDBOX, "a").await?;
    f.ready(SANDBOX, "c").await?;

    queued(&f, SANDBOX, "d", json!({})).await?;
    restart(&f, "c", "1").await?;
    f.ready(SANDBOX, "c").await?;
    govern(&f, json!({"limits": {"running": 3}})).await?;
    f.ready(SANDBOX, "never").await?;
    f.waiting(SANDBOX, "d", Reason::Queued).await?;
    assert_eq!(f.lizard.state().await?.peak_running, 3);
    Ok(())
}

#[tokio::test]
async fn what_has_lost_its_object_or_may_yet_appear_still_counts() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let mut operator = f.operator().start().await?;
    govern(&f, json!({"limits": {"running": 1, "volumeGB": 10, "snapshots": 1}})).await?;
    let stripped = provide(&f, SANDBOX, "stripped", json!({})).await?;
    provide(&f, VOLUME, "kept", json!({"sizeGB": 6, "deletionPolicy": "Retain"})).await?;
    provide(&f, VOLUME, "small", json!({"sizeGB": 2})).await?;
    provide(&f, SNAPSHOT, "kept", json!({"sandboxRef": {"name": "stripped"}, "deletionPolicy": "Retain"})).await?;
    f.remove(VOLUME, "kept").await?;
    f.remove(SNAPSHOT, "kept").await?;
    queued(&f, SNAPSHOT, "more", snapshot_of("stripped")).await?;
    operator.kill();
    force_out(&f, SANDBOX, "stripped").await?;
    operator.restart().await?;

    queued(&f, SANDBOX, "next", json!({})).await?;
    queued(&f, VOLUME, "more", json!({"sizeGB": 3})).await?;
    assert_eq!(queued(&f, VOLUME, "small", json!({"sizeGB": 5})).await?["status"]["sizeGB"], 2);
    refused(&f, VOLUME, "small", json!({"sizeGB": 11}), &["limits.volumeGB: 10"]).await?;
    operator.wait_for_metric("lizard_policy_used", &[("resource", "volumeGB")], 8.0).await?;
    operator.wait_for_metric("lizard_policy_limit", &[("resource", "volumeGB"), ("policy", "team")], 10.0).await?;
    // Taking a retained volume back adds nothing, and deleting it then makes room.
    provide(&f, VOLUME, "kept", json!({"sizeGB": 6})).await?;
    f.remove(VOLUME, "kept").await?;
    f.ready(VOLUME, "more").await?;

    // The create gets no answer and shows late, so a second try at once would make two.
    f.lizard.configure(|it| it.list_lag = Duration::from_secs(3)).await?;
    f.lizard.inject(Fault::status(504).on(Operation::CreateSandbox).after_effect().times(1)).await?;
    queued(&f, SANDBOX, "overtaker", json!({})).await?;
    f.lizard.meddle(Meddle::RemoveSandbox { id: stripped.id().into() }).await?;
    f.ready(SANDBOX, "next").await?;
    uses(&f, "running", 1).await?;
    f.waiting(SANDBOX, "overtaker", Reason::Queued).await?;
    assert_eq!(f.lizard.state().await?.peak_running, 1);
    Ok(())
}

#[tokio::test]
async fn five_hundred_run_twenty_five_at_a_time_with_a_lagging_cache_and_a_change_of_leader() -> Result<()> {
    const ALL: usize = 500;
    let f = Fixture::without_operator().await?;
    let (command, relay) = behind_relay(&f).await?;
    relay.lag_watches(Duration::from_millis(400));
    let replica = || {
        command.clone().flag("--create-window", "15s").switch("--leader-elect").flag("--lease-duration", "12s").start()
    };
    let leader = replica().await?;
    govern(&f, json!({"limits": {"running": 25}})).await?;
    let standby = replica().await?;
    // The first wait for each other, so that the limit is surely reached.
    let hold = f.lizard.inject(Fault::hold().on(Operation::CreateSandbox)).await?;
    let release = async { f.calls_reach(Operation::CreateSandbox, 25).await.and(f.lizard.clear(hold).await) };
    tokio::try_join!(apply_many(&f, SANDBOX, "burst", ALL, json!({"lifetime": "1s"})), release)?;

    // The deadline is for each step, so that a busy machine only has to make progress.
    let creates = async || f.lizard.count(Operation::CreateSandbox).await;
    for count in (25..=ALL as u64).step_by(25) {
        f.until(&format!("{count} creates"), creates, |sent| *sent >= count).await?;
        if count == 200 {
            leader.kill();
            standby.wait_for_metric("lizard_leader", &[], 1.0).await?;
        }
    }
    standby.wait_for_metric("lizard_sandboxes", &[("phase", "Expired")], ALL as f64).await?;
    let state = f.lizard.state().await?;
    let names: BTreeSet<_> = state.ended_sandboxes.iter().map(|it| &it.last.tags["k8s-name"]).collect();
    assert_eq!((state.peak_running, names.len()), (25, ALL));
    Ok(())
}

#[tokio::test]
async fn namespaces_take_turns_when_lizard_s_plan_is_full() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let quiet = f.add_namespace("quiet").await?;
    f.operator().flag("--namespaces", &format!("{},{}", f.name, quiet.name)).start().await?;
    f.lizard.configure(|it| it.plan = Plan::Pro).await?;
    // The plan has room for two of these.
    let big = json!({"size": "big"});
    let first = provide(&f, SANDBOX, "first", big.clone()).await?;
    provide(&f, SANDBOX, "second", big.clone()).await?;
    for (namespace, count) in [(&f.namespace, 30), (&quiet, 3)] {
        for name in apply_many(namespace, SANDBOX, "waits", count, big.clone()).await? {
            namespace.waiting(SANDBOX, &name, Reason::QuotaExceeded).await?;
        }
    }

    let (mut turns, mut last) = (String::new(), (&f.namespace, first.name().to_owned()));
    for created in 3..9 {
        last.0.ready(SANDBOX, &last.1).await?;
        last.0.remove(SANDBOX, &last.1).await?;
        let state = f.until("a start", async || f.lizard.state().await, |it| it.sandboxes_created == created).await?;
        let tags = &state.sandboxes.last().context("it has just started")?.tags;
        let is_quiet = tags["k8s-namespace"] == quiet.name;
        turns.push(if is_quiet { 'q' } else { 'b' });
        last = (if is_quiet { &quiet } else { &f.namespace }, tags["k8s-name"].clone());
    }
    // A probe that happens to be on its way takes a place out of turn, which the other namespace then makes up.
    assert!((2..=3).contains(&turns.matches('q').count()), "{turns}");
    Ok(())
}
