//! An account from its coming to its going: its status, its key, and the objects in it.

use super::*;

#[tokio::test]
async fn every_kind_lives_in_its_account_and_the_account_outlasts_them() -> Result<()> {
    let f = fixture().await?;
    let operator = f.operator().start().await?;
    let team = Team::new(&f, "a").await?;
    f.ready(ACCOUNT, &team.name).await?;
    assert_mentions(&f.kubectl.run(["get", "lizardaccount", &team.name]).await?, &["READY", "True", &team.project]);

    let volume = provide(&f, VOLUME, "data", team.spec(json!({"sizeGB": 1}))).await?;
    let sandbox = provide(&f, SANDBOX, "app", team.spec(mounting("data"))).await?;
    provide(&f, EXPOSED_PORT, "web", exposing("app", 3000)).await?;
    let snapshot = provide(&f, SNAPSHOT, "saved", snapshot_of("app")).await?;
    assert!([&volume, &sandbox, &snapshot].iter().all(|it| it["status"]["account"] == team.name));
    assert_eq!(team.sandbox(&sandbox).await?.ports, [3000].into());
    team.snapshot(snapshot.id()).await?;
    let labels = [("account", team.name.as_str()), ("operation", "create_sandbox")];
    operator.wait_for_metric("lizard_api_requests_total", &labels, 1.0).await?;
    let metrics = operator.wait_for_metric("lizard_account_up", &labels[..1], 1.0).await?;
    assert!(metrics.sum("lizard_sandbox_estimated_cost_usd_total", &labels[..1]) > Some(0.0));

    let sources =
        [json!({"source": {"snapshotRef": {"name": "saved"}}}), json!({"source": {"sandboxRef": {"name": "app"}}})];
    for (index, spec) in sources.into_iter().chain([mounting("data")]).enumerate() {
        let name = format!("elsewhere-{index}");
        f.apply(SANDBOX, &name, spec).await?;
        let stalled = f.stalled(SANDBOX, &name, Reason::AccountMismatch).await?;
        assert_mentions(stalled.message(), &[&format!("accountRef: {{name: {}}}", team.name)]);
    }
    f.lizard.ensure_empty().await?;
    assert_eq!(team.count(Operation::CreateSnapshot).await?, 1);

    f.delete(ACCOUNT, &team.name).await?;
    f.waiting(ACCOUNT, &team.name, Reason::AccountInUse).await?;
    f.apply(SANDBOX, "late", team.spec(json!({}))).await?;
    f.stalled(SANDBOX, "late", Reason::AccountUnavailable).await?;
    for (kind, name) in [(EXPOSED_PORT, "web"), (SANDBOX, "app"), (SNAPSHOT, "saved"), (VOLUME, "data")] {
        assert!(f.get(ACCOUNT, &team.name).await?.has_finalizer());
        f.remove(kind, name).await?;
    }
    f.gone(ACCOUNT, &team.name).await?;
    operator.wait_for_metric("lizard_account_up", &labels[..1], 0.0).await?;
    team.ensure_empty().await
}

#[tokio::test]
async fn the_status_follows_the_key_and_a_deleted_secret_does_not_block_cleanup() -> Result<()> {
    let f = fixture().await?;
    let team = Team::new(&f, "a").await?;
    // With no resync, only the watch of the Secret can bring the news.
    let mut operator = without_own_account(f.operator()).flag("--resync-interval", "1h").start().await?;
    f.apply(SANDBOX, "homeless", json!({})).await?;
    assert_mentions(f.stalled(SANDBOX, "homeless", Reason::AccountUnavailable).await?.message(), &["accountRef"]);
    f.ready(ACCOUNT, &team.name).await?;

    store_key(&f, &team.name, "liz_wrong").await?;
    f.waiting(ACCOUNT, &team.name, Reason::KeyRejected).await?;
    f.apply(SANDBOX, "app", team.spec(json!({}))).await?;
    f.waiting(SANDBOX, "app", Reason::KeyRejected).await?;
    store_key(&f, &team.name, &team.key).await?;
    f.ready(ACCOUNT, &team.name).await?;
    f.ready(SANDBOX, "app").await?;
    let kept = provide(&f, SANDBOX, "kept", team.spec(json!({}))).await?;

    provide(&f, SANDBOX, "copied", team.spec(json!({}))).await?;
    f.home().await?.remove(SECRET, &team.name).await?;
    let account = f.waiting(ACCOUNT, &team.name, Reason::WaitingForSecret).await?;
    assert_mentions(account.message(), &[&f.identity.namespace, "api-key"]);
    f.apply(SANDBOX, "late", team.spec(json!({}))).await?;
    f.wait(SANDBOX, "late", "waiting for the key", |it| it.message().contains("has no API key")).await?;
    f.remove(SANDBOX, "app").await?;

    // A new process has the copy of the key, and only cleans up with it.
    let (home, copies) = (f.home().await?, "lizard-operator-key-copies");
    operator.restart().await?;
    f.remove(SANDBOX, "copied").await?;
    assert_eq!(team.state().await?.sandboxes.len(), 1);
    f.waiting(SANDBOX, "late", Reason::WaitingForAccount).await?;

    // Without that too, it must not take the lack of a key for a sandbox that is gone.
    home.remove(SECRET, copies).await?;
    operator.restart().await?;
    f.delete(SANDBOX, "kept").await?;
    f.waiting(SANDBOX, "kept", Reason::WaitingForAccount).await?;
    team.sandbox(&kept).await?;
    store_key(&f, &team.name, &team.key).await?;
    f.gone(SANDBOX, "kept").await?;
    f.ready(SANDBOX, "late").await?;
    f.remove(SANDBOX, "late").await?;
    f.wait(ACCOUNT, &team.name, "free to be deleted", |it| !it.has_finalizer()).await?;
    assert_eq!(home.get(SECRET, copies).await?["data"], Value::Null, "an idle account's key has no copy");
    assert!(!f.operator_logs().contains(&team.key));
    assert_eq!(f.lizard.calls().await?.total(), 0);
    team.ensure_empty().await
}

#[tokio::test]
async fn an_unknown_project_shows_in_the_status_and_in_check() -> Result<()> {
    let f = fixture().await?;
    let team = Team::new(&f, "a").await?;
    team.configure(|settings| settings.projects = vec!["another".into()]).await?;
    let anothers = json!({"secretRef": {"name": "elsewhere"}, "projectID": "p", "apiURL": team.url});
    let anothers = f.apply(ACCOUNT, &format!("{}-anothers", f.name), anothers).await?;
    f.operator().start().await?;
    f.waiting(ACCOUNT, &team.name, Reason::ProjectNotFound).await?;
    let table = without_own_account(f.command("check")).flag("--namespaces", &f.name).fail().await?;
    assert_mentions(
        &table,
        &[&format!("account {} FAILED   Lizard has no such project", team.name), "no account of its own"],
    );

    team.configure(|settings| settings.projects = vec![team.project.clone()]).await?;
    f.ready(ACCOUNT, &team.name).await?;
    assert!(!table.contains(anothers.name()), "{table}");
    assert_eq!(f.get(ACCOUNT, anothers.name()).await?, anothers, "it neither has our Secret nor selects our namespace");

    provide(&f, VOLUME, "data", team.spec(json!({}))).await?;
    let check = without_own_account(f.command("check")).flag("--namespaces", &f.name).spawn()?;
    check.exit().await?;
    let (table, volumes) = (check.log(), team.state().await?.volumes);
    assert!(table.lines().any(|row| row.starts_with("  volumes") && row.ends_with(&volumes[0].name)), "{table}");
    Ok(())
}

#[tokio::test]
async fn an_operator_that_is_to_serve_accounts_and_lacks_the_role_names_both_ways_out() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let refusal = f.operator().switch("--accounts").fail().await?;
    assert_mentions(&refusal, &["bind the ClusterRole lizard-operator-accounts", "--accounts=false"]);
    Ok(())
}

#[tokio::test]
async fn without_cluster_wide_rights_only_the_own_account_works_and_the_rest_says_why() -> Result<()> {
    let f = Fixture::start().await?;
    assert_mentions(&without_own_account(f.operator()).fail().await?, &["LIZARD_API_KEY", "lizard-operator-accounts"]);
    f.apply(SANDBOX, "named", json!({"accountRef": {"name": "team"}})).await?;
    let stalled = f.stalled(SANDBOX, "named", Reason::AccountUnavailable).await?;
    assert_mentions(stalled.message(), &["lizard-operator-accounts"]);
    let own = provide(&f, SANDBOX, "own", json!({"accountRef": {"name": "default"}})).await?;
    assert!(own["status"]["account"].is_null() && f.lizard.sandbox(&own).await.is_ok());
    Ok(())
}

#[tokio::test]
async fn what_never_changes_and_what_cannot_work_is_refused_at_apply() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let account = |fields: &str| format!("{{secretRef: {{name: s}}, {fields}}}");
    let at_home = "projectID: p, apiURL: 'http://127.0.0.1'";
    for (kind, spec) in
        [(ACCOUNT, account(at_home)), (SANDBOX, "{updatePolicy: Recreate}".into()), (VOLUME, "{}".into())]
    {
        f.kubectl.apply(&manifest(kind, &f.name, &spec)).await?;
    }
    let no_values = format!("{at_home}, namespaceSelector: {{matchExpressions: [{{key: a, operator: In}}]}}");
    for (kind, name, spec, complaint) in [
        (ACCOUNT, f.name.as_str(), account("projectID: q, apiURL: 'http://127.0.0.1'"), "projectID never changes"),
        (ACCOUNT, &f.name, account("projectID: p"), "apiURL never changes"),
        (ACCOUNT, &f.name, account(&no_values), "write values for In"),
        (ACCOUNT, "default", account(at_home), "the operator's own account"),
        (ACCOUNT, "new", account("projectID: p, apiURL: '127.0.0.1'"), "write an http or https URL"),
        (SANDBOX, &f.name, "{updatePolicy: Recreate, accountRef: {name: a}}".into(), "accountRef never changes"),
        (VOLUME, &f.name, "{accountRef: {name: a}}".into(), "accountRef never changes"),
        (VOLUME, &f.name, "{existingName: data}".into(), "existingName never changes"),
        (VOLUME, "new", "{existingName: k8s-data-1}".into(), "belongs to the Volume that made it"),
    ] {
        assert_mentions(&f.kubectl.refused(&manifest(kind, name, &spec)).await?, &[complaint]);
    }
    Ok(())
}
