//! The meter against a model, and what a spent budget asks for.

use jiff::{SignedDuration, Timestamp};
use lizard_crds::{OnExceeded, Period};
use lizard_daemon::time::{Moment, seconds};
use serde_json::json;

use crate::{
    quota::{Meter, Run, Spend, UnconfirmedRun, bounds},
    testing::{at, rules},
};

#[test]
fn the_meter_is_exact_through_restarts_and_the_end_of_a_month() {
    let midnight: Timestamp = "2027-02-01T00:00:00Z".parse().unwrap();
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut now = midnight.minus(seconds(rng.i64(0..7_200)));
        let mut span = |most| SignedDuration::from_millis(rng.i64(1..most));
        let run = |id: i32| {
            let started = now.plus(span(7_200_000));
            let until = Some(started.plus(span(3_600_000)));
            Run {
                id: id.to_string(),
                usd_per_hour: 0.1,
                started,
                resumed: None,
                until,
                is_paused: false,
                is_seen: true,
            }
        };
        let runs: Vec<Run> = (0..10).map(run).collect();
        let mut meter = Meter::new(Spend::nothing(now));
        let mut stored = meter.spend;
        for _ in 0..40 {
            now = now.plus(SignedDuration::from_millis(rng.i64(0..600_000)));
            let begun: Vec<_> = runs.iter().filter(|run| run.started <= now).cloned().collect();
            meter.read(&begun, seconds(60), now);
            let first = bounds(Period::Day, now).0;
            let hours =
                |run: &Run| run.started.max(first).wait_until(run.until.unwrap().min(now)).as_secs_f64() / 3600.0;
            let truth = runs.iter().map(hours).sum::<f64>() * 0.1;
            assert!((meter.spend.day - truth).abs() < 1e-9 && meter.spend.month == meter.spend.day, "seed {seed}");
            match rng.u8(..4) {
                0 => stored = meter.spend,
                1 => meter = Meter::new(stored),
                _ => {}
            }
        }
    }
}

#[test]
fn a_pause_costs_nothing_and_a_sandbox_that_is_never_seen_again_costs_no_more_than_its_deadline_allows() {
    let run = Run {
        id: "a".into(),
        usd_per_hour: 3600.0,
        started: at(0),
        resumed: None,
        until: None,
        is_paused: false,
        is_seen: true,
    };
    let mut meter = Meter::new(Spend::nothing(at(0)));
    for (second, run, spent) in [
        (10, run.clone(), 10.0),
        (20, Run { until: Some(at(12)), is_paused: true, ..run.clone() }, 12.0),
        (40, Run { resumed: Some(at(35)), ..run.clone() }, 17.0),
        (900, Run { resumed: Some(at(35)), is_seen: false, ..run }, 157.0),
    ] {
        meter.read(&[run], seconds(60), at(second));
        assert!((meter.spend.month - spent).abs() < 1e-9, "at {second}: {:?}", meter.spend);
    }
}

#[test]
fn a_sandbox_that_only_a_later_leader_finds_is_paid_for_from_its_start() {
    let unconfirmed = [UnconfirmedRun { id: "nonce".into(), usd_per_hour: 3_600.0, since: at(10) }];
    let mut meter = Meter::new(Spend::nothing(at(0)));
    for second in [20, 70] {
        meter.read(&[], seconds(60), at(second));
        meter.read_unconfirmed(&[unconfirmed.clone(), unconfirmed.clone()].concat(), at(second));
    }
    let found = [Run {
        id: "sb".into(),
        usd_per_hour: 3_600.0,
        started: at(10),
        resumed: None,
        until: None,
        is_paused: false,
        is_seen: true,
    }];
    for mut meter in [Meter::new(meter.for_ledger()), meter] {
        meter.read(&found, seconds(60), at(100));
        meter.read_unconfirmed(&[], at(100));
        assert_eq!(meter.for_ledger().day.round(), 90.0);
    }
}

#[test]
fn the_hardest_spent_budget_rules_until_its_period_ends() {
    let budgets = rules(&[
        json!({"budget": {"usd": "5", "period": "Day", "onExceeded": "Pause"}}),
        json!({"budget": {"usd": "50"}}),
    ]);
    let noon = |date: &str| format!("{date}T12:00:00Z").parse().unwrap();
    let stop = |spend: Spend| spend.stop(budgets.budgets()).map(|(action, cause)| (action, cause.message));
    let spend = Spend { until: noon("2027-12-30"), day: 5.0, month: 50.0 };
    let until = |policy, amount, end| {
        format!(
            "The budget of SandboxPolicy \"{policy}\", {amount}, is by our estimate spent until {end}T00:00:00Z, unless a cluster admin raises it"
        )
    };

    assert_eq!(stop(Spend { day: 4.99, month: 49.99, ..spend }), None);
    assert_eq!(stop(spend), Some((OnExceeded::Pause, until("p0", "5 USD a day", "2027-12-31"))));
    assert_eq!(
        stop(spend.at(noon("2027-12-31"))),
        Some((OnExceeded::Block, until("p1", "50 USD a month", "2028-01-01")))
    );
    assert_eq!(stop(spend.at(noon("2028-01-01"))), None);
    assert_eq!(Meter::new(spend).next_turn(budgets.budgets()), noon("2027-12-31").minus(seconds(12 * 3600)));
}
