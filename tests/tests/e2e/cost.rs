//! What the operator costs the API server and Lizard, in requests.

use std::collections::BTreeSet;

use crate::support::*;

#[tokio::test]
async fn starting_a_plain_sandbox_costs_two_writes_and_one_create() -> Result<()> {
    let f = Fixture::start().await?;
    provide(&f, SANDBOX, "plain", json!({})).await?;
    assert_creates_stay_at(&f, 1).await?;

    let writes = f.writes_to(SANDBOX, "plain")?;
    let writes: Vec<_> =
        writes.iter().map(|it| (it.object_ref.subresource.as_str(), it.response_status.code)).collect();
    assert_eq!(writes, [("", 200), ("status", 200)]);
    assert_eq!(f.lizard.count(Operation::SetTimeout).await?, 0);
    Ok(())
}

#[tokio::test]
async fn a_later_start_costs_one_call_to_lizard_also_under_a_budget() -> Result<()> {
    let f = start_without_resync().await?;
    crate::policies::grant_ledger(&f).await?;
    provide(&f, POLICY, "team", json!({"budget": {"usd": "50"}})).await?;
    provide(&f, SANDBOX, "first", json!({})).await?;
    f.lizard.forget_calls().await?;
    provide(&f, SANDBOX, "second", json!({})).await?;
    assert_eq!(f.lizard.calls().await?.counts, [(Operation::CreateSandbox, 1)].into());
    Ok(())
}

/// Lets the fleet settle, then asserts that the operator only lists, and each kind once in an interval of a second.
async fn assert_only_listings(f: &Fixture, expected: &[Operation]) -> Result<()> {
    f.listings(4).await?;
    let (since, requests) = (Timestamp::now(), f.requests()?.len());
    f.lizard.forget_calls().await?;
    for &listing in expected {
        f.calls_reach(listing, 6).await?;
    }

    let mut counts = f.lizard.calls().await?.counts;
    // The project's environments are read every half minute, whatever the interval.
    let half_minutes = Timestamp::now().duration_since(since).as_secs().unsigned_abs() / 30 + 1;
    for read in [Operation::GetDefaultEnvironment, Operation::ListEnvironments] {
        assert!(counts.remove(&read).unwrap_or(0) <= half_minutes, "{read:?}");
    }
    assert_eq!(counts.keys().collect::<BTreeSet<_>>(), expected.iter().collect(), "{counts:?}");
    // A slow machine can only lower the count. The 2 is for the intervals that are cut at either end.
    let intervals = Timestamp::now().duration_since(since).as_secs().unsigned_abs() + 2;
    assert!(counts.values().all(|&count| count <= intervals), "{counts:?} in {intervals} intervals");
    let mut requests = f.requests()?.split_off(requests);
    requests.retain(|request| request.verb != "watch");
    let heartbeats = requests.extract_if(.., |request| request.is_heartbeat()).count() as u64;
    assert!(heartbeats <= 2 * (intervals / 15 + 1), "{heartbeats} requests for the Lease in {intervals} s");
    assert_eq!(requests, [], "requests to the API server");
    Ok(())
}

#[tokio::test]
async fn a_settled_fleet_costs_no_writes_and_one_listing_per_interval_for_each_kind() -> Result<()> {
    let f = Fixture::start().await?;
    share_secret(&f, "keys", json!({"TOKEN": "value"})).await?;
    for name in ["a", "b", "c", "d", "e"] {
        let spec = json!({"volumeRef": {"name": name}, "envFrom": [{"secretRef": {"name": "keys"}}]});
        f.apply(VOLUME, name, json!({})).await?;
        f.apply(SANDBOX, name, spec).await?;
        provide(&f, EXPOSED_PORT, name, exposing(name, 80)).await?;
        f.phase(VOLUME, name, "Attached").await?;
    }
    provide(&f, SANDBOX, "unlimited", json!({"lifetime": "unlimited"})).await?;
    provide(&f, VOLUME, "spare", json!({})).await?;
    for (name, spec, reason) in [
        ("expired", json!({"lifetime": "1s"}), "Expired"),
        ("refused", json!({"template": "unknown"}), "Refused"),
        ("waiting", mounting("absent"), "WaitingForVolume"),
        ("queued", mounting("a"), "VolumeInUse"),
        ("secretless", json!({"envFrom": [{"secretRef": {"name": "absent"}}]}), "WaitingForSecret"),
    ] {
        f.apply(SANDBOX, name, spec).await?;
        f.wait(SANDBOX, name, reason, |it| it.reason() == reason).await?;
    }
    assert_only_listings(&f, &[Operation::ListSandboxes, Operation::ListVolumes]).await
}

#[tokio::test]
async fn volumes_are_not_listed_while_there_are_none() -> Result<()> {
    let f = Fixture::start().await?;
    provide(&f, SANDBOX, "plain", json!({})).await?;
    assert_only_listings(&f, &[Operation::ListSandboxes]).await
}

#[tokio::test]
async fn a_restart_writes_nothing_to_settled_objects() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let mut operator = f.operator().start().await?;
    f.apply(VOLUME, "data", json!({})).await?;
    f.apply(SANDBOX, "app", mounting("data")).await?;
    provide(&f, EXPOSED_PORT, "web", exposing("app", 80)).await?;
    f.phase(VOLUME, "data", "Attached").await?;
    f.listings(2).await?;

    let before = f.writes()?.len();
    operator.restart().await?;
    assert_creates_stay_at(&f, 1).await?;
    assert_eq!(f.writes()?[before..], []);
    Ok(())
}
