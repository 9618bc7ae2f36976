//! Spend, and what happens once there is none left.

use super::*;
use crate::faults::support::force_out;

/// What a `big` sandbox costs.
const USD_PER_SECOND: f64 = 0.1296 / 3600.0;

fn spent(policy: &Object) -> f64 {
    policy.text("/status/used/usd").parse().unwrap_or(f64::NAN)
}

async fn bill(f: &Fixture) -> Result<f64> {
    Ok(f.lizard.state().await?.spent_usd)
}

/// Waits until Lizard's bill has grown by so many seconds of a `big` sandbox.
async fn spend_for(f: &Fixture, seconds: f64) -> Result<()> {
    let goal = bill(f).await? + seconds * USD_PER_SECOND;
    f.until("the bill to grow", async || bill(f).await, |usd| *usd >= goal).await.map(drop)
}

#[tokio::test]
async fn spend_agrees_with_lizard_s_meter_through_deletions_pauses_and_crashes() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let mut operator = f.operator().start().await?;
    let (home, name) = grant_ledger(&f).await?;
    govern(&f, json!({"budget": {"usd": "50"}})).await?;
    let big = json!({"size": "big"});
    provide(&f, SANDBOX, "steady", big.clone()).await?;
    for (name, size) in [("deleted", "medium"), ("paused", "medium"), ("stripped", "mini")] {
        provide(&f, SANDBOX, name, json!({"size": size})).await?;
    }
    spend_for(&f, 12.0).await?;
    pause(&f, "paused").await?;
    f.remove(SANDBOX, "deleted").await?;
    let recorded = f.ready(POLICY, "team").await?;
    let has_it = |it: &Object| {
        let ledger = ledger_in(it);
        ledger["version"] == 1 && ledger["monthUSD"].as_f64() >= Some(spent(&recorded))
    };
    home.wait(CONFIG_MAP, &name, "up to date", has_it).await?;

    operator.kill();
    force_out(&f, SANDBOX, "stripped").await?;
    spend_for(&f, 10.0).await?;
    operator.restart().await?;
    edit(&f, "paused", json!({"paused": false})).await?;
    f.ready(SANDBOX, "paused").await?;
    spend_for(&f, 12.0).await?;
    // Deleting the policy forgives nothing.
    f.remove(POLICY, "team").await?;
    govern(&f, json!({"budget": {"usd": "50", "period": "Month"}})).await?;
    spend_for(&f, 12.0).await?;

    for sandbox in f.lizard.state().await?.sandboxes {
        match sandbox.tags["k8s-name"].as_str() {
            "stripped" => f.lizard.meddle(Meddle::RemoveSandbox { id: sandbox.id }).await?,
            name => f.remove(SANDBOX, name).await?,
        }
    }
    let (estimate, truth) = (spent(&uses(&f, "running", 0).await?), bill(&f).await?);
    assert!((estimate / truth - 1.0).abs() < 0.01, "{estimate} for {truth}");
    Ok(())
}

#[tokio::test]
async fn a_create_that_made_nothing_leaves_the_ledger_when_its_window_ends() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let _operator = f.operator().flag("--create-window", "20s").start().await?;
    let (home, name) = grant_ledger(&f).await?;
    govern(&f, json!({"budget": {"usd": "50"}})).await?;
    provide(&f, SANDBOX, "other", json!({"size": "big"})).await?;
    f.lizard.inject(Fault::dropped_request().on(Operation::CreateSandbox)).await?;
    f.apply(SANDBOX, "app", json!({"size": "big"})).await?;
    f.waiting(SANDBOX, "app", Reason::LizardUnavailable).await?;
    f.delete(SANDBOX, "app").await?;
    spend_for(&f, 4.0).await?;
    // This has the ledger written, with the four seconds that the create may have cost.
    pause(&f, "other").await?;

    let truth = bill(&f).await?;
    let seconds_too_many =
        |it: &Object| (ledger_in(it)["monthUSD"].as_f64().unwrap_or(f64::NAN) - truth) / USD_PER_SECOND;
    home.wait(CONFIG_MAP, &name, "with the create", |it| seconds_too_many(it) > 2.0).await?;
    home.wait(CONFIG_MAP, &name, "without the create", |it| seconds_too_many(it).abs() < 2.0).await.map(drop)
}

#[tokio::test]
async fn block_pause_and_delete_each_work_and_end_with_more_money() -> Result<()> {
    let f = start_without_resync().await?;
    let budget =
        |usd: f64, action| json!({"budget": {"usd": format!("{usd:.9}"), "period": "Day", "onExceeded": action}});
    f.apply(POLICY, "team", budget(1.0, "Block")).await?;
    assert_mentions(f.waiting(POLICY, "team", Reason::LedgerUnavailable).await?.message(), &["lizard-operator-ledger"]);
    grant_ledger(&f).await?;
    f.ready(POLICY, "team").await?;
    let runs = provide(&f, SANDBOX, "runs", json!({"size": "big", "restartPolicy": "Always"})).await?;
    provide(&f, SANDBOX, "sleeps", json!({})).await?;
    pause(&f, "sleeps").await?;

    // Only the meter's own timer can notice this.
    let soon = bill(&f).await? + 2.0 * USD_PER_SECOND;
    govern(&f, budget(soon, "Block")).await?;
    assert_eq!(f.event(POLICY, "team", Reason::BudgetSpent).await?["type"], "Warning");
    f.apply(SANDBOX, "late", json!({})).await?;
    assert_mentions(f.waiting(SANDBOX, "late", Reason::BudgetSpent).await?.message(), &["\"team\"", "T00:00:00Z"]);
    assert_eq!(f.get(SANDBOX, "runs").await?, runs);
    edit(&f, "runs", json!({"lifetime": "2h"})).await?;
    assert_eq!(f.waiting(SANDBOX, "runs", Reason::BudgetSpent).await?["status"]["lifetime"], "1h");
    edit(&f, "runs", json!({"lifetime": null})).await?;

    govern(&f, budget(soon, "Pause")).await?;
    assert_eq!(f.phase(SANDBOX, "runs", "Paused").await?.reason(), "BudgetSpent");
    assert_eq!(f.lizard.sandbox(&runs).await?.status, "paused");
    govern(&f, budget(1.0, "Pause")).await?;
    f.ready(SANDBOX, "late").await?;
    assert_eq!(f.ready(SANDBOX, "runs").await?.id(), runs.id());

    govern(&f, budget(soon, "Delete")).await?;
    for name in ["runs", "late"] {
        assert_eq!(f.phase(SANDBOX, name, "Failed").await?.reason(), "DeletedByBudget");
    }
    govern(&f, budget(1.0, "Delete")).await?;
    restart(&f, "late", "1").await?;
    f.ready(SANDBOX, "late").await?;
    let left = f.lizard.state().await?.sandboxes;
    assert_eq!(left.iter().map(|it| &it.tags["k8s-name"]).collect::<Vec<_>>(), ["sleeps", "late"]);
    Ok(())
}

#[tokio::test]
async fn a_stored_ledger_counts_for_its_own_period_and_one_that_cannot_be_read_lets_nothing_start() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let (home, name) = grant_ledger(&f).await?;
    let store = async |name: &str, version: u8, until: Timestamp| {
        let ledger = json!({"version": version, "meteredUntil": until, "dayUSD": 7, "monthUSD": 60}).to_string();
        let labels = json!({"sandbox.lizard.build/ledger-of": name.trim_start_matches("lizard-spend-")});
        home.apply_object(CONFIG_MAP, name, json!({"metadata": {"labels": labels}, "data": {"ledger.json": ledger}}))
            .await
    };
    let (last_month, unused) = (Timestamp::now() - SignedDuration::from_hours(24 * 32), f.add_namespace("old").await?);
    store(&name, 2, Timestamp::now()).await?;
    store(&format!("lizard-spend-{}", unused.name), 1, last_month).await?;
    f.apply(POLICY, "team", json!({"budget": {"usd": "50"}})).await?;
    let mut operator = f.operator().flag("--namespaces", &format!("{},{}", f.name, unused.name)).start().await?;
    assert_mentions(f.waiting(POLICY, "team", Reason::LedgerUnavailable).await?.message(), &[&name, "newer operator"]);
    f.apply(SANDBOX, "app", json!({})).await?;
    f.waiting(SANDBOX, "app", Reason::LedgerUnavailable).await?;
    home.gone(CONFIG_MAP, &format!("lizard-spend-{}", unused.name)).await?;

    store(&name, 1, Timestamp::now()).await?;
    f.waiting(SANDBOX, "app", Reason::BudgetSpent).await?;
    assert_eq!(spent(&f.ready(POLICY, "team").await?), 60.0);

    operator.kill();
    store(&name, 1, last_month).await?;
    operator.restart().await?;
    f.ready(SANDBOX, "app").await?;
    f.wait(POLICY, "team", "in a new month", |it| spent(it) < 1.0).await.map(drop)
}
