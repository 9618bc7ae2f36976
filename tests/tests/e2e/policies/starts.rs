//! Limits on how fast a namespace starts sandboxes.

use super::*;

#[tokio::test]
async fn starts_count_through_a_restart_when_their_objects_have_gone_and_a_refusal_or_a_resume_is_none() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let mut operator = f.operator().start().await?;
    f.apply(POLICY, "team", json!({"limits": {"startsPerDay": 2}})).await?;
    assert_mentions(f.waiting(POLICY, "team", Reason::LedgerUnavailable).await?.message(), &["lizard-operator-ledger"]);
    f.apply(SANDBOX, "typo", json!({"template": "unknown"})).await?;
    f.waiting(SANDBOX, "typo", Reason::LedgerUnavailable).await?;
    grant_ledger(&f).await?;
    f.stalled(SANDBOX, "typo", Reason::Refused).await?;

    provide(&f, SANDBOX, "stays", json!({})).await?;
    pause(&f, "stays").await?;
    provide(&f, SANDBOX, "goes", json!({})).await?;
    f.remove(SANDBOX, "goes").await?;
    operator.restart().await?;
    let third = queued(&f, SANDBOX, "third", json!({})).await?;
    assert_mentions(third.message(), &["\"team\"", "limits.startsPerDay: 2"]);
    edit(&f, "stays", json!({"paused": false})).await?;
    f.ready(SANDBOX, "stays").await?;
    uses(&f, "startsPerDay", 2).await?;
    for metric in ["lizard_policy_used", "lizard_policy_limit"] {
        operator.wait_for_metric(metric, &[("resource", "startsPerDay")], 2.0).await?;
    }

    govern(&f, json!({"limits": {"startsPerDay": 3}})).await?;
    f.ready(SANDBOX, "third").await.map(drop)
}

#[tokio::test]
async fn waiters_start_in_order_by_themselves_when_the_window_moves_and_the_others_are_not_written() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let (home, _) = grant_ledger(&f).await?;
    f.apply(POLICY, "team", json!({"limits": {"startsPerMinute": 2}})).await?;
    for name in ["a", "b", "c", "d"] {
        f.apply(SANDBOX, name, json!({})).await?;
    }
    // An earlier leader's two starts, of which one is about to leave the window and the other stays in it.
    let (soon, late) = (Timestamp::now().as_second() + 8, Timestamp::now().as_second() + 3_600);
    let ledger = json!({"version": 1, "until": {"minute": {soon.to_string(): 1, late.to_string(): 1}, "day": {}}});
    let data = json!({"data": {"starts.json": ledger.to_string()}});
    home.apply_object(CONFIG_MAP, &format!("lizard-starts-{}", f.name), data).await?;
    f.operator().flag("--resync-interval", "1h").start().await?;

    let first = f.ready(SANDBOX, "a").await?;
    assert!(f.lizard.sandbox(&first).await?.started.as_second() >= soon);
    f.wait(POLICY, "team", "counting three that wait", |policy| policy["status"]["queued"] == 3).await?;
    uses(&f, "startsPerMinute", 2).await?;
    for name in ["b", "c", "d"] {
        f.waiting(SANDBOX, name, Reason::Queued).await?;
        let writes = async || Ok(f.writes_to(SANDBOX, name)?.len());
        assert_eq!(f.until("its write to be logged", writes, |count| *count > 0).await?, 1, "{name}");
    }
    assert_eq!(f.lizard.count(Operation::CreateSandbox).await?, 1);
    Ok(())
}
