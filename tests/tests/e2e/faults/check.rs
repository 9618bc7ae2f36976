//! `lizard-operator check`.

use lizard_emulator::control::Plan;
use lizard_tests::process::free_port;

use super::support::*;

const SETUP: [&str; 6] = ["cluster", "CRDs", "RBAC", "cluster id", "key", "project"];
const TRIAL: [&str; 6] = ["create", "tags are stored", "deadline is held", "deadline moves", "list shows it", "delete"];

fn check(f: &Fixture) -> OperatorCommand {
    f.command("check").flag("--namespaces", &f.name)
}

/// What a check that must pass has printed.
pub async fn passed(command: OperatorCommand) -> Result<String> {
    let process = command.spawn()?;
    assert_eq!(process.exit().await?.code(), Some(0), "{}", process.log());
    Ok(process.log())
}

/// The result and the detail of a row.
fn row<'a>(table: &'a str, check: &str) -> (&'a str, &'a str) {
    let rest = table.lines().find_map(|line| line.strip_prefix(check)?.strip_prefix("  "));
    rest.and_then(|rest| rest.trim().split_once(' ')).unwrap_or_else(|| panic!("no row {check:?} in:\n{table}"))
}

#[track_caller]
fn assert_rows(table: &str, checks: &[&str], result: &str) {
    assert!(checks.iter().all(|check| row(table, check).0 == result), "{checks:?} should be {result}:\n{table}");
}

/// Asserts that every check that costs money has passed.
#[track_caller]
pub fn assert_trial_passed(table: &str) {
    assert_rows(table, &TRIAL, "ok");
}

/// Asserts that this check is the first to fail, and with these words. Returns the table.
async fn assert_fails(command: OperatorCommand, check: &str, words: &[&str]) -> Result<String> {
    let table = command.fail().await?;
    assert!(table.lines().find(|line| line.contains("FAILED")).is_some_and(|it| it.starts_with(check)), "{table}");
    assert_mentions(row(&table, check).1, words);
    Ok(table)
}

#[tokio::test]
async fn a_good_setup_passes_and_nothing_is_created() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let table = passed(check(&f).switch("--leader-elect")).await?;
    assert_rows(&table, &SETUP, "ok");
    assert_rows(&table, &["create"], "skipped");
    assert_mentions(row(&table, "CRDs").1, &["their policy is in force"]);
    assert!(!table.contains(&f.lizard.key));
    assert_eq!((f.lizard.count(Operation::CreateSandbox).await?, f.writes()?), (0, vec![]));
    Ok(())
}

#[tokio::test]
async fn a_wrong_key_project_or_url_is_named_and_nothing_is_created() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let (check, project) = (|| check(&f).switch("--create"), f.lizard.project.as_str());
    assert_fails(check().without("LIZARD_API_KEY"), "key", &["set LIZARD_API_KEY"]).await?;
    let table = assert_fails(check().env("LIZARD_API_KEY", "liz_revoked"), "key", &["401", "new key"]).await?;
    assert_rows(&table, &TRIAL, "skipped");
    assert!(!table.contains("liz_revoked"));

    let closed = format!("http://127.0.0.1:{}", free_port()?);
    assert_fails(check().env("LIZARD_API_URL", &closed), "key", &[&closed, "LIZARD_API_URL"]).await?;
    let elsewhere = format!("{}/dashboard", f.lizard.url);
    assert_fails(check().env("LIZARD_API_URL", elsewhere), "key", &["LIZARD_API_URL"]).await?;

    assert_fails(check().without("LIZARD_PROJECT_ID"), "project", &["LIZARD_PROJECT_ID", project]).await?;
    let choice = format!("\"typo\": set LIZARD_PROJECT_ID to one of {project}");
    assert_fails(check().env("LIZARD_PROJECT_ID", "typo"), "project", &["no such project", &choice]).await?;
    assert_eq!(f.lizard.count(Operation::CreateSandbox).await?, 0);
    Ok(())
}

#[tokio::test]
async fn a_missing_cluster_or_right_is_named_and_the_account_is_still_checked() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let absent = check(&f).env("KUBECONFIG", f.directory().join("absent"));
    assert_rows(&assert_fails(absent, "cluster", &["KUBECONFIG"]).await?, &["key", "project"], "ok");

    let identity = f.add_identity().await?;
    let check = || check(&f).env("KUBECONFIG", &identity.kubeconfig);
    assert_fails(check(), "RBAC", &[&f.name, "RoleBinding"]).await?;
    identity.grant(Role::Operator, Some(&f.name)).await?;
    assert_fails(check().without("--namespaces"), "RBAC", &["ClusterRoleBinding", "--namespaces"]).await?;
    assert_fails(check().switch("--leader-elect"), "RBAC", &["leases"]).await?;
    assert_fails(check(), "cluster id", &["kube-system", "--cluster-id"]).await?;
    assert_mentions(row(&passed(check().flag("--cluster-id", "chosen")).await?, "cluster id").1, &["chosen"]);
    Ok(())
}

#[tokio::test]
async fn missing_crds_and_a_missing_policy_are_named_with_the_command_that_installs_them() -> Result<()> {
    let f = Fixture::on(Cluster::start_without_crds().await?, "bare").await?;
    assert_fails(check(&f), "CRDs", &["not installed", "kubectl apply"]).await?;

    for definition in lizard_crds::definitions() {
        f.kubectl.apply(&lizard_crds::to_yaml(&definition)).await?;
    }
    f.cluster.await_crds().await?;
    assert_fails(check(&f), "CRDs", &["lizard-sandbox-spec is not in force", "kubectl apply"]).await?;
    let operator = f.operator().start().await?;
    let warning = |line: &str| line.contains("lizard-sandbox-spec is not in force").then_some(());
    operator.process().find_in_log("the warning", warning).await?;
    assert_eq!(f.kubectl.run(["get", "sandboxes", "-o", "name"]).await?, "");
    Ok(())
}

#[tokio::test]
async fn create_states_the_price_first_and_tests_one_sandbox_on_a_lagging_trial_account() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let lag = Duration::from_secs(2);
    f.lizard.configure(|it| (it.plan, it.list_lag, it.not_found_lag) = (Plan::Trial, lag, lag)).await?;
    let hold = f.lizard.inject(Fault::hold().on(Operation::CreateSandbox)).await?;
    let process = check(&f).switch("--create").spawn()?;
    caught(&f, &[hold]).await?;
    assert_mentions(&process.log(), &["one nano sandbox", "$0.00405 an hour"]);
    f.lizard.clear(hold).await?;

    assert_eq!(process.exit().await?.code(), Some(0), "{}", process.log());
    assert_trial_passed(&process.log());
    assert_eq!(f.lizard.state().await?.sandboxes_created, 1);
    f.lizard.ensure_empty().await
}

#[tokio::test]
async fn create_names_each_assumption_that_fails_and_still_deletes_its_sandbox() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let fails = async |row: &str, words: &[&str]| {
        let table = assert_fails(check(&f).switch("--create"), row, words).await?;
        assert_rows(&table, &["delete"], "ok");
        f.lizard.clear_faults().await?;
        f.lizard.ensure_empty().await
    };
    f.lizard.configure(|it| (it.drop_metadata, it.record_lag) = (true, Duration::ZERO)).await?;
    fails("tags are stored", &["dropped"]).await?;
    f.lizard.configure(|it| (it.drop_metadata, it.clock_skew) = (false, SignedDuration::from_hours(1))).await?;
    fails("deadline is held", &["clock"]).await?;
    f.lizard.configure(|it| it.clock_skew = SignedDuration::ZERO).await?;

    let hold = f.lizard.inject(Fault::hold().after_effect().on(Operation::CreateSandbox)).await?;
    let remove_deadline = async {
        caught(&f, &[hold]).await?;
        f.lizard.meddle(Meddle::SetDeadline { id: alive(&f).await?.remove(0), deadline: None }).await?;
        f.lizard.clear(hold).await
    };
    tokio::try_join!(fails("deadline is held", &["reports none"]), remove_deadline)?;

    f.lizard.inject(Fault::reply(200, json!({"id": "ignored"})).on(Operation::SetTimeout)).await?;
    fails("deadline moves", &["does not report it"]).await?;

    // The project is listed twice before the create.
    f.lizard.inject(Fault::reply(200, json!([])).on(Operation::ListSandboxes).times(2)).await?;
    f.lizard.inject(Fault::status(501).on(Operation::ListSandboxes)).await?;
    fails("list shows it", &["sweeper"]).await
}

#[tokio::test]
async fn create_shows_the_billing_link_or_the_sandbox_that_it_could_not_delete() -> Result<()> {
    let f = Fixture::without_operator().await?;
    f.lizard.configure(|it| it.payment_required = Some("subscription_required".into())).await?;
    let table = assert_fails(check(&f).switch("--create"), "create", &["https://lizard.example/billing"]).await?;
    assert_rows(&table, &TRIAL[1..], "skipped");

    f.lizard.configure(|it| it.payment_required = None).await?;
    f.lizard.inject(Fault::status(403).on(Operation::DeleteSandbox)).await?;
    let table = assert_fails(check(&f).switch("--create"), "delete", &["by hand"]).await?;
    let left = f.lizard.state().await?.sandboxes.remove(0);
    assert_mentions(row(&table, "delete").1, &[&left.id]);
    assert!(left.deadline.is_some());
    Ok(())
}

#[tokio::test]
async fn ctrl_c_during_create_still_deletes_the_sandbox() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let hold = f.lizard.inject(Fault::hold().on(Operation::SetTimeout)).await?;
    let process = check(&f).switch("--create").spawn()?;
    caught(&f, &[hold]).await?;
    process.signal(Signal::INT)?;
    assert_eq!(process.exit().await?.code(), Some(1));
    assert_rows(&process.log(), &["delete"], "ok");
    f.lizard.ensure_empty().await
}

#[tokio::test]
async fn create_finds_and_deletes_a_sandbox_whose_reply_was_lost() -> Result<()> {
    let f = Fixture::without_operator().await?;
    f.lizard.inject(Fault::lost_reply().on(Operation::CreateSandbox)).await?;
    assert_fails(check(&f).switch("--create"), "create", &["made all the same, and", "is gone"]).await?;
    assert_eq!(f.lizard.state().await?.sandboxes_created, 1);
    f.lizard.ensure_empty().await
}

#[tokio::test]
async fn a_retained_volume_is_named_since_it_still_bills() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let _operator = f.operator().start().await?;
    let volume = provide(&f, VOLUME, "kept", json!({"deletionPolicy": "Retain"})).await?;
    f.remove(VOLUME, "kept").await?;
    assert_mentions(row(&passed(check(&f)).await?, "volumes").1, &[volume.text("/status/name")]);
    Ok(())
}

#[tokio::test]
async fn so_is_a_retained_snapshot_and_an_account_without_snapshots_passes() -> Result<()> {
    let f = Fixture::start().await?;
    f.apply(SANDBOX, "app", json!({})).await?;
    let spec = json!({"sandboxRef": {"name": "app"}, "deletionPolicy": "Retain"});
    let snapshot = provide(&f, SNAPSHOT, "kept", spec).await?;
    f.remove(SNAPSHOT, "kept").await?;
    assert_mentions(row(&passed(check(&f)).await?, "snapshots").1, &[snapshot.text("/status/name")]);

    f.lizard.inject(Fault::status(501).on(Operation::ListSnapshots)).await?;
    assert_mentions(row(&passed(check(&f)).await?, "snapshots").1, &["not offered"]);
    Ok(())
}
