//! Two releases that would watch the same namespace.

use super::support::*;

/// A replica of the release `name`, in the namespace that the fixture keeps for its operator.
fn replica(f: &Fixture, name: &str) -> OperatorCommand {
    f.operator().switch("--leader-elect").flag("--lease-name", name).switch("--accounts=false")
}

/// The same in a namespace of its own, with rights only in the fixture's namespace and that one.
async fn tenant_replica(f: &Fixture, name: &str) -> Result<OperatorCommand> {
    let (home, identity) = (f.other_namespace(&format!("{}-{name}", f.name)).await?, f.add_identity().await?);
    identity.grant(Role::Operator, Some(&f.name)).await?;
    identity.grant(Role::LeaderElection, Some(&home.name)).await?;
    let command = replica(f, name).env("KUBECONFIG", &identity.kubeconfig).flag("--cluster-id", name);
    Ok(command.flag("--operator-namespace", &home.name))
}

async fn assert_refused(second: OperatorCommand, parts: &[&str]) -> Result<()> {
    let output = second.fail().await?;
    assert!(!output.contains("starting"), "{output}");
    assert_mentions(&output, parts);
    Ok(())
}

/// Starts it again and again, as the kubelet would, until the Leases in its way have run out.
async fn start_when_free(f: &Fixture, command: OperatorCommand) -> Result<Operator> {
    let started = async || Ok(poll::Probe::some(command.clone().start().await.ok(), String::new));
    f.poll("the successor to start", started).await
}

#[tokio::test]
async fn the_second_names_the_first_whose_replicas_and_successor_are_not_hindered() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let (other, first_name) = (f.add_namespace("other").await?, format!("{}/first", f.identity.namespace));
    let both = format!("{},{}", f.name, other.name);
    let second = tenant_replica(&f, "second").await?;
    let first = replica(&f, "first").flag("--lease-duration", "6s");
    let leader = first.clone().start().await?;
    assert_refused(second.clone(), &[&first_name, &format!("already watches namespace {}", f.name)]).await?;
    assert_refused(replica(&f, "third").flag("--namespaces", &both), &[&first_name, "--namespaces"]).await?;

    // A rolling upgrade that adds a namespace.
    let upgraded = first.flag("--namespaces", &both).start().await?;
    leader.terminate().await?;
    provide(&other, SANDBOX, "app", json!({})).await?;
    assert_refused(second.clone(), &[&first_name]).await?;

    upgraded.terminate().await?;
    start_when_free(&f, second).await?;
    provide(&f, SANDBOX, "app", json!({})).await.map(drop)
}

#[tokio::test]
async fn one_that_watches_all_namespaces_excludes_a_list_and_the_reverse() -> Result<()> {
    let f = Fixture::on(Cluster::start().await?, "apps").await?;
    f.identity.grant(Role::Operator, None).await?;
    let (all, tenant) = (replica(&f, "all").without("--namespaces"), tenant_replica(&f, "tenant").await?);
    // Without an election it has no other replica, so it gives its Leases up when it stops.
    let alone = f.operator().start().await?;
    assert_refused(all.clone(), &["apps-operator/lizard-operator-", "already watches namespace apps"]).await?;
    alone.terminate().await?;

    let first = all.start().await?;
    logged(&first, &["the controllers have started"]).await?;
    let refusal = ["apps-operator/all already watches all namespaces"];
    assert_refused(replica(&f, "list"), &refusal).await?;
    assert_refused(replica(&f, "also-all").without("--namespaces"), &refusal).await?;
    assert_mentions(&tenant.fail().await?, &refusal);
    provide(&f, SANDBOX, "app", json!({})).await?;
    first.ensure_running()?;

    // An upgrade that narrows the first makes room at once.
    let other = f.add_namespace("other").await?;
    let narrowed = replica(&f, "all").flag("--namespaces", &other.name).start().await?;
    first.terminate().await?;
    logged(&narrowed, &["the controllers have started"]).await?;
    let is_free = |lease: &Object| lease["spec"]["holderIdentity"].is_null();
    f.wait(LEASE, "lizard-operator-release", "given up", is_free).await?;
    f.home().await?.wait(LEASE, "lizard-operator-release", "given up", is_free).await?;
    replica(&f, "list").start().await.map(drop)
}

#[tokio::test]
async fn one_that_was_frozen_while_another_took_its_place_stops() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let first = f.operator().flag("--lease-duration", "1s").start().await?;
    first.signal(Signal::STOP)?;
    let second = start_when_free(&f, replica(&f, "second")).await?;
    first.signal(Signal::CONT)?;
    assert_eq!(first.exit().await?.code(), Some(1));
    assert_mentions(&first.log(), &["/second already watches"]);
    second.ensure_running()
}
