//! Runs with a batch. No garbage collector deletes a Sandbox here that has not finished.

use lizard_controllers::{
    admission::EffectiveSettings,
    kinds::{
        batch::{self, Action, Doomed, Observed, Plan},
        sandbox,
    },
    object::Object,
    ownership::item::ItemTerm,
    testing,
};
use lizard_crds::{
    Sandbox, SandboxBatch,
    batch::Checkpoint,
    names::{RETRY_FAILED_ANNOTATION, tag},
};
use lizard_daemon::time::{Moment, seconds};
use serde_json::json;

use super::seeds::{first_breach, first_failure, variable};
use crate::{
    deployment::Deployment,
    promises::{self, Activity},
    scenario::{Planners, Policy, REAL, Scenario},
    users,
    weather::Weather,
    world::{Sim, SimOwner, World},
};

const RUNS_IN_CI: u64 = 40;
const MOST_SEEDS_FOR_A_MUTANT: u64 = 400;
const NAME: &str = "batch";

fn scenario(seed: u64, planners: Planners) -> Scenario {
    let policy = [Policy::None, Policy::Limit, Policy::None, Policy::LimitAndAmpleBudget][(seed % 4) as usize];
    Scenario { policy, has_batch: true, ..Scenario::new(seed, planners) }
}

fn apply_batch(world: &mut World) {
    let files = ["first", "second"].map(|name| json!({"name": name, "key": "items"}));
    let mut spec = json!({"templateRef": {"name": "job"}, "parallelism": 3, "backoffLimit": world.rng.u8(..2)});
    if world.rng.bool() {
        spec["count"] = 6.into();
    } else {
        spec["itemsFrom"] = json!({"configMapKeyRefs": files});
    }
    if world.rng.u8(..4) == 0 {
        spec["maxFailed"] = 1.into();
    }
    world.tell(format_args!("user: applies {spec}"));
    world.audit.batch.places = 3;
    world.create::<SandboxBatch>(NAME, testing::object(NAME, spec));
}

async fn storm(deployment: Deployment) {
    let sim: &Sim = &deployment.sim;
    let mut backup = None;
    while sim.now() < testing::at(users::STORM.as_secs() - 30) {
        sim.sleep_up_to(20_000).await;
        let (deed, has_rivals) = {
            let mut world = sim.world();
            (world.rng.u8(..30), world.weather.has_rivals)
        };
        sim.world().tell(format_args!("user: deed {deed}"));
        match deed {
            0..4 => backup = Some(sim.world().cluster.clone()),
            4..6 if let Some(mut backup) = backup.clone() => {
                deployment.keep(0);
                let mut world = sim.world();
                // A backup has no owner references, and may have no Sandboxes at all.
                backup
                    .sandboxes
                    .values_mut()
                    .for_each(|sandbox| std::rc::Rc::make_mut(sandbox).meta.owner_references = None);
                if world.rng.bool() {
                    backup.sandboxes.clear();
                }
                users::restore(&mut world, &backup);
                promises::after_batch_restore(&mut world);
            }
            6..9 if has_rivals => {
                sim.world().audit.has_had_rivals = true;
                deployment.keep(1);
                deployment.start_replica();
            }
            _ => do_deed(&mut sim.world(), deed),
        }
    }
    sim.world().change::<SandboxBatch>(NAME, |batch| batch.set("suspend", json!(false)));
}

fn do_deed(world: &mut World, deed: u8) {
    let now = world.now;
    match deed {
        9..14 => {
            let newest = world.our_machines().filter(|machine| machine.is_alive(now)).last();
            let id = newest.map(|machine| machine.record.id.to_string()).unwrap_or_default();
            let _ = world.delete_sandbox(&id);
        }
        14..18 => world.change::<SandboxBatch>(NAME, |batch| batch.set("suspend", json!(deed == 14))),
        18..20 => world.change::<SandboxBatch>(NAME, |batch| batch.annotate(RETRY_FAILED_ANNOTATION, &now.to_string())),
        // As `kubectl replace` does, once the status has caught up.
        20 => world.change::<SandboxBatch>(NAME, |batch| {
            if batch.intent == batch.status.checkpoint {
                batch.intent = None;
            }
        }),
        21 => world.change::<SandboxBatch>(NAME, Object::delete),
        22..24 => world.change::<SandboxBatch>(NAME, |_| {}),
        _ => {}
    }
}

/// What the garbage collector does once the batch has gone. Only another replica may have left it anything that runs.
fn collect_garbage(world: &mut World) {
    let is_excused = world.audit.has_frozen || world.audit.has_had_rivals || world.audit.was_restored;
    for (name, sandbox) in world.cluster.sandboxes.clone() {
        if world.cluster.batches.is_empty() && (sandbox.is_finished() || is_excused) {
            world.change::<Sandbox>(&name, Object::delete);
        }
    }
}

fn play_storm(sim: &SimOwner) -> Result<Deployment, String> {
    let deployment = Deployment::new(sim);
    deployment.start_replica();
    apply_batch(&mut sim.world());
    sim.spawn(storm(deployment.clone()));
    sim.run_for(users::STORM)?;
    Ok(deployment)
}

fn play(scenario: Scenario) -> Result<usize, String> {
    let sim = SimOwner::new(scenario);
    let deployment = play_storm(&sim)?;

    sim.world().weather = Weather::calm();
    deployment.keep(1);
    sim.run_for(seconds(1_800))?;
    let before = Activity::of(&sim.world());
    deployment.replicas().iter().for_each(|replica| replica.wake_all());
    sim.run_for(seconds(60))?;
    promises::check_batch(&sim.world())?;
    promises::after_calm(&sim.world(), before)?;

    sim.world().change::<SandboxBatch>(NAME, Object::delete);
    sim.run_for(seconds(150))?;
    collect_garbage(&mut sim.world());
    sim.run_for(seconds(150))?;
    let world = sim.world();
    promises::after_teardown(&world)?;
    if world.cluster.batches.is_empty() {
        Ok(world.side_effects)
    } else {
        Err("9: the batch's finalizer is stuck".into())
    }
}

/// Under a limit of one, and with no faults, a Sandbox is applied while the batch runs.
fn play_beside_a_sandbox(seed: u64, planners: Planners) -> Result<(), String> {
    let sim = SimOwner::new(Scenario { policy: Policy::Limit, ..scenario(seed, planners) });
    sim.world().weather = Weather::calm();
    Deployment::new(&sim).start_replica();
    apply_batch(&mut sim.world());
    let delay = sim.world().up_to(10_000);
    sim.run_for(delay)?;
    let earlier: Vec<_> = sim.world().lizard.machines.keys().cloned().collect();
    sim.world().create::<Sandbox>("own", testing::object("own", json!({"lifetime": "2h"})));
    sim.run_for(seconds(300))?;
    // It keeps the only place, so all others that have started since came before it. One may have been on its way.
    let world = sim.world();
    let later = world.lizard.machines.iter().filter(|(id, _)| !earlier.contains(id));
    let names: Vec<_> = later.filter_map(|(_, machine)| machine.tag(tag::NAME)).collect();
    if names.contains(&"own") && names.len() <= 2 {
        Ok(())
    } else {
        Err(format!("9: a Sandbox has waited for {names:?}"))
    }
}

#[test]
fn the_promises_hold_for_a_batch() {
    if let Some(seed) = variable("SIMULATION_BATCH_SEED") {
        return assert_eq!(play(Scenario { tells_story: true, ..scenario(seed, REAL) }).err(), None);
    }
    let runs = variable("SIMULATION_BATCH_RUNS").unwrap_or(RUNS_IN_CI);
    let failure = first_failure(0..runs, |seed| play(scenario(seed, REAL)).map(drop));
    assert_eq!(failure, None, "SIMULATION_BATCH_SEED tells the story of a seed");
}

#[test]
fn a_batch_does_not_starve_its_namespace() {
    assert_eq!(first_failure(0..12, |seed| play_beside_a_sandbox(seed, REAL)), None);
    let greedy = Planners { batch: queues_as_anyone, ..REAL };
    assert!(first_breach(0..40, "9: a Sandbox has waited", |seed| play_beside_a_sandbox(seed, greedy)).is_some());
}

/// What each does wrong, and how the failure that it causes begins.
const MUTANTS: &[(&str, &str, Planners)] = &[
    (
        "keeps its results only in the status",
        "9: a recorded result is lost",
        Planners { batch: forgets_in_a_restore, ..REAL },
    ),
    ("has a place too many", "9: too many items", Planners { batch: has_a_spare_place, ..REAL }),
    ("records every result as a success", "9: a wrong result", Planners { batch: overlooks_failures, ..REAL }),
    (
        "leaves its Sandboxes to the garbage collector",
        "9: the batch went before",
        Planners { batch: goes_at_once, ..REAL },
    ),
    ("takes any intent of an item for unsent", "1", Planners { sandbox: trusts_every_intent, ..REAL }),
    (
        "records a result that it has not stored",
        "9: a result is recorded and",
        Planners { batch: stores_nothing, ..REAL },
    ),
    (
        "deletes a Sandbox before its result is recorded",
        "9: an item that has succeeded",
        Planners { batch: deletes_early, ..REAL },
    ),
];

#[test]
fn every_broken_planner_of_a_batch_is_caught() {
    let is_missed = |(fault, promise, planners): &&(&str, &str, Planners)| {
        let play = |seed| play_storm(&SimOwner::new(scenario(seed, *planners))).map(drop);
        let caught = first_breach(0..MOST_SEEDS_FOR_A_MUTANT, promise, play);
        println!("a planner that {fault}: {caught:?}");
        caught.is_none()
    };
    let missed: Vec<_> = MUTANTS.iter().filter(is_missed).map(|(fault, ..)| fault).collect();
    assert!(missed.is_empty(), "these planners were not caught: {missed:#?}");
}

fn forgets_in_a_restore(observed: &Observed) -> Plan {
    let is_restored = observed.object.status.checkpoint.is_none()
        && matches!(&observed.record, Ok(Some(record)) if record.checkpoint.run != observed.object.uid());
    let record = if is_restored { Ok(None) } else { observed.record.clone() };
    batch::plan(&Observed { record, ..observed.clone() })
}

fn has_a_spare_place(observed: &Observed) -> Plan {
    let mut object = observed.object.clone();
    object.spec.as_mut().unwrap().parallelism = Some(4);
    batch::plan(&Observed { object: &object, ..observed.clone() })
}

fn overlooks_failures(observed: &Observed) -> Plan {
    let mut plan = batch::plan(observed);
    if let Some(text) = plan.metadata.as_mut().and_then(|metadata| metadata.intent.as_mut()) {
        let checkpoint = Checkpoint { failed: Default::default(), ..Checkpoint::parse(text).unwrap() };
        *text = serde_json::to_string(&checkpoint).unwrap();
    }
    plan
}

fn stores_nothing(observed: &Observed) -> Plan {
    let plan = batch::plan(observed);
    plan.attempt.as_ref().and_then(|attempt| attempt.then.clone()).map_or(plan, Plan::record)
}

fn deletes_early(observed: &Observed) -> Plan {
    let mut plan = batch::plan(observed);
    if let Some(Action::Adjust { delete, .. }) = plan.attempt.as_mut().map(|attempt| &mut attempt.action) {
        let finished = observed.items(ItemTerm::All).into_iter().filter(|sandbox| sandbox.is_finished());
        delete.extend(finished.map(|sandbox| Doomed {
            name: sandbox.name().into(),
            uid: sandbox.uid().into(),
            version: None,
        }));
    }
    plan
}

fn goes_at_once(observed: &Observed) -> Plan {
    if observed.object.is_deleting() { Plan::release(observed.object) } else { batch::plan(observed) }
}

fn trusts_every_intent(observed: &sandbox::Observed) -> sandbox::Plan {
    sandbox::plan(&sandbox::Observed { is_unsent: true, ..observed.clone() })
}

/// It fills all of its places whatever the limit, with Sandboxes that the queue cannot tell from others.
fn queues_as_anyone(observed: &Observed) -> Plan {
    let settings = EffectiveSettings { rules: Default::default(), ..observed.settings.clone() };
    let mut plan = batch::plan(&Observed { settings: &settings, ..observed.clone() });
    if let Some(Action::Adjust { make, .. }) = plan.attempt.as_mut().map(|attempt| &mut attempt.action) {
        make.iter_mut().for_each(|new| new.sandbox.metadata.labels = None);
    }
    plan.until(observed.occasion.now.plus(seconds(1)))
}
