//! The promise of a budget: it is never passed, also while no operator runs.
//!
//! These runs have the same storm as the others, under a budget that does not last. A meter of their own watches Lizard.
//! Each second it adds what every sandbox would still cost if the operator never came back.

use std::sync::Arc;

use jiff::Timestamp;
use lizard_client::State;
use lizard_controllers::{quota::{Rules, Spend}, kinds::sandbox::{self, Action, Observed, Plan}, settings::Settings, testing};
use lizard_daemon::time::{Moment, seconds};
use serde_json::json;

use super::{Run, first_failure, lizard::Machine, mutants::{Planners, REAL}, replica, users, world::{Sim, Weather, World}};

const RUNS_IN_CI: u64 = 600;
const USD_PER_SECOND: f64 = 0.0162 / 3600.0;
/// How many seconds of one sandbox each budget pays for. The lifetimes that users write are 20 s, 90 s, 2 h and more.
const BUDGETS: [f64; 6] = [250.0, 400.0, 700.0, 1_200.0, 7_400.0, 8_000.0];
/// How late Lizard may enforce a deadline.
const LATENESS_SECONDS: f64 = 60.0;

fn play(run: Run) -> Result<(), String> {
    let sim = Sim::new(run);
    let allowed = BUDGETS[(run.seed % 6) as usize];
    let on_exceeded = if run.seed % 12 < 6 { "Block" } else { "Pause" };
    let policy = json!({"budget": {"usd": format!("{:.9}", allowed * USD_PER_SECOND), "onExceeded": on_exceeded}});
    {
        let mut world = sim.world();
        let rules = Arc::new(testing::rules(&[policy]));
        world.settings = Settings { rules, ..Settings::clone(&world.settings) }.into();
        world.ledger = Some(Spend::nothing(world.now));
        // As with a limit, the promise assumes one leader at a time.
        world.weather = Weather { freeze: 0.0, has_rivals: false, ..world.weather };
    }
    users::add_strangers(&sim);
    replica::start(&sim);
    sim.spawn(None, seconds(0), users::storm(sim.clone()));

    let mut billed = 0.0;
    for second in 0..users::STORM.as_secs() + 1_200 {
        if second == users::STORM.as_secs() {
            sim.world().weather = Weather::CALM;
        }
        sim.run_for(seconds(1))?;
        let world = sim.world();
        if !world.audit.is_every_start_on_record() {
            return Ok(());
        }
        billed += world.our_machines().filter(|machine| bills(machine, world.now)).count() as f64;
        let worst = billed + world.our_machines().map(|machine| seconds_left(machine, world.now)).sum::<f64>();
        if worst > allowed {
            return Err(format!("7: at {second} s, {billed} s are billed and {worst:.0} s may be, of {allowed} s"));
        }
        if world.weather.power_failure == 0.0 && second > users::STORM.as_secs() + 300 {
            no_disk_is_about_to_go(&world)?;
        }
    }
    Ok(())
}

fn bills(machine: &Machine, now: Timestamp) -> bool {
    machine.is_alive(now) && machine.paused_at.is_none()
}

/// How long it would go on billing with no operator.
fn seconds_left(machine: &Machine, now: Timestamp) -> f64 {
    if !machine.is_alive(now) || machine.record.state == State::Paused {
        return 0.0;
    }
    let deadline = machine.record.deadline.unwrap_or(Timestamp::MAX);
    deadline.duration_since(machine.paused_at.unwrap_or(now)).as_secs_f64() + LATENESS_SECONDS
}

/// With an operator at work, a sandbox that runs out of money is paused, and never left to Lizard's deadline.
fn no_disk_is_about_to_go(world: &World) -> Result<(), String> {
    let soon = world.now.plus(seconds(5));
    for machine in world.our_machines().filter(|machine| machine.runs(world.now) && !machine.has_flaw()) {
        let is_wanted = world.cluster.sandboxes.objects.values().any(|object| {
            let status = &object.status;
            status.sandbox_id.as_ref() == Some(&machine.record.id.to_string())
                && status.expiration_time.is_none_or(|expiry| expiry > soon.plus(seconds(60)))
                && object.refusal().is_none()
        });
        if is_wanted && !machine.exists(soon) {
            return Err(format!("3: the disk of {} is left to its deadline", machine.record.id));
        }
    }
    Ok(())
}

/// The plan that `observed` would get if there were no budget, where its action is one of which `is_it` holds.
fn ignoring_the_budget(observed: Observed, is_it: fn(&Action) -> bool) -> Plan {
    let real = sandbox::plan(&observed);
    let rules: Arc<Rules> = Arc::new(testing::rules(&[json!({})]));
    let settings = Settings { rules, ..observed.settings.clone() };
    let careless = sandbox::plan(&Observed { settings: &settings, ..observed });
    if careless.attempt.as_ref().is_some_and(|attempt| is_it(&attempt.action)) { careless } else { real }
}

fn starts_uncovered(observed: Observed) -> Plan {
    ignoring_the_budget(observed, |action| matches!(action, Action::Create(_)))
}

fn resumes_uncovered(observed: Observed) -> Plan {
    ignoring_the_budget(observed, |action| matches!(action, Action::Resume { .. }))
}

fn renews_uncovered(observed: Observed) -> Plan {
    ignoring_the_budget(observed, |action| matches!(action, Action::SetDeadline { .. }))
}

fn never_pauses(observed: Observed) -> Plan {
    let plan = sandbox::plan(&observed);
    if plan.attempt.as_ref().is_some_and(|attempt| matches!(attempt.action, Action::Pause { .. })) {
        return Plan::rest();
    }
    plan
}

#[test]
fn a_budget_is_never_passed_even_if_the_operator_never_comes_back() {
    if let Some(seed) = super::variable("SIMULATION_BUDGET_SEED") {
        return assert_eq!(play(Run { tell_story: true, ..Run::new(seed, REAL) }), Ok(()));
    }
    let runs = super::variable("SIMULATION_BUDGET_RUNS").unwrap_or(RUNS_IN_CI);
    if let Some(failure) = first_failure(0..runs, |seed| play(Run::new(seed, REAL))) {
        let failure = failure.lines().next().unwrap_or_default();
        panic!("{failure}\nsee it by running this test with that seed in SIMULATION_BUDGET_SEED");
    }
}

#[test]
fn every_planner_that_mishandles_a_budget_is_caught() {
    for (fault, promise, planner) in [
        ("starts what is not covered", "7", starts_uncovered as fn(Observed) -> Plan),
        ("resumes what is not covered", "7", resumes_uncovered),
        ("moves a deadline beyond what is covered", "7", renews_uncovered),
        ("leaves an uncovered sandbox to its deadline", "3: the disk", never_pauses),
    ] {
        let attempt = |seed| match play(Run::new(seed, Planners { sandbox: planner, ..REAL })) {
            Err(failure) if failure.starts_with(promise) => Err(failure),
            _ => Ok(()),
        };
        let caught = first_failure(0..RUNS_IN_CI, attempt).unwrap_or_else(|| panic!("missed a planner that {fault}"));
        println!("a planner that {fault}: {}", caught.lines().next().unwrap());
    }
}
