//! What a Sandbox waits for, and what its changes mean to others.

use std::{cell::RefCell, sync::Arc};

use jiff::Timestamp;
use lizard_crds::{ExposedPort, Sandbox, SandboxSnapshot, Volume, names::condition};
use lizard_runtime::{Cache, Clock, Controller, Key, Lane};

use super::{
    Action, Dependent, Handovers, Neighbours, Notes, Observed, Plan, SandboxMetrics, desired::has_steps, env::Source,
    fork::forks_term, handovers::Change, secret::Purpose,
};
use crate::{
    admission::{AccountAdmission, Tenancy},
    kinds::common::{Occasion, PlanExt},
    object::Object,
    ownership::{
        Bindings,
        sandbox::{Intent, Record},
    },
    quota::{Quotas, Urgency},
    remote::ENVIRONMENTS_TOPIC,
    settings::Settings,
    topic::{Topic, Topics},
};

pub struct SandboxController {
    /// [`plan`](super::plan()), but for the simulation's broken planners.
    pub planner: fn(&Observed) -> Plan,
    pub settings: Settings,
    pub clock: Arc<dyn Clock>,
    pub sandboxes: Cache<Object<Sandbox>>,
    pub volumes: Cache<Object<Volume>>,
    /// These two are indexed by the Sandbox that they name.
    pub snapshots: Cache<Object<SandboxSnapshot>>,
    pub ports: Cache<Object<ExposedPort>>,
    pub handovers: RefCell<Handovers>,
    pub quotas: Arc<Quotas>,
    pub topics: Arc<Topics>,
    pub metrics: Arc<SandboxMetrics>,
    pub bindings: Arc<Bindings>,
}

impl SandboxController {
    fn dependents(&self, object: &Object<Sandbox>) -> Vec<Dependent> {
        let ports = self.ports.indexed_by(object.namespace(), object.name());
        let snapshots = self.snapshots.indexed_by(object.namespace(), object.name());
        let ports = ports.iter().filter_map(|port| Dependent::of_port(port));
        let forks = self.sandboxes.indexed_by(object.namespace(), &forks_term(object.name()));
        let forks = forks.iter().filter_map(|fork| Dependent::of_fork(fork));
        ports.chain(snapshots.iter().filter_map(|snapshot| Dependent::of_snapshot(snapshot))).chain(forks).collect()
    }

    fn has_unmoved_port(&self, object: &Object<Sandbox>) -> bool {
        self.ports.indexed_by(object.namespace(), object.name()).iter().any(|port| {
            let will_move = port.has_finalizer() && !port.is_deleting() && port.cause(condition::STALLED).is_none();
            will_move && port.status.sandbox_id != object.status.sandbox_id
        })
    }
}

impl Controller for SandboxController {
    type Object = Object<Sandbox>;
    type Action = Action;
    type Notes = Notes;
    type Admission = AccountAdmission;

    fn topics(&self, object: &Object<Sandbox>) -> Vec<Topic> {
        let record = Record::read(object, &self.settings);
        let nonces = record.intent().into_iter().flat_map(Intent::nonces);
        let remotes = object.status.sandbox_id.as_deref().into_iter().chain(nonces);
        let mut topics: Vec<_> = remotes.map(|key| Topic::Remote(key.to_owned())).collect();
        let key = |name: &str| Key::new(object.namespace(), name);
        topics.extend(object.owning_pod().map(|pod| Topic::Pod(key(&pod.name))));
        if object.activity().can_sleep() {
            topics.push(Topic::DependentsOfSandbox(key(object.name())));
        }
        let is_starting = match &record {
            Record::Unbound | Record::Creating(_) => true,
            Record::Bound { intent, .. } => object.replacement_asked_for(intent).is_some(),
            _ => false,
        };
        if is_starting {
            topics.push(Topic::Remote(ENVIRONMENTS_TOPIC.to_owned()));
        }
        // One that has no sandbox waits in the queue, which wakes it when its turn has come.
        if object.waits_for_money() && object.status.sandbox_id.is_some() {
            topics.push(Topic::Usage(object.namespace().to_owned()));
        }
        if let Ok(spec) = &object.spec {
            let is_at_work = matches!(record, Record::Bound { .. }) && has_steps(spec);
            if is_starting || (is_at_work && object.status.step.is_none()) {
                topics.extend(Source::all_of(spec).iter().map(|source| source.topic(object.namespace())));
            }
            // A restore may bring the Secret back after its Sandbox.
            let is_restored = record.intent().is_some_and(|intent| !intent.is_for(object));
            if is_at_work || is_restored {
                topics.push(Topic::Secret(key(&Purpose::Output.name(object))));
            }
            let store = if is_starting { spec.output_store.as_deref() } else { None };
            let awaited =
                if is_at_work && object.status.has_work_ended() { object.status.output_store.as_deref() } else { None };
            topics.extend(store.into_iter().chain(awaited).map(|store| Topic::Secret(key(&store.secret_ref.name))));
            if spec.desktop.is_some() {
                topics.push(Topic::Secret(key(&Purpose::Desktop.name(object))));
            }
        }
        if is_starting && let Some(name) = object.snapshot_name() {
            topics.push(Topic::Snapshot(key(&name)));
            // A doubt about whether Lizard has it may end without any change to an object.
            let snapshot = self.snapshots.get(object.namespace(), &name);
            topics.extend(snapshot.and_then(|snapshot| snapshot.status.snapshot_id.clone()).map(Topic::Remote));
        }
        let copy = object.copy_name();
        if object.original_name().is_some() || self.snapshots.get(object.namespace(), &copy).is_some() {
            topics.push(Topic::Snapshot(key(&copy)));
        }
        if is_starting && let Some(name) = object.original_name() {
            topics.push(Topic::Sandbox(key(name)));
        }
        if is_starting && let Some(name) = object.volume_name() {
            topics.push(Topic::Volume(key(name)));
            // Its holder may let go without any change to an object.
            let volume = self.volumes.get(object.namespace(), name);
            topics.extend(volume.and_then(|volume| volume.status.volume_id.clone()).map(Topic::Remote));
        }
        topics
    }

    fn plan(&self, tenancy: &Tenancy, object: &Object<Sandbox>, notes: &Notes, began: Timestamp) -> Plan {
        let volume_reserved_by = self.handovers.borrow().volume_reserved_by(object);
        let volume = object.volume_name().and_then(|name| self.volumes.get(object.namespace(), name));
        let snapshot = object.snapshot_name().and_then(|name| self.snapshots.get(object.namespace(), &name));
        let copy = self.snapshots.get(object.namespace(), &object.copy_name());
        let original = object.original_name().and_then(|name| self.sandboxes.get(object.namespace(), name));
        let dependents = self.dependents(object);
        let neighbours = Neighbours {
            volume: volume.as_deref(),
            volume_reserved_by: volume_reserved_by.as_deref(),
            snapshot: snapshot.as_deref(),
            copy: copy.as_deref(),
            original: original.as_deref(),
            dependents: &dependents,
            has_unmoved_port: self.has_unmoved_port(object),
        };
        let occasion = Occasion::new(&*self.clock, began);
        let observed = tenancy.with_inventory(|inventory| {
            Observed::gather(object, &tenancy.settings, inventory, neighbours, notes, occasion)
        });
        (self.planner)(&observed).with_fields(|fields| fields.account = tenancy.account_in_status())
    }

    /// The bill has stopped, and recording that can wait behind the deletes of others.
    fn can_yield_after(action: &Action) -> bool {
        matches!(action, Action::Delete(_))
    }

    fn waits_for_guest(action: &Action) -> bool {
        matches!(action, Action::Inspect { .. } | Action::Install { .. } | Action::CheckProcesses(_))
    }

    fn is_to_stop(object: &Object<Sandbox>) -> bool {
        object.spec.as_ref().is_ok_and(|spec| spec.paused == Some(true))
    }

    fn lane(&self, object: &Object<Sandbox>) -> Lane {
        let status = &object.status;
        let is_due = object.is_edited()
            || Self::is_to_stop(object)
            || status.expiration_time.is_some_and(|expiry| expiry <= self.clock.now());
        let is_at_work = status.sandbox_id.is_some()
            && status.pause_time.or(status.completion_time).is_none()
            && (object.spec.as_ref().is_ok_and(has_steps) || object.activity().can_sleep());
        if is_at_work && !is_due { Lane::Guests } else { Lane::starts_if(status.sandbox_id.is_none()) }
    }

    fn changed(&self, old: Option<&Object<Sandbox>>, new: Option<&Object<Sandbox>>) {
        let [was_bound, is_bound] = [old, new].map(|object| object?.bound_id(&self.settings));
        self.bindings.change(was_bound, is_bound);
        let handover = self.handovers.borrow_mut().change(old, new);
        if let Some((change, object)) = handover.zip(new.or(old)) {
            self.quotas.keep_room(object, change == Change::Began);
            if let Change::Ended(Some(volume)) = change {
                self.topics.announce(&Topic::Volume(volume));
            }
        }
        self.metrics.sandbox_changed(old, new);
        if let (None, Some(object)) = (old, new) {
            self.quotas.expect(object);
        }
        if let Some(object) = new.or(old) {
            // A resume hides when the pause began, and nothing else may know of a sandbox that an object no longer names.
            let is_urgent = old.is_some_and(|old| new.is_none_or(|new| has_paused_or_let_go(old, new)));
            self.quotas.sandbox_changed(object, if is_urgent { Urgency::AtOnce } else { Urgency::InTime });
        }
        if let Some((object, batch)) = new.or(old).and_then(|object| Some((object, object.batch_name()?)))
            && old.map(Object::progress_as_item) != new.map(Object::progress_as_item)
        {
            self.topics.announce(&Topic::ItemsOfBatch(Key::new(object.namespace(), batch)));
        }
        let is_dependent_news = old.and_then(Dependent::of_fork) != new.and_then(Dependent::of_fork);
        for object in old.into_iter().chain(new) {
            let key = |name: &str| Key::new(object.namespace(), name);
            self.topics.announce(&Topic::Sandbox(key(object.name())));
            if is_dependent_news && let Some(source) = object.fork_of() {
                self.topics.announce(&Topic::DependentsOfSandbox(key(source)));
            }
            if let Some(volume) = object.volume_in_use(&self.settings) {
                self.topics.announce(&Topic::UsersOfVolume(key(&volume)));
            }
        }
    }
}

fn has_paused_or_let_go(old: &Object<Sandbox>, new: &Object<Sandbox>) -> bool {
    let (before, now) = (&old.status, &new.status);
    before.pause_time != now.pause_time || (before.sandbox_id.is_some() && before.sandbox_id != now.sandbox_id)
}

#[cfg(test)]
mod tests {
    use lizard_runtime::{CacheWriter, SystemClock};
    use serde_json::json;

    use super::*;
    use crate::{kinds::sandbox::plan, testing};

    #[test]
    fn a_start_is_woken_by_news_from_lizard_of_its_volume_and_its_snapshot() {
        let mut volume = testing::object::<Volume>("data", json!({}));
        volume.status.volume_id = Some("vol".into());
        let mut snapshot = testing::object::<SandboxSnapshot>("base", json!({"sandboxRef": {"name": "other"}}));
        snapshot.status.snapshot_id = Some("snap".into());
        let (volumes, snapshots) = (CacheWriter::default(), CacheWriter::default());
        volumes.apply(Arc::new(volume));
        snapshots.apply(Arc::new(snapshot));

        let settings = testing::settings().general;
        let controller = SandboxController {
            planner: plan,
            clock: Arc::new(SystemClock),
            sandboxes: CacheWriter::default().reader(),
            volumes: volumes.reader(),
            snapshots: snapshots.reader(),
            ports: CacheWriter::default().reader(),
            handovers: RefCell::default(),
            quotas: Arc::new(Quotas::new(false, &[], settings.defaults.clone())),
            topics: Arc::default(),
            metrics: Arc::new(SandboxMetrics::new(&prometheus::Registry::new(), Default::default())),
            bindings: Arc::default(),
            settings,
        };
        let spec = json!({"volumeRef": {"name": "data"}, "source": {"snapshotRef": {"name": "base"}}});
        let topics = controller.topics(&testing::object("app", spec));
        for id in ["vol", "snap"] {
            assert!(topics.contains(&Topic::Remote(id.into())), "{id} is not among {topics:?}");
        }
    }
}
