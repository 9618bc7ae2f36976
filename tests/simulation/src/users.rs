//! What people and other programs do meanwhile, in the cluster and at Lizard.

use std::{rc::Rc, time::Duration};

use jiff::SignedDuration;
use lizard_client::{NewSandbox, NewVolume, State};
use lizard_controllers::{remote::Tags, ownership::naming::snapshot_prefix, object::Object, kinds::sandbox::secret::Purpose, testing};
use lizard_crds::{DeletionPolicy, ExposedPort, Sandbox, SandboxSnapshot, UpdatePolicy, Volume, names::{ABANDON_ANNOTATION, RESTART_ANNOTATION}};
use lizard_daemon::time::seconds;
use lizard_runtime::FinalizerAndIntent;
use serde_json::{Value, json};

use super::{cluster::{self, Cluster, Name, SandboxSecret, create}, kinds::Simulated, replica, world::Sim};

pub const STORM: SignedDuration = seconds(240);
/// The value of every key of every Secret.
pub const SECRET: &str = "open-sesame";

const SANDBOXES: [Name; 2] = ["a", "b"];
const VOLUMES: [Name; 2] = ["v", "w"];
const PORTS: [Name; 2] = ["p", "q"];
const SNAPSHOTS: [Name; 3] = ["s", "t", "b-source"];
const POLICIES: [&str; 3] = ["Delete", "Delete", "Retain"];
/// Each is over well before the calm is, or lasts beyond the run.
const LIFETIMES: [&str; 6] = ["20s", "90s", "2h", "2h", "30d", "unlimited"];

fn pick<T: Copy>(sim: &Sim, choices: &[T]) -> T {
    choices[sim.world().rng.usize(..choices.len())]
}

fn one_in(sim: &Sim, count: u8) -> bool {
    sim.world().rng.u8(..count) == 0
}

/// What else the project holds: a volume and a sandbox made by hand, and another cluster's sandbox and snapshot under
/// names of ours.
pub fn add_strangers(sim: &Sim) {
    let mut world = sim.world();
    let theirs = Tags { cluster: "there".into(), namespace: "team".into(), name: "a".into(), nonce: "theirs".into() };
    for tags in [Default::default(), theirs.entries().into()] {
        world.create_sandbox(&NewSandbox { tags, timeout: Duration::from_secs(86_400), ..Default::default() }).unwrap();
    }
    world.create_volume(&NewVolume { name: "by-hand".into(), size_gb: 1, region: None, get_or_create: false }).unwrap();
    world.lizard.machines.get_mut("sb-1").unwrap().shows_at = world.now;
    world.create_snapshot("sb-1", &(snapshot_prefix("there", "team", "s") + "theirs")).unwrap();
}

/// What the users of a run do beyond starting, editing and deleting. With few habits, each meets more faults.
#[derive(Clone, Copy)]
struct Habits {
    work: bool,
    pausing: bool,
    replacing: bool,
    snapshots: bool,
}

pub async fn storm(sim: Sim) {
    let [work, pausing, replacing, snapshots] = [(); 4].map(|()| one_in(&sim, 2));
    let (habits, mut backup) = (Habits { work, pausing, replacing, snapshots }, None);
    apply_sandbox(&sim, "a", habits);
    while sim.now() < testing::at(STORM.as_secs() - 30) {
        // Most of what goes wrong needs two things to happen close together.
        sim.sleep_up_to(pick(&sim, &[300, 300, 3_000, 3_000, 10_000, 30_000])).await;
        let (sandbox, volume, port) = (pick(&sim, &SANDBOXES), pick(&sim, &VOLUMES[..1]), pick(&sim, &PORTS));
        let deed = sim.world().rng.u8(..76);
        sim.world().tell(format_args!("user: deed {deed}, on {sandbox}, {volume} or {port}"));
        match deed {
            0..8 => apply_sandbox(&sim, sandbox, habits),
            8..12 => apply::<Volume>(&sim, volume, json!({"deletionPolicy": pick(&sim, &POLICIES)})),
            12..16 => apply::<ExposedPort>(&sim, port, json!({"sandboxRef": {"name": "a"}, "port": 80})),
            16..20 => cluster::change::<Sandbox>(&sim, sandbox, Object::delete),
            20..22 => cluster::change::<Volume>(&sim, volume, Object::delete),
            22..24 => cluster::change::<ExposedPort>(&sim, port, Object::delete),
            24..26 => edit(&sim, sandbox, "lifetime", json!(pick(&sim, &LIFETIMES))),
            26..28 => edit_fixed_field(&sim, sandbox),
            28 => cluster::change::<Volume>(&sim, volume, |it| it.edit(|spec| spec.size_gb += 1)),
            29 => cluster::change::<Volume>(&sim, volume, |it| {
                it.edit(|spec| spec.deletion_policy = Some(DeletionPolicy::Retain))
            }),
            30..32 => backup = Some(sim.world().cluster.clone()),
            32..34 => backup.iter().for_each(|backup| restore(&sim, backup)),
            34 if cluster::get::<Sandbox>(&sim, "b").is_none() => {
                copy::<Sandbox>(&sim, "a", "b");
                cluster::get::<Sandbox>(&sim, "b").inspect(|copy| sim.world().audit.take_in(copy));
            }
            35 => copy::<Volume>(&sim, "v", "w"),
            36 if one_in(&sim, 3) => tamper::<Volume>(&sim, volume),
            36 => tamper::<Sandbox>(&sim, sandbox),
            37 => meddle_at_lizard(&sim),
            38..40 if sim.world().weather.has_rivals => {
                sim.world().audit.has_had_rivals = true;
                replica::keep_one(&sim);
                replica::start(&sim);
            }
            40..43 if work => meddle_with_work(&sim, sandbox),
            43..55 if pausing => pause_or_resume(&sim, sandbox),
            55..64 if replacing => replace(&sim, sandbox),
            64.. if snapshots => use_snapshots(&sim, habits),
            _ => {}
        }
    }
}

fn apply_sandbox(sim: &Sim, name: Name, habits: Habits) {
    let mut spec = json!({"lifetime": pick(sim, &LIFETIMES)});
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
        if is_habit && one_in(sim, rarity) {
            spec[field] = value;
        }
    }
    apply::<Sandbox>(sim, name, spec);
}

fn apply<K: Simulated>(sim: &Sim, name: Name, spec: Value) {
    sim.world().tell(format_args!("user: applies {name}, unless it exists: {spec}"));
    create::<K>(sim, name, testing::object(name, spec));
}

fn edit(sim: &Sim, name: Name, field: &str, value: Value) {
    sim.world().tell(format_args!("user: sets {field} of {name} to {value}"));
    cluster::change::<Sandbox>(sim, name, |object| object.set(field, value));
}

fn edit_fixed_field(sim: &Sim, name: Name) {
    let Some(object) = cluster::get::<Sandbox>(sim, name) else { return };
    let spec = object.spec.as_ref().unwrap();
    // As the schema has it.
    if object.status.start_time.is_none() || spec.update_policy == Some(UpdatePolicy::Recreate) {
        sim.world().audit.asks_afresh(object.uid());
        match spec.source {
            Some(_) if one_in(sim, 3) => edit(sim, name, "source", Value::Null),
            _ => edit(sim, name, "tags", json!({"commit": pick(sim, &["first", "second"])})),
        }
    }
}

fn pause_or_resume(sim: &Sim, name: Name) {
    let id = cluster::get::<Sandbox>(sim, name).and_then(|it| it.status.sandbox_id.clone()).unwrap_or_default();
    match pick(sim, &[0, 0, 0, 0, 0, 1, 2, 3, 4, 4, 5]) {
        0 => edit(sim, name, "paused", json!(pick(sim, &[true, true, false]))),
        1 => edit(sim, name, "onExpiry", json!(pick(sim, &["Pause", "Delete"]))),
        2 => edit(sim, name, "keepPausedFor", json!(pick(sim, &["30s", "2h", "unlimited"]))),
        3 => edit(sim, name, "lifetime", json!(pick(sim, &LIFETIMES))),
        // Someone else does, at Lizard.
        4 => drop(sim.world().pause(&id)),
        _ => {
            sim.world().audit.was_resumed_by_hand = true;
            drop(sim.world().resume(&id));
        }
    }
}

fn replace(sim: &Sim, name: Name) {
    match pick(sim, &[0, 0, 1, 1, 2, 3, 4, 4, 4]) {
        0 => cluster::change::<Sandbox>(sim, name, |object| {
            let value = pick(sim, &["once", "again", "and again"]);
            sim.world().tell(format_args!("user: restarts {name} {value}"));
            sim.world().audit.asks_afresh(object.uid());
            object.annotate(RESTART_ANNOTATION, value);
        }),
        1 => edit_fixed_field(sim, name),
        2 => edit(sim, name, "restartPolicy", json!(pick(sim, &["Always", "Never"]))),
        3 => edit(sim, name, "updatePolicy", json!(pick(sim, &["Recreate", "Reject"]))),
        _ => meddle_at_lizard(sim),
    }
}

fn use_snapshots(sim: &Sim, habits: Habits) {
    // The last has the name that a copy needs.
    let name = pick(sim, &["s", "s", "s", "s", "s", "b-source"]);
    let original = |sim| json!({"name": pick(sim, &["a", "a", "a", "b"])});
    let deed = sim.world().rng.u8(..14);
    sim.world().tell(format_args!("user: deed {deed} on snapshot {name}"));
    match deed {
        0..4 => {
            let spec = json!({"sandboxRef": original(sim), "deletionPolicy": pick(sim, &POLICIES)});
            apply::<SandboxSnapshot>(sim, name, spec);
        }
        4..7 => apply_sandbox(sim, "b", habits),
        7..9 => cluster::change::<SandboxSnapshot>(sim, name, Object::delete),
        9 => cluster::change::<SandboxSnapshot>(sim, "s", |it| it.set("deletionPolicy", json!("Retain"))),
        10 => cluster::change::<SandboxSnapshot>(sim, "s", |object| {
            if object.status.snapshot_id.is_none() {
                sim.world().audit.asks_afresh(object.uid());
                object.set("sandboxRef", original(sim));
            }
        }),
        11 => copy::<SandboxSnapshot>(sim, "s", "t"),
        12 if one_in(sim, 2) => tamper::<SandboxSnapshot>(sim, name),
        _ => {
            let newest = sim.world().our_snapshots().last().map(|it| it.record.id.clone());
            let _ = sim.world().delete_snapshot(&newest.unwrap_or_default());
        }
    }
}

fn meddle_with_work(sim: &Sim, name: Name) {
    let (key, deed) = ((name, pick(sim, &[Purpose::Output, Purpose::Desktop])), pick(sim, &[0, 1, 2]));
    let mut world = sim.world();
    world.tell(format_args!("user: deed {deed} on the work or the Secret of {key:?}"));
    match deed {
        0 => drop(world.cluster.sandbox_secrets.remove(&key)),
        1 => drop(world.cluster.sandbox_secrets.insert(key, SandboxSecret::Foreign)),
        _ => {
            // Until the operator has recorded the work, nothing tells a wiped folder from a new one.
            let begun = |cluster: &Cluster| {
                let status = &cluster.sandboxes.objects.get(name)?.status;
                status.step.as_ref().and(status.sandbox_id.clone())
            };
            let id = begun(&world.cluster)
                .filter(|id| world.replicas.iter().all(|replica| begun(&replica.cache.borrow()).as_ref() == Some(id)));
            world.enter(&id.unwrap_or_default()).into_iter().for_each(|inside| inside.wipe());
        }
    }
    drop(world);
    cluster::change::<Sandbox>(sim, name, |_| {});
}

/// The cluster is lost, with its replicas, and made again from a backup of any age.
fn restore(sim: &Sim, backup: &Cluster) {
    fn bring_back<K: Simulated>(sim: &Sim, backup: &Cluster, with_status: bool, with_finalizers: bool) {
        K::table(&mut sim.world().cluster).objects.clear();
        for (name, object) in K::table(&mut backup.clone()).objects.iter().filter(|(_, it)| !it.is_deleting()) {
            let mut object = Object::clone(object);
            object.status = if with_status { object.status } else { K::Status::default() };
            object.set_metadata(&FinalizerAndIntent { finalizer: with_finalizers && object.has_finalizer(), ..object.finalizer_and_intent() });
            create(sim, name, object);
        }
    }
    let replicas = sim.world().replicas.clone();
    replicas.iter().for_each(|replica| replica::crash(sim, replica));
    let (with_status, with_finalizers) = (one_in(sim, 4), !one_in(sim, 4));
    bring_back::<Sandbox>(sim, backup, with_status, with_finalizers);
    bring_back::<Volume>(sim, backup, with_status, with_finalizers);
    bring_back::<ExposedPort>(sim, backup, with_status, with_finalizers);
    bring_back::<SandboxSnapshot>(sim, backup, with_status, with_finalizers);
    super::promises::after_restore(&mut sim.world());
}

/// An exported manifest is applied under another name, with everything that was in it.
fn copy<K: Simulated>(sim: &Sim, from: Name, to: Name) {
    if let Some(mut object) = cluster::get::<K>(sim, from).map(Rc::unwrap_or_clone) {
        if one_in(sim, 2) {
            object.status = K::Status::default();
        }
        create(sim, to, object);
    }
}

/// The ways in which a person takes the fast path of cleanup away.
fn tamper<K: Simulated>(sim: &Sim, name: Name) {
    sim.world().audit.was_tampered_with = true;
    let way = sim.world().rng.u8(..3);
    cluster::change::<K>(sim, name, |object| match way {
        // As `kubectl replace` does.
        0 => {
            sim.world().audit.heirs.remove(object.uid());
            object.set_metadata(&FinalizerAndIntent::default());
        }
        1 => {
            object.set_metadata(&FinalizerAndIntent { finalizer: false, ..object.finalizer_and_intent() });
            object.delete();
        }
        _ => {
            object.annotate(ABANDON_ANNOTATION, "true");
            object.delete();
        }
    });
}

fn meddle_at_lizard(sim: &Sim) {
    let mut world = sim.world();
    let now = world.now;
    let Some(id) = world.our_machines().filter(|it| it.is_alive(now)).map(|it| it.record.id.to_string()).last() else {
        return;
    };
    match world.rng.u8(..4) {
        0 => drop(world.delete_sandbox(&id)),
        1 => {
            world.tell(format_args!("{id} crashes"));
            let machine = world.lizard.machines.get_mut(&id).unwrap();
            (machine.record.state, machine.crashed_at) = (State::Ended("crashed".into()), now);
        }
        2 => {
            let tags = world.lizard.machines[&id].record.tags.clone().unwrap();
            let fork =
                world.create_sandbox(&NewSandbox { tags, timeout: Duration::from_secs(86_400), ..Default::default() });
            world.lizard.machines.get_mut(fork.unwrap().id.as_str()).unwrap().record.forked = true;
        }
        _ => {
            world.audit.was_tampered_with = true;
            world.lizard.volumes.retain(|_, volume| volume.name == "by-hand");
        }
    }
}

pub fn delete_everything(sim: &Sim) {
    VOLUMES.iter().for_each(|name| cluster::change::<Volume>(sim, name, Object::delete));
    PORTS.iter().for_each(|name| cluster::change::<ExposedPort>(sim, name, Object::delete));
    SANDBOXES.iter().for_each(|name| cluster::change::<Sandbox>(sim, name, Object::delete));
    // A copy is left to the garbage collector.
    let is_by_hand =
        |name: &Name| cluster::get::<SandboxSnapshot>(sim, name).is_some_and(|it| it.meta.owner_references.is_none());
    SNAPSHOTS
        .into_iter()
        .filter(is_by_hand)
        .for_each(|name| cluster::change::<SandboxSnapshot>(sim, name, Object::delete));
}
