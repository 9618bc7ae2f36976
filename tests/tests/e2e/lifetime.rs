//! `lifetime`, and the deadline that Lizard holds for it.

use lizard_emulator::control::Plan;

use crate::support::*;

/// Lizard counts a timeout from when the request arrives, which on a busy machine is a little late.
const SLACK: SignedDuration = SignedDuration::from_secs(15);

async fn deadline(f: &Fixture, sandbox: &Object) -> Result<Option<Timestamp>> {
    Ok(f.lizard.sandbox(sandbox).await?.deadline)
}

/// Waits until the object's lifetime is in force, both in its status and at Lizard.
async fn expect_lifetime(f: &Fixture, name: &str, text: &str) -> Result<Object> {
    let sandbox = f.wait(SANDBOX, name, text, |it| it["status"]["lifetime"] == text).await?;
    let end = sandbox.time("/status/startTime")? + text.parse::<lizard_crds::Duration>()?.signed();
    assert_eq!(sandbox.time("/status/expirationTime")?, end);
    let is_near = |held: &Option<Timestamp>| held.is_some_and(|held| held.duration_since(end).abs() <= SLACK);
    f.until(&format!("Lizard's deadline to be {end}"), async || deadline(f, &sandbox).await, is_near).await?;
    Ok(sandbox)
}

#[tokio::test]
async fn the_create_itself_carries_the_deadline() -> Result<()> {
    let f = Fixture::start().await?;
    provide(&f, SANDBOX, "timed", json!({"lifetime": "1h30m"})).await?;
    expect_lifetime(&f, "timed", "1h30m").await?;
    assert_eq!(f.lizard.count(Operation::SetTimeout).await?, 0);
    Ok(())
}

#[tokio::test]
async fn lizards_deadline_follows_edits_both_ways() -> Result<()> {
    let f = start_without_resync().await?;
    let first = provide(&f, SANDBOX, "edited", json!({"lifetime": "30m"})).await?;
    for lifetime in ["3h", "10m"] {
        f.apply(SANDBOX, "edited", json!({"lifetime": lifetime})).await?;
        let edited = expect_lifetime(&f, "edited", lifetime).await?;
        assert_eq!((edited.id(), &edited["status"]["startTime"]), (first.id(), &first["status"]["startTime"]));
    }
    Ok(())
}

async fn expect_repair_of(deadline: Option<Timestamp>) -> Result<()> {
    let f = Fixture::start().await?;
    let id = provide(&f, SANDBOX, "drifting", json!({"lifetime": "30m"})).await?.id().to_owned();
    f.lizard.meddle(Meddle::SetDeadline { id, deadline }).await?;
    expect_lifetime(&f, "drifting", "30m").await.map(drop)
}

#[tokio::test]
async fn a_deadline_that_someone_moved_is_put_back() -> Result<()> {
    expect_repair_of(Some(Timestamp::now() + SignedDuration::from_hours(9))).await?;
    expect_repair_of(Some(Timestamp::now() + SignedDuration::from_mins(10))).await
}

#[tokio::test]
async fn a_deadline_that_lizard_has_dropped_is_put_back() -> Result<()> {
    expect_repair_of(None).await
}

#[tokio::test]
async fn unlimited_is_a_deadline_that_keeps_being_renewed() -> Result<()> {
    let f = start_with(&[("--deadline-horizon", "20s")]).await?;
    let sandbox = provide(&f, SANDBOX, "forever", json!({"lifetime": "unlimited"})).await?;
    assert_eq!(sandbox["status"].get("expirationTime"), None);
    let first = deadline(&f, &sandbox).await?.context("an unlimited sandbox still needs a deadline")?;

    f.until("a renewal", async || deadline(&f, &sandbox).await, |&held| held > Some(first)).await?;
    let renewed = deadline(&f, &sandbox).await?.context("the deadline was removed")?;
    assert!(renewed <= Timestamp::now() + SignedDuration::from_secs(21), "{renewed} is beyond the horizon");
    assert_eq!(f.get(SANDBOX, "forever").await?, sandbox, "a renewal should write nothing");
    Ok(())
}

#[tokio::test]
async fn a_lifetime_beyond_lizards_longest_timeout_is_held_in_stages() -> Result<()> {
    let f = Fixture::start().await?;
    let sandbox = provide(&f, SANDBOX, "long", json!({"lifetime": "90d"})).await?;
    let end = sandbox.time("/status/expirationTime")?;
    assert_eq!(end.duration_since(sandbox.time("/status/startTime")?), SignedDuration::from_hours(90 * 24));
    assert!(deadline(&f, &sandbox).await?.is_some_and(|held| held < end));

    f.listings(3).await?;
    assert_eq!(f.lizard.count(Operation::SetTimeout).await?, 0, "a deadline that is days away needs no renewal");
    Ok(())
}

#[tokio::test]
async fn a_lifetime_over_the_maximum_stalls_until_it_is_shortened() -> Result<()> {
    let f = start_with(&[("--max-lifetime", "2h")]).await?;
    for lifetime in ["2h1s", "unlimited"] {
        f.apply(SANDBOX, "greedy", json!({"lifetime": lifetime})).await?;
        let stalled = f.stalled(SANDBOX, "greedy", Reason::LifetimeTooLong).await?;
        assert_mentions(stalled.message(), &[lifetime, "2h"]);
    }
    assert_creates_stay_at(&f, 0).await?;

    provide(&f, SANDBOX, "greedy", json!({"lifetime": "2h"})).await?;
    expect_lifetime(&f, "greedy", "2h").await.map(drop)
}

#[tokio::test]
async fn an_extension_over_the_maximum_leaves_the_old_lifetime_in_force() -> Result<()> {
    let f = start_with(&[("--max-lifetime", "2h")]).await?;
    provide(&f, SANDBOX, "greedy", json!({"lifetime": "30m"})).await?;
    f.apply(SANDBOX, "greedy", json!({"lifetime": "3h"})).await?;
    assert_eq!(f.stalled(SANDBOX, "greedy", Reason::LifetimeTooLong).await?.phase(), "Running");
    f.listings(2).await?;
    expect_lifetime(&f, "greedy", "30m").await.map(drop)
}

#[tokio::test]
async fn an_extension_that_the_plan_refuses_stalls_and_is_asked_for_once() -> Result<()> {
    let f = Fixture::start().await?;
    f.lizard.configure(|it| it.plan = Plan::Trial).await?;
    provide(&f, SANDBOX, "trial", json!({"lifetime": "30m"})).await?;

    f.apply(SANDBOX, "trial", json!({"lifetime": "2h"})).await?;
    assert_eq!(f.stalled(SANDBOX, "trial", Reason::Refused).await?.phase(), "Running");
    f.listings(3).await?;
    assert_eq!(f.lizard.count(Operation::SetTimeout).await?, 1);
    expect_lifetime(&f, "trial", "30m").await?;

    provide(&f, SANDBOX, "trial", json!({"lifetime": "45m"})).await?;
    expect_lifetime(&f, "trial", "45m").await.map(drop)
}

#[tokio::test]
async fn a_young_sandbox_that_expired_while_no_operator_ran_is_finished_at_once() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let patient = || f.operator().flag("--create-window", "10m");
    let operator = patient().start().await?;
    f.apply(SANDBOX, "brief", json!({"lifetime": "4s"})).await?;
    f.wait(SANDBOX, "brief", "bound", |sandbox| !sandbox.id().is_empty()).await?;
    operator.terminate().await?;
    f.until("Lizard to end it", async || f.lizard.state().await, |state| state.sandboxes.is_empty()).await?;

    patient().start().await?;
    f.phase(SANDBOX, "brief", "Expired").await?;
    assert!(f.lizard.count(Operation::DeleteSandbox).await? <= 1);
    Ok(())
}
