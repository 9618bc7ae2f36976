//! A budget is never passed: only what it covers until Lizard's deadline is granted.

use super::*;

/// What a `small` sandbox costs.
const USD_PER_SECOND: f64 = 0.0162 / 3600.0;
/// How long the operator reckons that a sandbox may outlive its deadline.
const OVERRUN_SECONDS: f64 = 120.0;

/// A budget that pays for a `small` sandbox for so many seconds.
fn paying_for(seconds: f64, on_exceeded: &str) -> Value {
    json!({"budget": {"usd": format!("{:.9}", seconds * USD_PER_SECOND), "onExceeded": on_exceeded}})
}

fn seconds_left_in_the_month() -> Result<f64> {
    let now = Timestamp::now().to_zoned(jiff::tz::TimeZone::UTC);
    Ok(now.duration_until(&now.last_of_month()?.tomorrow()?.start_of_day()?).as_secs_f64())
}

/// The budget, in seconds, that sandboxes need which start now with these lifetimes. What runs after the end of the
/// month is paid from the next month's.
fn needed_for(lifetimes: &[f64]) -> Result<f64> {
    let left = seconds_left_in_the_month()?;
    let runs = || lifetimes.iter().map(|lifetime| lifetime + OVERRUN_SECONDS);
    let this_month: f64 = runs().map(|run| run.min(left)).sum();
    Ok(this_month.max(runs().sum::<f64>() - this_month))
}

/// For how many seconds Lizard would bill in all, if no operator ever ran again.
async fn worst_bill(f: &Fixture) -> Result<f64> {
    let (state, now) = (f.lizard.state().await?, Timestamp::now());
    let running = state.sandboxes.iter().filter(|sandbox| sandbox.status != "paused");
    let left = running.map(|sandbox| sandbox.deadline.unwrap_or(Timestamp::MAX).duration_since(now).as_secs_f64());
    Ok(state.spent_usd / USD_PER_SECOND + left.sum::<f64>())
}

#[tokio::test]
async fn a_start_a_resume_and_an_extension_wait_until_the_budget_covers_them_also_under_a_new_leader() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let mut operator = f.operator().start().await?;
    grant_ledger(&f).await?;
    let budget = needed_for(&[3_600.0; 2])? + 1_200.0;
    govern(&f, paying_for(budget, "Block")).await?;
    let hour = json!({"size": "small", "lifetime": "1h"});
    provide(&f, SANDBOX, "sleeps", hour.clone()).await?;
    pause(&f, "sleeps").await?;
    provide(&f, SANDBOX, "first", hour.clone()).await?;
    provide(&f, SANDBOX, "second", hour.clone()).await?;

    operator.kill();
    f.apply(SANDBOX, "third", hour).await?;
    edit(&f, "sleeps", json!({"paused": false})).await?;
    edit(&f, "first", json!({"lifetime": "10h"})).await?;
    operator.restart().await?;
    for name in ["third", "sleeps", "first"] {
        assert_mentions(
            f.waiting(SANDBOX, name, Reason::BudgetSpent).await?.message(),
            &["\"team\"", "does not cover"],
        );
    }
    // What waits for money holds back nothing that fits.
    provide(&f, SANDBOX, "short", json!({"size": "small", "lifetime": "10m"})).await?;
    let (state, left) = (f.lizard.state().await?, seconds_left_in_the_month()?);
    let deadlines = state.sandboxes.iter().filter(|sandbox| sandbox.status != "paused").filter_map(|it| it.deadline);
    let runs = deadlines.map(|deadline| deadline.duration_since(Timestamp::now()).as_secs_f64() + OVERRUN_SECONDS);
    let expected = state.spent_usd / USD_PER_SECOND + runs.map(|run| run.min(left)).sum::<f64>();
    assert!(expected < budget, "{expected}");
    f.wait(POLICY, "team", "showing the sum", |policy| {
        let committed = policy.text("/status/used/committedUSD").parse().unwrap_or(f64::NAN);
        (committed / USD_PER_SECOND - expected).abs() < 60.0
    })
    .await?;

    f.remove(SANDBOX, "third").await?;
    f.remove(SANDBOX, "second").await?;
    f.ready(SANDBOX, "sleeps").await?;
    govern(&f, paying_for(50_000.0, "Block")).await?;
    f.wait(SANDBOX, "first", "extended", |sandbox| sandbox["status"]["lifetime"] == "10h").await.map(drop)
}

#[tokio::test]
async fn an_unlimited_sandbox_runs_while_it_is_covered_and_is_then_paused_with_its_disk() -> Result<()> {
    // The margin before the deadline is a quarter of this.
    let f = start_with(&[("--deadline-horizon", "80s"), ("--resync-interval", "1h")]).await?;
    grant_ledger(&f).await?;
    govern(&f, paying_for(OVERRUN_SECONDS + 42.0, "Block")).await?;
    let app = provide(&f, SANDBOX, "app", json!({"size": "small", "lifetime": "unlimited"})).await?;
    let bill = worst_bill(&f).await?;
    assert!(bill <= 45.0, "{bill}");

    assert_eq!(f.phase(SANDBOX, "app", "Paused").await?.reason(), "BudgetSpent");
    govern(&f, paying_for(9_000.0, "Block")).await?;
    assert_eq!(f.ready(SANDBOX, "app").await?.id(), app.id());
    f.until("the whole horizon", async || worst_bill(&f).await, |bill| *bill > 80.0).await.map(drop)
}

#[tokio::test]
async fn a_budget_that_is_added_over_running_sandboxes_brings_their_deadlines_in() -> Result<()> {
    let f = start_without_resync().await?;
    grant_ledger(&f).await?;
    for (name, lifetime) in [("a", "unlimited"), ("b", "unlimited"), ("job", "2h")] {
        provide(&f, SANDBOX, name, json!({"size": "small", "lifetime": lifetime})).await?;
    }
    let minutes_left = async || {
        let state = f.lizard.state().await?;
        let left = state.sandboxes.iter().filter_map(|sandbox| sandbox.deadline);
        Ok(left.map(|deadline| deadline.duration_since(Timestamp::now()).as_mins()).collect::<Vec<_>>())
    };
    let are_near = |minutes: [i64; 3]| {
        move |left: &Vec<i64>| {
            left.len() == 3 && left.iter().zip(minutes).all(|(left, due)| (due - 3..=due).contains(left))
        }
    };
    // The first whole minute that a budget does not cover for all that share it.
    let end_of = |budget: f64, lifetimes: fn(f64) -> [f64; 3]| {
        let is_too_long =
            |minutes: &u16| needed_for(&lifetimes(60.0 * f64::from(*minutes))).is_ok_and(|it| it > budget);
        (0..600).find(is_too_long).map(i64::from).context("the budget covers ten hours")
    };

    let budget = 4.0 * 3_600.0 + 3.0 * OVERRUN_SECONDS;
    let share = end_of(budget, |share| [share, share, 7_200.0])?;
    govern(&f, paying_for(budget, "Block")).await?;
    f.until("the unlimited ones to share what the job leaves", minutes_left, are_near([share, share, 120])).await?;
    let budget = 1.5 * 3_600.0 + 3.0 * OVERRUN_SECONDS;
    let share = end_of(budget, |share| [share; 3])?;
    govern(&f, paying_for(budget, "Pause")).await?;
    f.until("all three to share it", minutes_left, are_near([share; 3])).await?;
    assert_eq!(f.lizard.count(Operation::PauseSandbox).await?, 0);
    Ok(())
}

#[tokio::test]
async fn the_gateway_answers_429_to_what_the_budget_does_not_cover() -> Result<()> {
    let g = GatewayFixture::on(Fixture::start().await?, &[]).await?;
    grant_ledger(&g).await?;
    govern(&g, paying_for(needed_for(&[600.0])? + 200.0, "Block")).await?;
    let asking = |seconds: u32| json!({"size": "small", "timeoutMs": seconds * 1_000});
    let name = g.door.create(asking(600)).await?;
    assert_mentions(&g.door.refused("POST /api/sandboxes", asking(600), 429).await?, &["does not cover"]);
    g.door.refused(&format!("POST /api/sandboxes/{name}/timeout"), json!({"timeoutMs": 10_000_000}), 429).await?;
    g.door.ok(&format!("POST /api/sandboxes/{name}/timeout"), json!({"timeoutMs": 700_000})).await?;
    assert_eq!(g.lizard.count(Operation::CreateSandbox).await?, 1);
    Ok(())
}

#[tokio::test]
async fn a_ledger_that_is_deleted_or_set_back_while_nothing_runs_is_written_again() -> Result<()> {
    let f = Fixture::without_operator().await?;
    let (home, name) = grant_ledger(&f).await?;
    let holding = |usd: f64| {
        let ledger = json!({"version": 1, "meteredUntil": Timestamp::now(), "dayUSD": usd, "monthUSD": usd});
        json!({"data": {"ledger.json": ledger.to_string()}})
    };
    let has_the_spend = |it: &Object| ledger_in(it)["monthUSD"] == 60.0;
    home.apply_object(CONFIG_MAP, &name, holding(60.0)).await?;
    let mut operator = f.operator().flag("--resync-interval", "1h").start().await?;
    assert_eq!(govern(&f, json!({"budget": {"usd": "50"}})).await?.reason(), "BudgetSpent");

    home.patch(CONFIG_MAP, &name, holding(1.0)).await?;
    home.wait(CONFIG_MAP, &name, "put right", has_the_spend).await?;
    home.delete(CONFIG_MAP, &name).await?;
    home.wait(CONFIG_MAP, &name, "written again", has_the_spend).await?;
    operator.restart().await?;
    f.apply(SANDBOX, "app", json!({})).await?;
    f.waiting(SANDBOX, "app", Reason::BudgetSpent).await.map(drop)
}
