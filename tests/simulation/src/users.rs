//! What people and other programs do meanwhile, in the cluster and at Lizard.

pub mod serving;

use std::{rc::Rc, time::Duration};

use jiff::SignedDuration;
use lizard_client::{NewSandbox, NewVolume, State};
use lizard_controllers::{
    object::Object, ownership::naming::snapshot_prefix, remote::Tags, store::StoreError, testing,
};
use lizard_crds::{
    DeletionPolicy, ExposedPort, Sandbox, SandboxSnapshot, UpdatePolicy, Volume,
    names::{ABANDON_ANNOTATION, RESTART_ANNOTATION},
};
use lizard_daemon::time::seconds;
use lizard_runtime::FinalizerAndIntent;
use serde_json::{Value, json};

use crate::{
    deployment::Deployment,
    promises,
    scenario::{NAMESPACE, OWN_PROJECT, Policy, SECOND_ACCOUNT},
    state::cluster::{Cluster, SandboxSecret, Served},
    world::{Sim, World},
};

pub const STORM: SignedDuration = seconds(240);

const SANDBOXES: [&str; 2] = ["a", "b"];
const VOLUMES: [&str; 2] = ["v", "w"];
const PORTS: [&str; 2] = ["p", "q"];
const SNAPSHOTS: [&str; 3] = ["s", "t", "b-source"];
const POLICIES: [&str; 3] = ["Delete", "Delete", "Retain"];
/// Each is over well before the calm is, or lasts beyond the run.
const LIFETIMES: [&str; 6] = ["20s", "90s", "2h", "2h", "30d", "unlimited"];

impl World {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn one_in(&mut self, count: u8) -> bool {
        self.rng.u8(..count) == 0
    }
}

/// What else the project holds: a volume and a sandbox made by hand, and another cluster's sandbox and snapshot under
/// names of ours.
pub fn add_strangers(world: &mut World) {
    let theirs =
        Tags { cluster: "there".into(), namespace: NAMESPACE.into(), name: "a".into(), nonce: "theirs".into() };
    for tags in [Default::default(), theirs.entries().into()] {
        let new = NewSandbox { tags, timeout: Duration::from_secs(86_400), ..Default::default() };
        world.create_sandbox(OWN_PROJECT, &new).unwrap();
    }
    let by_hand = NewVolume { name: "by-hand".into(), size_gb: 1, region: None, get_or_create: false };
    world.create_volume(OWN_PROJECT, &by_hand).unwrap();
    world.lizard.machines.get_mut("sb-1").unwrap().shows_at = world.now;
    world.create_snapshot("sb-1", &(snapshot_prefix("there", NAMESPACE, "s") + "theirs")).unwrap();
}

/// What the users of a run do beyond starting, editing and deleting. With few habits, each meets more faults.
#[derive(Clone, Copy)]
struct Habits {
    work: bool,
    pausing: bool,
    replacing: bool,
    snapshots: bool,
    /// Whether most objects name the second account, if there is one.
    second_account: bool,
}

pub async fn storm(deployment: Deployment) {
    let sim: &Sim = &deployment.sim;
    let [work, pausing, replacing, snapshots, second_account] = [(); 5].map(|()| sim.world().one_in(2));
    let habits = Habits { work, pausing, replacing, snapshots, second_account };
    let mut backup = None;
    apply_sandbox(&mut sim.world(), "a", habits);
    // A limit or a budget matters most while two Sandboxes compete for it.
    if sim.world().scenario.policy != Policy::None || sim.world().scenario.has_forks {
        apply_sandbox(&mut sim.world(), "b", habits);
    }
    while sim.now() < testing::at(STORM.as_secs() - 30) {
        // Most of what goes wrong needs two things to happen close together.
        let longest_pause = sim.world().pick(&[300, 300, 3_000, 3_000, 10_000, 30_000]);
        sim.sleep_up_to(longest_pause).await;
        let deed = sim.world().rng.u8(..76);
        let has_rivals = sim.world().weather.has_rivals;
        match deed {
            0..2 => backup = Some(sim.world().cluster.clone()),
            2..4 if let Some(backup) = &backup => {
                deployment.keep(0);
                restore(&mut sim.world(), backup);
            }
            4..6 if has_rivals => {
                sim.world().audit.has_had_rivals = true;
                deployment.keep(1);
                deployment.start_replica();
            }
            6..9 if work => meddle_with_work(&deployment),
            _ => do_deed(&mut sim.world(), deed, habits),
        }
    }
}

fn do_deed(world: &mut World, deed: u8, habits: Habits) {
    let (sandbox, port) = (world.pick(&SANDBOXES), world.pick(&PORTS));
    world.tell(format_args!("user: deed {deed}, on {sandbox}, v or {port}"));
    match deed {
        9..17 => apply_sandbox(world, sandbox, habits),
        17..21 => {
            let spec = json!({"deletionPolicy": world.pick(&POLICIES), "accountRef": account_ref(world, habits)});
            apply::<Volume>(world, "v", spec);
        }
        21..25 => apply::<ExposedPort>(world, port, json!({"sandboxRef": {"name": "a"}, "port": 80})),
        25..29 => world.change::<Sandbox>(sandbox, Object::delete),
        29..31 => world.change::<Volume>("v", Object::delete),
        31..33 => world.change::<ExposedPort>(port, Object::delete),
        33..35 => edit(world, sandbox, "lifetime", &LIFETIMES),
        35..37 => edit_fixed_field(world, sandbox),
        37 => world.change::<Volume>("v", |volume| volume.edit(|spec| spec.size_gb += 1)),
        38 => world
            .change::<Volume>("v", |volume| volume.edit(|spec| spec.deletion_policy = Some(DeletionPolicy::Retain))),
        39 if world.get::<Sandbox>("b").is_none() => {
            copy::<Sandbox>(world, "a", "b");
            if let Some(copy) = world.get::<Sandbox>("b") {
                world.audit.take_in(&copy);
            }
        }
        40 => copy::<Volume>(world, "v", "w"),
        41 => match world.rng.u8(..3) {
            0 => tamper::<Volume>(world, "v"),
            _ => tamper::<Sandbox>(world, sandbox),
        },
        42 => meddle_at_lizard(world),
        43..55 if habits.pausing => pause_or_resume(world, sandbox),
        55..64 if habits.replacing => replace(world, sandbox),
        64.. if habits.snapshots => use_snapshots(world, habits),
        _ => {}
    }
}

/// Most objects are in one account, so that they can use each other.
fn account_ref(world: &mut World, habits: Habits) -> Value {
    let is_in_second = habits.second_account != world.one_in(4);
    if is_in_second && world.scenario.second_project.is_some() { json!({"name": SECOND_ACCOUNT}) } else { Value::Null }
}

fn apply_sandbox(world: &mut World, name: &str, habits: Habits) {
    let mut spec = json!({"lifetime": world.pick(&LIFETIMES), "accountRef": account_ref(world, habits)});
    let extras = [
        (true, 4, "volumeRef", json!({"name": "v"})),
        (true, 4, "envFrom", json!([{"secretRef": {"name": "s"}}])),
        (true, 6, "network", json!({"egress": "None"})),
        (true, 6, "ttlAfterFinished", json!("10s")),
        (habits.work, 2, "setup", json!(["configure", "make"])),
        (habits.work, 2, "command", json!(["run"])),
        (habits.work, 4, "readinessProbe", json!({"port": 80})),
        (habits.work, 5, "desktop", json!({})),
        (habits.pausing, 3, "onExpiry", json!("Pause")),
        (habits.pausing, 3, "keepPausedFor", json!("30s")),
        (habits.pausing, 10, "paused", json!(true)),
        (habits.replacing, 2, "restartPolicy", json!("Always")),
        (habits.replacing, 2, "updatePolicy", json!("Recreate")),
        (habits.snapshots && name == "b", 2, "source", json!({"snapshotRef": {"name": "s"}})),
        (habits.snapshots && name == "b", 2, "source", json!({"sandboxRef": {"name": "a"}})),
    ];
    for (is_habit, rarity, field, value) in extras {
        if is_habit && world.one_in(rarity) {
            spec[field] = value;
        }
    }
    if world.scenario.has_outputs && !world.one_in(4) {
        give_outputs(world, &mut spec);
    }
    if world.scenario.has_forks {
        make_fit_for_forks(name, &mut spec);
    }
    apply::<Sandbox>(world, name, spec);
}

fn give_outputs(world: &mut World, spec: &mut Value) {
    (spec["readinessProbe"], spec["restartPolicy"]) = (Value::Null, Value::Null);
    spec["command"] = json!(["run"]);
    spec["outputs"] = json!([{"name": "score", "path": "/score"}]);
    if !world.one_in(4) {
        spec["outputStore"] = json!({"url": "s3://bucket", "secretRef": {"name": "s3"}});
    }
}

/// The last may go on into the calm, for longer than a job has for saving.
pub async fn store_outages(sim: Sim) {
    while sim.now() < testing::at(STORM.as_secs()) {
        sim.sleep_up_to(60_000).await;
        let error = sim.world().pick(&[StoreError::Unavailable, StoreError::Unavailable, StoreError::Refused]);
        sim.world().store_outage = Some(error("The store fails".into()));
        sim.world().tell(format_args!("the store fails"));
        let longest = sim.world().pick(&[10_000, 60_000, 400_000]);
        sim.sleep_up_to(longest).await;
        sim.world().store_outage = None;
        sim.world().tell(format_args!("the store is back"));
    }
}

/// Has `b` be a fork of `a`, with only the fields that the schema then allows. A restored fork whose limits Lizard ignored
/// may start again, which the promises could not tell from a fault, so neither has any.
fn make_fit_for_forks(name: &str, spec: &mut Value) {
    let fields = spec.as_object_mut().unwrap();
    fields.remove("network");
    if name == "b" {
        fields.retain(|field, _| field != "volumeRef" && field != "envFrom");
        fields.insert("source".into(), json!({"sandboxRef": {"name": "a"}, "memory": true}));
    }
}

fn apply<K: Served>(world: &mut World, name: &str, spec: Value) {
    world.tell(format_args!("user: applies {name}, unless it exists: {spec}"));
    world.create::<K>(name, testing::object(name, spec));
}

/// Sets a field of a Sandbox to one of `choices`.
fn edit<T: Copy + Into<Value>>(world: &mut World, name: &str, field: &str, choices: &[T]) {
    let value = world.pick(choices).into();
    set(world, name, field, value);
}

fn set(world: &mut World, name: &str, field: &str, value: Value) {
    world.tell(format_args!("user: sets {field} of {name} to {value}"));
    world.change::<Sandbox>(name, |object| object.set(field, value));
}

fn edit_fixed_field(world: &mut World, name: &str) {
    let Some(object) = world.get::<Sandbox>(name) else { return };
    let spec = object.spec.as_ref().unwrap();
    // As the schema has it.
    if object.status.start_time.is_some() && spec.update_policy != Some(UpdatePolicy::Recreate) {
        return;
    }
    world.audit.allow_another_start(object.uid());
    if spec.source.is_some() && world.one_in(3) {
        set(world, name, "source", Value::Null);
    } else {
        let tags = json!({"commit": world.pick(&["first", "second"])});
        set(world, name, "tags", tags);
    }
}

fn pause_or_resume(world: &mut World, name: &str) {
    let id = world.get::<Sandbox>(name).and_then(|object| object.status.sandbox_id.clone()).unwrap_or_default();
    match world.pick(&[0, 0, 0, 0, 0, 1, 2, 3, 4, 4, 5]) {
        0 => edit(world, name, "paused", &[true, true, false]),
        1 => edit(world, name, "onExpiry", &["Pause", "Delete"]),
        2 => edit(world, name, "keepPausedFor", &["30s", "2h", "unlimited"]),
        3 => edit(world, name, "lifetime", &LIFETIMES),
        // Someone else does, at Lizard.
        4 => drop(world.pause(&id)),
        _ => {
            world.audit.was_resumed_by_hand = true;
            drop(world.resume(&id));
        }
    }
}

fn replace(world: &mut World, name: &str) {
    match world.pick(&[0, 0, 1, 1, 2, 3, 4, 4, 4]) {
        0 => {
            let Some(object) = world.get::<Sandbox>(name) else { return };
            let value = world.pick(&["once", "again", "and again"]);
            world.tell(format_args!("user: restarts {name} {value}"));
            world.audit.allow_another_start(object.uid());
            world.change::<Sandbox>(name, |object| object.annotate(RESTART_ANNOTATION, value));
        }
        1 => edit_fixed_field(world, name),
        // The schema gives outputs only to a job.
        2 if world.scenario.has_outputs => {}
        2 => edit(world, name, "restartPolicy", &["Always", "Never"]),
        3 => edit(world, name, "updatePolicy", &["Recreate", "Reject"]),
        _ => meddle_at_lizard(world),
    }
}

fn use_snapshots(world: &mut World, habits: Habits) {
    // The last has the name that a copy needs.
    let name = world.pick(&["s", "s", "s", "s", "s", "b-source"]);
    let original = json!({"name": world.pick(&["a", "a", "a", "b"])});
    let deed = world.rng.u8(..27);
    world.tell(format_args!("user: deed {deed} on snapshot {name}"));
    match deed {
        0..8 => {
            let spec = json!({"sandboxRef": original, "deletionPolicy": world.pick(&POLICIES)});
            apply::<SandboxSnapshot>(world, name, spec);
        }
        8..14 => apply_sandbox(world, "b", habits),
        14..18 => world.change::<SandboxSnapshot>(name, Object::delete),
        18..20 => world.change::<SandboxSnapshot>("s", |object| object.set("deletionPolicy", json!("Retain"))),
        20..22 => {
            if let Some(object) = world.get::<SandboxSnapshot>("s").filter(|object| object.status.snapshot_id.is_none())
            {
                world.audit.allow_another_start(object.uid());
                world.change::<SandboxSnapshot>("s", |object| object.set("sandboxRef", original));
            }
        }
        22..24 => copy::<SandboxSnapshot>(world, "s", "t"),
        24 => tamper::<SandboxSnapshot>(world, name),
        _ => {
            let newest = world.our_snapshots().last().map(|image| image.record.id.clone());
            let _ = world.delete_snapshot(&newest.unwrap_or_default());
        }
    }
}

fn meddle_with_work(deployment: &Deployment) {
    let mut world = deployment.sim.world();
    let (name, deed) = (world.pick(&SANDBOXES), world.rng.u8(..3));
    let secret = format!("{name}-{}", world.pick(&["output", "desktop"]));
    world.tell(format_args!("user: deed {deed} on the Secret {secret}, or on the work of {name}"));
    match deed {
        0 => drop(world.cluster.sandbox_secrets.remove(&secret)),
        1 => drop(world.cluster.sandbox_secrets.insert(secret.clone(), SandboxSecret::Foreign)),
        _ => {
            // Until the operator has recorded the work, nothing tells a wiped folder from a new one.
            let at_work = |object: &Object<Sandbox>| object.status.step.as_ref().and(object.status.sandbox_id.clone());
            let Some(id) = world.get::<Sandbox>(name).and_then(|object| at_work(&object)) else { return };
            let cached = deployment.replicas().into_iter().map(|replica| replica.sandboxes.get(NAMESPACE, name));
            if cached.into_iter().all(|object| object.and_then(|object| at_work(&object)).as_ref() == Some(&id))
                && let Ok(inside) = world.enter(&id)
            {
                inside.wipe();
            }
            return;
        }
    }
    world.secret_has_changed(&secret);
}

/// The cluster, which has lost its replicas, is made again from a backup of any age.
pub fn restore(world: &mut World, backup: &Cluster) {
    fn bring_back<K: Served>(world: &mut World, backup: &Cluster, with_status: bool, with_finalizers: bool) {
        K::table(&mut world.cluster).clear();
        for (name, object) in K::table(&mut backup.clone()).iter().filter(|(_, object)| !object.is_deleting()) {
            let mut object = Object::clone(object);
            if !with_status {
                object.status = K::Status::default();
            }
            let finalizer = with_finalizers && object.has_finalizer();
            object.set_metadata(&FinalizerAndIntent { finalizer, ..object.finalizer_and_intent() });
            world.create(name, object);
        }
    }
    let (with_status, with_finalizers) = (world.one_in(4), !world.one_in(4));
    world.tell(format_args!("user: restores, with status: {with_status}, with finalizers: {with_finalizers}"));
    bring_back::<Sandbox>(world, backup, with_status, with_finalizers);
    bring_back::<Volume>(world, backup, with_status, with_finalizers);
    bring_back::<ExposedPort>(world, backup, with_status, with_finalizers);
    bring_back::<SandboxSnapshot>(world, backup, with_status, with_finalizers);
    bring_back::<lizard_crds::SandboxBatch>(world, backup, with_status, with_finalizers);
    promises::after_restore(world);
}

/// An exported manifest is applied under another name, with everything that was in it.
fn copy<K: Served>(world: &mut World, from: &str, to: &str) {
    if let Some(mut object) = world.get::<K>(from).map(Rc::unwrap_or_clone) {
        if world.one_in(2) {
            object.status = K::Status::default();
        }
        world.create(to, object);
    }
}

/// The ways in which a person takes the fast path of cleanup away.
fn tamper<K: Served>(world: &mut World, name: &str) {
    let Some(object) = world.get::<K>(name) else { return };
    world.audit.was_tampered_with = true;
    let way = world.rng.u8(..3);
    world.tell(format_args!("user: tampers with {name} in way {way}"));
    match way {
        // As `kubectl replace` does.
        0 => {
            world.audit.heirs.remove(object.uid());
            world.change::<K>(name, |object| object.set_metadata(&FinalizerAndIntent::default()));
        }
        1 => world.change::<K>(name, |object| {
            object.set_metadata(&FinalizerAndIntent { finalizer: false, ..object.finalizer_and_intent() });
            object.delete();
        }),
        _ => world.change::<K>(name, |object| {
            object.annotate(ABANDON_ANNOTATION, "true");
            object.delete();
        }),
    }
}

fn meddle_at_lizard(world: &mut World) {
    let now = world.now;
    let Some(newest) = world.our_machines().filter(|machine| machine.is_alive(now)).last() else { return };
    let (id, tags) = (newest.record.id.to_string(), newest.record.tags.clone().unwrap());
    match world.rng.u8(..4) {
        0 => drop(world.delete_sandbox(&id)),
        1 => {
            world.tell(format_args!("{id} crashes"));
            let machine = world.lizard.machines.get_mut(&id).unwrap();
            (machine.record.state, machine.crashed_at) = (State::Ended("crashed".into()), now);
        }
        2 => {
            let new = NewSandbox { tags, timeout: Duration::from_secs(86_400), ..Default::default() };
            let fork = world.create_sandbox(world.lizard.projects[&id], &new).unwrap();
            world.lizard.machines.get_mut(fork.id.as_str()).unwrap().record.forked = true;
        }
        _ => {
            world.tell(format_args!("user: deletes our volumes at Lizard"));
            world.audit.was_tampered_with = true;
            world.lizard.volumes.retain(|_, volume| volume.name == "by-hand");
        }
    }
}

pub fn delete_everything(world: &mut World) {
    world.tell(format_args!("user: deletes everything"));
    VOLUMES.iter().for_each(|name| world.change::<Volume>(name, Object::delete));
    PORTS.iter().for_each(|name| world.change::<ExposedPort>(name, Object::delete));
    SANDBOXES.iter().for_each(|name| world.change::<Sandbox>(name, Object::delete));
    for name in SNAPSHOTS {
        // A copy is left to the garbage collector.
        if world.get::<SandboxSnapshot>(name).is_some_and(|object| object.meta.owner_references.is_none()) {
            world.change::<SandboxSnapshot>(name, Object::delete);
        }
    }
}
