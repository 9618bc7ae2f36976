//! The users of sandboxes that sleep and are updated while they serve.

use lizard_controllers::{object::Object, testing};
use lizard_crds::{ExposedPort, Sandbox, UpdatePolicy, names::RESTART_ANNOTATION};
use serde_json::{Value, json};

use super::{SANDBOXES, STORM, apply, edit, meddle_at_lizard, restore, set};
use crate::{
    deployment::Deployment,
    gateway::{Gateway, Request},
    scenario::SECOND_ACCOUNT,
    state::serving::COMMIT_TAG,
    world::World,
};

const IDLE_TIMEOUTS: [&str; 5] = ["1s", "4s", "4s", "15s", "40s"];

/// With few habits, each meets more faults.
#[derive(Clone, Copy)]
struct Habits {
    sleep: bool,
    updates: bool,
    /// Restores, losses, deletes and pauses.
    upsets: bool,
}

pub async fn storm(deployment: Deployment) {
    let sim = &deployment.sim;
    let (sleep, updates) = sim.world().pick(&[(true, false), (false, true), (true, true), (true, true)]);
    let habits = Habits { sleep, updates, upsets: sim.world().one_in(2) };
    let mut gateways = [(); 2].map(|()| Gateway::start(sim));
    let mut backup = None;
    apply_sandbox(&mut sim.world(), "a", habits);
    if sim.world().one_in(2) {
        apply_sandbox(&mut sim.world(), "b", habits);
    }
    while sim.now() < testing::at(STORM.as_secs() - 30) {
        let longest_pause = sim.world().pick(&[300, 3_000, 3_000, 10_000, 10_000, 30_000]);
        sim.sleep_up_to(longest_pause).await;
        let (deed, name, index) = {
            let mut world = sim.world();
            (world.rng.u8(..48), world.pick(&["a", "a", SANDBOXES[1]]), world.rng.usize(..gateways.len()))
        };
        let has_rivals = sim.world().weather.has_rivals;
        match deed {
            0..16 if sleep => {
                let request = request(&mut sim.world(), name);
                gateways[index].send(request);
            }
            16..18 => std::mem::replace(&mut gateways[index], Gateway::start(sim)).kill(),
            18 => deployment.keep(0),
            19 if has_rivals && habits.upsets => {
                sim.world().audit.has_had_rivals = true;
                deployment.keep(1);
                deployment.start_replica();
            }
            20..22 if habits.upsets => backup = Some(sim.world().cluster.clone()),
            22..24 if let Some(backup) = &backup => {
                deployment.keep(0);
                for gateway in &mut gateways {
                    std::mem::replace(gateway, Gateway::start(sim)).kill();
                }
                restore(&mut sim.world(), backup);
            }
            _ => do_deed(&mut sim.world(), deed, name, habits),
        }
    }
}

fn request(world: &mut World, name: &'static str) -> Request {
    let longest = world.pick(&[300, 300, 5_000, 40_000]);
    Request { name, duration: world.up_to(longest), detached: world.one_in(5).then(|| world.up_to(40_000)) }
}

fn do_deed(world: &mut World, deed: u8, name: &str, habits: Habits) {
    match deed {
        24..26 if habits.sleep => edit(world, name, "idleTimeout", &IDLE_TIMEOUTS),
        26..28 if habits.sleep => edit(world, name, "idleTimeout", &["unlimited"]),
        28..35 if habits.updates => commit(world, name),
        35 if habits.updates => {
            let Some(object) = world.get::<Sandbox>(name) else { return };
            let value = world.pick(&["once", "again"]);
            world.tell(format_args!("user: restarts {name} {value}"));
            world.audit.allow_another_start(object.uid());
            world.change::<Sandbox>(name, |object| object.annotate(RESTART_ANNOTATION, value));
        }
        36 if habits.updates && habits.upsets => edit(world, name, "updatePolicy", &["Rolling", "Recreate", "Reject"]),
        37..39 => apply_sandbox(world, name, habits),
        39 => apply::<ExposedPort>(world, "p", json!({"sandboxRef": {"name": "a"}, "port": 80})),
        40..42 => world.change::<ExposedPort>("p", Object::delete),
        42..44 if habits.upsets => edit(world, name, "paused", &[true, false, false]),
        44 if habits.upsets => world.change::<Sandbox>(name, Object::delete),
        45 if habits.upsets => meddle_at_lizard(world),
        _ => {}
    }
}

fn apply_sandbox(world: &mut World, name: &str, habits: Habits) {
    let mut spec = json!({"lifetime": world.pick(&["90s", "90s", "2h", "unlimited"]), "tags": {COMMIT_TAG: "first"}});
    if world.scenario.second_project.is_some() && world.one_in(2) {
        spec["accountRef"] = json!({"name": SECOND_ACCOUNT});
    }
    if habits.sleep && !world.one_in(5) {
        spec["idleTimeout"] = world.pick(&IDLE_TIMEOUTS).into();
    }
    let is_server = !world.one_in(4);
    let extras: [(bool, u8, &str, Value); 8] = [
        (habits.updates, 1, "updatePolicy", json!("Rolling")),
        (is_server, 1, "command", json!(["serve"])),
        (is_server, 1, "restartPolicy", json!("Always")),
        (is_server, 2, "readinessProbe", json!({"port": 80})),
        (true, 2, "setup", json!(["make"])),
        (true, 8, "desktop", json!({})),
        (true, 4, "envFrom", json!([{"secretRef": {"name": "s"}}])),
        (habits.upsets, 6, "keepPausedFor", json!("60s")),
    ];
    for (is_habit, rarity, field, value) in extras {
        if is_habit && world.one_in(rarity) {
            spec[field] = value;
        }
    }
    apply::<Sandbox>(world, name, spec);
}

/// With so few commits, many an edit undoes the last.
fn commit(world: &mut World, name: &str) {
    let Some(object) = world.get::<Sandbox>(name) else { return };
    if object.spec.as_ref().unwrap().update_policy.is_none_or(|policy| policy == UpdatePolicy::Reject) {
        return;
    }
    world.audit.allow_another_start(object.uid());
    let commit = world.pick(&["first", "second", "second", "third", "broken", "silent"]);
    set(world, name, "tags", json!({COMMIT_TAG: commit}));
}
