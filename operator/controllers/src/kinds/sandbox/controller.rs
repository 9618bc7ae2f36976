//! The Sandbox controller.

mod account;
mod act;
mod bindings;
mod clock;
pub mod desired;
mod env;
pub mod guest;
mod handovers;
mod observe;
mod plan;
mod pod;
mod policy;
pub mod record;
pub mod secret;
pub mod source;

use std::collections::BTreeMap;

use jiff::Timestamp;
use lizard_crds::{Sandbox, SandboxSpec, SandboxStatus};

use self::secret::{Purpose, SecretState};
pub use self::{
    bindings::Bindings,
    clock::Clock,
    env::Sources,
    handovers::Handovers,
    observe::{Neighbours, Observed, Occasion},
    plan::{Action, FURTHEST_DEADLINE, Plan, dollars, plan},
    record::Record,
};
use crate::runner::AsFailure;
use crate::{
    account::{Account, Call, ENVIRONMENTS_TOPIC, Ticket},
    context::Context,
    runner::{Cause, Controlled, Failure, Key, Kind, Lane, Object, State, Topic},
    tenancy::{Membership, Tenancy},
};

/// What keeps a Sandbox from starting: something that it waits for, or stalls on.
type Obstacle = (State, Cause);

/// What actions have found out in this pass.
#[derive(Default)]
pub struct Notes {
    pub sources: Option<Sources>,
    pub pod: Option<pod::PodState>,
    /// With the id of the sandbox that gave it.
    pub report: Option<(String, guest::Report)>,
    pub secrets: BTreeMap<Purpose, SecretState>,
    /// Whether removing the owner succeeded, if that was tried.
    pub disowned: Option<bool>,
    /// These three bridge the time until the cache shows it.
    pub has_made_copy: bool,
    pub deleted_copy: Option<String>,
    pub has_deleted_object: bool,
}

impl Kind for Sandbox {
    type Spec = SandboxSpec;
    type Status = SandboxStatus;
    type Action = Action;
}

impl Controlled for Sandbox {
    type Notes = Notes;

    fn topics(context: &Context, object: &Object<Self>) -> Vec<Topic> {
        let record = Record::read(object, &context.settings);
        let nonces = record.intent().into_iter().flat_map(record::Intent::nonces);
        let remotes = object.status.sandbox_id.as_deref().into_iter().chain(nonces);
        let mut topics: Vec<_> = remotes.map(|key| Topic::Remote(key.to_owned())).collect();
        let key = |name: &str| Key::new(object.namespace(), name);
        topics.extend(object.owning_pod().map(|pod| Topic::Pod(key(&pod.name))));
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
            topics.push(Topic::Standing(object.namespace().to_owned()));
        }
        if let Ok(spec) = &object.spec {
            let has_steps = matches!(record, Record::Bound { .. }) && desired::has_steps(spec);
            if is_starting || (has_steps && object.status.step.is_none()) {
                topics.extend(env::Source::all_of(spec).iter().map(|source| source.topic(object.namespace())));
            }
            let written = [has_steps.then_some(Purpose::Output), spec.desktop.as_ref().map(|_| Purpose::Desktop)];
            topics.extend(written.into_iter().flatten().map(|purpose| Topic::Secret(key(&purpose.name(object)))));
        }
        let copy = Some(object.copy_name()).filter(|name| {
            object.original_name().is_some() || context.snapshots.get(object.namespace(), name).is_some()
        });
        let snapshots = object.snapshot_name().filter(|_| is_starting).into_iter().chain(copy);
        topics.extend(snapshots.map(|name| Topic::Snapshot(key(&name))));
        topics.extend(object.original_name().filter(|_| is_starting).map(|name| Topic::Sandbox(key(name))));
        if let Some(name) = object.volume_name().filter(|_| is_starting) {
            topics.push(Topic::Volume(key(name)));
            // Its holder may let go without any change to an object.
            let volume = context.volumes.get(object.namespace(), name);
            topics.extend(volume.and_then(|volume| volume.status.volume_id.clone()).map(Topic::Remote));
        }
        topics
    }

    fn membership(context: &Context, object: &Object<Self>) -> Membership {
        account::membership(context, object)
    }

    fn plan(context: &Context, tenancy: &Tenancy, object: &Object<Self>, notes: &Notes, began: Timestamp) -> Plan {
        let volume_reserved_by = context.handovers.lock().volume_reserved_by(object);
        let volume = object.volume_name().and_then(|name| context.volumes.get(object.namespace(), name));
        let snapshot = object.snapshot_name().and_then(|name| context.snapshots.get(object.namespace(), &name));
        let copy = context.snapshots.get(object.namespace(), &object.copy_name());
        let original = object.original_name().and_then(|name| context.sandboxes.get(object.namespace(), name));
        let neighbours = Neighbours {
            volume: volume.as_deref(),
            volume_reserved_by: volume_reserved_by.as_deref(),
            snapshot: snapshot.as_deref(),
            copy: copy.as_deref(),
            original: original.as_deref(),
        };
        let occasion = Occasion { now: Timestamp::now(), began, nonce: fastrand::u128(..) };
        let holdings = tenancy.account.holdings();
        let observed = Observed::gather(object, &tenancy.settings, &holdings, neighbours, notes, occasion);
        drop(holdings);
        plan(&observed).with_fields(|fields| fields.account = tenancy.shown())
    }

    async fn act(
        context: &Context,
        object: &Object<Self>,
        notes: &mut Notes,
        action: &Action,
        ticket: Ticket<'_>,
    ) -> Result<(), Failure> {
        if let Action::Create(new) = action
            && let Some(nonce) = new.tags.get(lizard_crds::names::tag::START)
            && let Err(error) = context.history.record(nonce).await
        {
            return Err(Failure {
                may_have_happened: false,
                ..error.failure("record the start in the operator's Lease")
            });
        }
        act::act(context, object, notes, action, ticket).await
    }

    fn lane(object: &Object<Self>) -> Lane {
        let status = &object.status;
        let is_due = object.is_edited() || status.expiration_time.is_some_and(|expiry| expiry <= Timestamp::now());
        let is_at_work = status.sandbox_id.is_some()
            && status.pause_time.or(status.completion_time).is_none()
            && object.spec.as_ref().is_ok_and(desired::has_steps);
        if is_at_work && !is_due { Lane::Guests } else { Lane::starts_if(status.sandbox_id.is_none()) }
    }

    fn changed(context: &Context, old: Option<&Object<Self>>, new: Option<&Object<Self>>) {
        let [was_bound, is_bound] = [old, new].map(|object| object?.bound_id(&context.settings));
        context.bindings.lock().change(was_bound, is_bound);
        let handover = context.handovers.lock().change(old, new);
        if let Some((change, object)) = handover.zip(new.or(old)) {
            context.policies.keep_room(context, object, change == handovers::Change::Began);
            if let handovers::Change::Ended(Some(volume)) = change {
                context.topics.announce(&Topic::Volume(volume));
            }
        }
        context.metrics.fleet.sandbox_changed(old, new);
        new.filter(|_| old.is_none()).inspect(|object| context.policies.expect(context, object));
        new.or(old).inspect(|object| context.policies.stir(object.namespace()));
        for object in old.into_iter().chain(new) {
            let key = |name: &str| Key::new(object.namespace(), name);
            context.topics.announce(&Topic::Sandbox(key(object.name())));
            if let Some(volume) = object.volume_in_use(&context.settings) {
                context.topics.announce(&Topic::UsersOfVolume(key(&volume)));
            }
        }
    }
}

impl Object<Sandbox> {
    /// The Volume that its spec names.
    pub fn volume_name(&self) -> Option<&str> {
        self.spec.as_ref().ok()?.volume_ref.as_ref().map(|volume| volume.name.as_str())
    }
}

/// Lists the project's sandboxes, and reads the tags of those that no object here has bound.
pub async fn search(context: &Context, account: &Account, call: Call) -> Result<(), Failure> {
    account.search_sandboxes(call, |id| context.bindings.lock().has(id)).await
}
