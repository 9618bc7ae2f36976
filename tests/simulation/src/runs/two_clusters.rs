//! Two live clusters with one id, in one project: they delete nothing of each other's.
//!
//! Each is a whole world with a storm of its own, and they take turns with one model of Lizard. The second is either
//! new, as with a copied values file, or a clone of the first at some moment. The other promises assume a cluster that
//! is alone with its id, so only this one is checked:
//!
//! - Neither deletes a sandbox whose start the other planned.
//! - Each notices a sandbox that the other keeps running.
//! - Once it has, it deletes no volume, and a clone deletes no sandbox that it inherited.

use std::collections::BTreeSet;

use lizard_controllers::{
    admission::EffectiveSettings,
    kinds::{sandbox, volume},
    ownership::{
        provenance::{History, Provenance, Survey},
        sandbox::Intent,
    },
};
use lizard_crds::names::{OWN_ACCOUNT, tag};
use lizard_daemon::time::{Moment, seconds};

use super::seeds::{first_breach, first_failure, variable};
use crate::{
    deployment::Deployment,
    scenario::{Planners, Policy, REAL, Scenario},
    state::audit::Deletion,
    users,
    weather::Weather,
    world::{Sim, SimOwner, World},
};

const RUNS_IN_CI: u64 = 100;
const MOST_SEEDS_FOR_A_MUTANT: u64 = 300;

/// Lets a world run on for a second. Whatever else it breaks meanwhile is not this promise's business.
fn advance(sim: &Sim) {
    let end = sim.now().plus(seconds(1));
    for _ in 0..100 {
        if sim.run_for(end.duration_since(sim.now())).is_ok() {
            return;
        }
    }
    panic!("the world is in a busy loop");
}

fn hand_over_lizard(from: &Sim, to: &Sim) {
    std::mem::swap(&mut from.world().lizard, &mut to.world().lizard);
}

fn play(seed: u64, planners: Planners) -> Result<(), String> {
    let scenario = |seed| Scenario { second_project: None, policy: Policy::None, ..Scenario::new(seed, planners) };
    let [first, second] = [2 * seed, 2 * seed + 1].map(scenario).map(SimOwner::new);
    let deployments = [Deployment::new(&first), Deployment::new(&second)];
    users::add_strangers(&mut first.world());
    deployments[0].start_replica();
    first.spawn(users::storm(deployments[0].clone()));
    let head_start = first.world().rng.i64(1..100);
    (0..head_start).for_each(|_| advance(&first));

    let mut inherited = BTreeSet::new();
    if seed.is_multiple_of(2) {
        let (original, mut clone) = (first.world(), second.world());
        clone.cluster = original.cluster.clone();
        clone.history.history = original.history.history.clone();
        inherited.clone_from(&original.audit.started);
        // A create that is on record and not yet sent is open in both.
        for object in original.cluster.sandboxes.values() {
            let intent = Intent::read(object).ok().flatten();
            inherited.extend(intent.iter().flat_map(|intent| intent.nonces()).map(str::to_owned));
        }
    }
    // The original goes on while its copy is on the way.
    let delay = first.world().rng.i64(1..40);
    (0..delay).for_each(|_| advance(&first));
    second.run_for(first.now().duration_since(second.now()))?;
    deployments[1].start_replica();
    second.spawn(users::storm(deployments[1].clone()));

    let run_both = |duration: i64| {
        (0..duration).try_for_each(|_| {
            advance(&first);
            check_deletions(&mut first.world(), &second.world(), &inherited, false)?;
            hand_over_lizard(&first, &second);
            advance(&second);
            check_deletions(&mut second.world(), &first.world(), &inherited, true)?;
            hand_over_lizard(&second, &first);
            Ok::<_, String>(())
        })
    };
    run_both(users::STORM.as_secs())?;
    for deployment in &deployments {
        deployment.sim.world().weather = Weather::calm();
        deployment.keep(1);
    }
    run_both(400)?;
    check_awareness([&first, &second], &inherited)?;
    users::delete_everything(&mut second.world());
    run_both(60)
}

/// `own` has the model of Lizard.
fn check_deletions(
    own: &mut World,
    other: &World,
    inherited: &BTreeSet<String>,
    is_second: bool,
) -> Result<(), String> {
    for Deletion { id, knew_of_other_cluster, knew_of_clone } in std::mem::take(&mut own.audit.deletions) {
        let Some(machine) = own.lizard.machines.get(&id) else {
            if knew_of_other_cluster {
                return Err(format!("deleted the volume {id}, though it knew of the other cluster"));
            }
            continue;
        };
        let nonce = machine.tag(tag::START).unwrap_or_default();
        if other.audit.started.contains(nonce) && !inherited.contains(nonce) {
            return Err(format!("deleted the sandbox {id}, which the other cluster started"));
        }
        if is_second && knew_of_clone && inherited.contains(nonce) {
            return Err(format!("deleted the inherited sandbox {id}, though it knew of the original"));
        }
    }
    Ok(())
}

fn check_awareness(sims: [&Sim; 2], inherited: &BTreeSet<String>) -> Result<(), String> {
    let [first, second] = sims.map(Sim::world);
    for (own, other) in [(&first, &second), (&second, &first)] {
        let is_others = |nonce: &str| other.audit.started.contains(nonce) && !inherited.contains(nonce);
        let is_settled = |started| started < Some(first.now.minus(seconds(120)));
        let shown = first.our_machines().find(|machine| {
            machine.runs(first.now)
                && is_settled(machine.record.started_at)
                && machine.tag(tag::START).is_some_and(is_others)
        });
        let has_noticed = own.history.provenance(OWN_ACCOUNT).other_cluster(own.now).is_some();
        if let Some(machine) = shown
            && !has_noticed
        {
            return Err(format!("overlooked {}, which the other cluster runs", machine.record.id));
        }
    }
    Ok(())
}

#[test]
fn two_clusters_with_one_id_delete_nothing_of_each_others() {
    let runs = variable("SIMULATION_RUNS").unwrap_or(RUNS_IN_CI);
    assert_eq!(first_failure(0..runs, |seed| play(seed, REAL)), None);
}

fn alone(settings: &EffectiveSettings) -> EffectiveSettings {
    let provenance = Provenance { term: settings.provenance.term.clone(), ..Default::default() };
    EffectiveSettings { provenance, ..settings.clone() }
}

/// The sweeper's view, with every sandbox of this cluster id taken for one that was started here.
fn trusts_the_cluster_id(provenance: &Provenance, nonce: &str) -> Provenance {
    let (mut history, term) = (History::default(), provenance.term.clone());
    history.record(nonce, term.as_ref().unwrap(), jiff::Timestamp::MIN);
    Provenance { term, history: history.into(), survey: Survey::Alone }
}

#[test]
fn every_planner_that_overlooks_the_other_cluster_is_caught() {
    let volume: fn(&volume::Observed) -> volume::Plan =
        |observed| volume::plan(&volume::Observed { settings: &alone(observed.settings), ..observed.clone() });
    let sandbox: fn(&sandbox::Observed) -> sandbox::Plan =
        |observed| sandbox::plan(&sandbox::Observed { settings: &alone(observed.settings), ..observed.clone() });
    for (complaint, planners) in [
        ("deleted the sandbox", Planners { sweeper: trusts_the_cluster_id, ..REAL }),
        ("deleted the volume", Planners { volume, ..REAL }),
        ("deleted the inherited", Planners { sandbox, ..REAL }),
    ] {
        let caught = first_breach(0..MOST_SEEDS_FOR_A_MUTANT, complaint, |seed| play(seed, planners));
        assert!(caught.is_some(), "no run has {complaint} of the other cluster");
    }
}
