//! Several replicas, of which one acts.

use super::support::*;

/// Short enough to wait out, and long enough to be renewed on a busy machine.
const SHORT_LEASE: &str = "12s";

async fn replica(command: OperatorCommand, lease: &str) -> Result<Operator> {
    command.switch("--leader-elect").flag("--lease-duration", lease).start().await
}

/// A leader that has started its controllers, and a replica that stands by.
async fn pair(f: &Fixture, first: OperatorCommand, lease: &str) -> Result<(Operator, Operator)> {
    let leader = replica(first, lease).await?;
    logged(&leader, &["the controllers have started"]).await?;
    let standby = replica(f.operator(), lease).await?;
    logged(&standby, &["waiting to lead"]).await?;
    Ok((leader, standby))
}

async fn assert_steps_down(leader: &Operator) -> Result<()> {
    assert_eq!(leader.exit().await?.code(), Some(1));
    assert_mentions(&leader.log(), &["lost the Lease"]);
    Ok(())
}

#[tokio::test]
async fn only_the_leader_acts_and_sigterm_hands_over_without_waiting_out_the_lease() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let (leader, standby) = pair(&f, f.operator(), "1h").await?;
    let before = provide_stack(&f).await?;
    leader.wait_for_metric("lizard_leader", &[], 1.0).await?;
    let idle = standby.metrics().await?;
    assert_eq!(idle.sum("lizard_leader", &[]), Some(0.0));
    for name in ["lizard_api_requests_total", "lizard_reconciles_total", "lizard_sandboxes"] {
        assert_eq!(idle.sum(name, &[]), None, "{name}");
    }

    assert_eq!(leader.terminate().await?.code(), Some(0));
    standby.wait_for_metric("lizard_leader", &[], 1.0).await?;
    provide(&f, SANDBOX, "next", json!({})).await?;
    assert_eq!(each_ready(&f).await?, before);
    assert_creates_stay_at(&f, 2).await
}

#[tokio::test]
async fn a_leader_frozen_past_its_lease_during_a_create_does_nothing_when_it_wakes() -> Result<()> {
    let f = Fixture::without_operator().await?;
    // With an account of its own, the audit log tells its requests from its successor's.
    let identity = f.add_identity().await?;
    identity.grant(Role::Operator, Some(&f.name)).await?;
    identity.grant(Role::LeaderElection, Some(&identity.namespace)).await?;
    identity.grant(Role::ClusterId, None).await?;
    let (leader, _standby) = pair(&f, f.operator().env("KUBECONFIG", &identity.kubeconfig), SHORT_LEASE).await?;
    let holds = inject_on(&f, &CREATES[..2], Fault::hold().times(1)).await?;
    f.apply(VOLUME, "data", json!({})).await?;
    f.apply(SANDBOX, "app", json!({})).await?;
    caught(&f, &holds).await?;
    leader.signal(Signal::STOP)?;

    let (sandbox, volume) = (f.ready(SANDBOX, "app").await?, f.ready(VOLUME, "data").await?);
    let writes = || anyhow::Ok(f.cluster.requests_by(&identity.username())?.iter().filter(|it| it.is_write()).count());
    let written = writes()?;
    f.lizard.clear_faults().await?;
    f.until("the late create", async || f.lizard.state().await, |it| it.sandboxes_created == 2).await?;
    leader.signal(Signal::CONT)?;
    assert_steps_down(&leader).await?;

    f.event(SANDBOX, "app", Reason::TwinDeleted).await?;
    assert_eq!(writes()?, written);
    assert_eq!(alive(&f).await?, [sandbox.id()]);
    assert_eq!(f.ready(SANDBOX, "app").await?.id(), sandbox.id());
    assert_eq!(f.lizard.state().await?.volumes, [f.lizard.volume(&volume).await?]);
    Ok(())
}

#[tokio::test]
async fn a_leader_that_loses_the_api_server_but_not_lizard_has_stopped_before_the_next_begins() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let (command, relay) = behind_relay(&f).await?;
    let (leader, standby) = pair(&f, command, SHORT_LEASE).await?;
    let holds = inject_on(&f, &CREATES[..2], Fault::hold().after_effect()).await?;
    f.apply(VOLUME, "data", json!({})).await?;
    f.apply(SANDBOX, "app", json!({})).await?;
    caught(&f, &holds).await?;
    relay.silence();
    f.lizard.clear_faults().await?;

    standby.wait_for_metric("lizard_leader", &[], 1.0).await?;
    assert!(leader.ensure_running().is_err(), "two replicas led at once");
    assert_steps_down(&leader).await?;
    let (sandbox, volume) = (f.ready(SANDBOX, "app").await?, f.ready(VOLUME, "data").await?);
    assert_eq!(alive(&f).await?, [sandbox.id()]);
    assert_eq!(f.lizard.state().await?.volumes, [f.lizard.volume(&volume).await?]);
    assert_creates_stay_at(&f, 1).await
}

#[tokio::test]
async fn a_request_for_the_lease_that_hangs_costs_neither_the_term_nor_the_handover() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let (command, relay) = behind_relay(&f).await?;
    let leader = replica(command.flag("--lease-name", "operator"), SHORT_LEASE).await?;
    logged(&leader, &["the controllers have started"]).await?;
    let home = f.home().await?;

    relay.forget();
    let past_the_term = Timestamp::now() + SHORT_LEASE.parse::<SignedDuration>()?;
    let renewed = async || {
        leader.ensure_running()?;
        home.get(LEASE, "operator").await?.time("/spec/renewTime")
    };
    f.until("a renewal after the term", renewed, |time| *time > past_the_term).await?;

    relay.forget();
    assert_eq!(leader.terminate().await?.code(), Some(0));
    assert_eq!(home.get(LEASE, "operator").await?["spec"]["holderIdentity"], Value::Null);
    Ok(())
}
