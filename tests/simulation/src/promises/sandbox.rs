//! The promises, for a Sandbox.

use jiff::Timestamp;
use lizard_client::{NewSandbox, State};
use lizard_controllers::{
    kinds::sandbox::FURTHEST_DEADLINE,
    object::Object,
    ownership::sandbox::{Intent, spec_hash},
    remote::{Inventory, Tags},
};
use lizard_crds::{Reason, RestartPolicy, Sandbox, names::tag};
use lizard_daemon::time::{Moment, seconds};
use lizard_guest::WorkStep;

use super::{
    common::{check_project, note_deletion, on_write},
    lifetime::{SAVING_TIME, ending, intent, is_due, limit, nonce, pauses_at_expiry, spec, spent},
};
use crate::{
    scenario::Policy,
    state::{
        audit::{Audit, SandboxHistory},
        lizard::Machine,
    },
    world::World,
};

impl Audit {
    fn history(&mut self, object: &Object<Sandbox>) -> &mut SandboxHistory {
        let history = self.histories.entry(object.uid().to_owned()).or_default();
        history.may_restart |= spec(object).restart_policy == Some(RestartPolicy::Always);
        history
    }

    /// A copy or a restore may come with an edit or a restart that its status has not answered yet.
    pub fn take_in(&mut self, object: &Object<Sandbox>) {
        let status = &object.status;
        let is_outdated = status.spec_hash.as_ref().is_some_and(|hash| {
            *hash != spec_hash(spec(object)) || object.asks_for_restart(status.observed_restart.as_ref())
        });
        self.history(object).may_start_again |= is_outdated;
        let (Some(intent), spec) = (intent(object).filter(|intent| intent.attempts > 0), spec(object)) else { return };
        let start = &intent.detail;
        let is_edited = spec_hash(spec) != start.spec_hash;
        let is_asked = object.asks_for_restart(start.restart.as_ref()) || start.cancelled || is_edited;
        self.history(object).may_start_again |= is_asked;
        self.history(object).had_finished = start.outcome.is_some();
        // A start whose limits Lizard ignored never had anything to take back.
        if !is_asked && (start.outcome.is_some() || spec.network.is_none()) {
            self.heirs.insert(object.uid().to_owned());
        }
    }
}

/// The intent of the start that is open, be that the object's own or a successor.
pub(super) fn latest_intent(object: &Object<Sandbox>) -> Option<Intent> {
    intent(object).map(|intent| intent.successor().unwrap_or(intent))
}

pub fn before_create(
    world: &mut World,
    object: &Object<Sandbox>,
    new: &NewSandbox,
    project: &str,
    pass_began: Timestamp,
) {
    world.audit.started.insert(new.tags[tag::START].clone());
    let account = spec(object).account_ref.as_ref().map(|reference| reference.name.as_str());
    check_project(world, object.name(), account, project);
    for disk in [new.volume_id.as_deref(), new.snapshot_id.as_deref()].into_iter().flatten() {
        let is_at_hand = world.lizard.is_in(project, disk);
        world
            .audit
            .require(is_at_hand, || format!("8: {} starts with {disk}, which is another account's", object.name()));
    }

    let (name, tags) = (object.name(), Tags::read(&new.tags));
    let sent = tags.as_ref().filter(|tags| object.is_named_by(tags, &world.settings)).map(|tags| tags.nonce.clone());
    let horizon = world.settings.deadline_horizon;
    let for_outputs = if spec(object).outputs.is_empty() { seconds(0) } else { SAVING_TIME };
    let slack = if pauses_at_expiry(object) { horizon } else { for_outputs };
    let longest =
        limit(spec(object).lifetime.unwrap()).map_or(horizon, |lifetime| (lifetime + slack).min(FURTHEST_DEADLINE));
    let is_findable = |machine: &&Machine| {
        machine.tag(tag::START) == sent.as_deref() && machine.shows_at < pass_began && machine.exists(world.now)
    };
    let overlooked = world.our_machines().find(is_findable).map(|machine| machine.record.id.clone());
    let last = world.audit.history(object).bound.as_ref().and_then(|status| status.sandbox_id.clone());
    let is_successor = intent(object).is_some_and(|intent| intent.detail.successor.is_some());
    let is_last_there = !is_successor && last.is_some_and(|id| world.lizard.machines[&id].exists(world.now));

    let audit = &mut world.audit;
    audit.require(sent.is_some(), || format!("1: a create for {name} lacks its tags"));
    audit.require(
        object.has_finalizer() && latest_intent(object).map(|intent| intent.detail.nonce.into()) == sent,
        || format!("1: a create for {name} is not on record"),
    );
    audit.require(new.timeout <= longest.unsigned_abs(), || format!("1: a create for {name} has too late a deadline"));
    audit.require(overlooked.is_none() || audit.has_frozen, || {
        format!("2: another create for {name}, though {overlooked:?} was there to find")
    });
    audit.require(!is_last_there || audit.has_frozen, || format!("2: a create for {name}, whose last sandbox exists"));
    let SandboxHistory { may_restart, had_finished, .. } = *audit.history(object);
    audit.require(!audit.heirs.contains(object.uid()) || may_restart && !had_finished, || {
        format!("4: {name} was restored, and started again")
    });
    audit.require(new.snapshot_id.is_some() == spec(object).source.is_some(), || {
        format!("3: {name} starts from another disk than its spec names")
    });
    audit.require(spec(object).paused != Some(true), || format!("1: a create for {name}, which is to be paused"));
}

/// A create or a resume has taken effect.
pub fn after_start(world: &mut World) {
    let is_certain = world.audit.is_every_start_on_record();
    let count = world.running();
    let is_within = count <= world.scenario.most_running() || !world.scenario.policy.has_limit();
    world.audit.require(is_within || !is_certain, || format!("6: {count} sandboxes run, which is over the limit"));
}

/// `inventory` is what the replica knows, since it cannot answer for a pause that it has not heard of.
pub fn before_delete(world: &mut World, id: &str, inventory: &Inventory) {
    note_deletion(world, id);
    super::outputs::before_delete(world, id);
    super::rolling::before_delete(world, id);
    let (machine, now) = (&world.lizard.machines[id], world.now);
    let is_known_paused =
        inventory.sandboxes.sighting(id, now).last.is_some_and(|last| last.sandbox.state == State::Paused);
    let is_wanted = world.owner_of(machine).is_some_and(|owner| {
        let (status, audit) = (&owner.status, &world.audit);
        // A longer lifetime that a budget does not cover leaves the one in the status in force.
        let is_cut_short = matches!(world.scenario.policy, Policy::TightBudget { .. })
            && status.expiration_time.is_some_and(|expiry| expiry <= now)
            && !pauses_at_expiry(owner);
        let has_expired = (is_due(owner, now) || is_cut_short) && (status.pause_time.is_some() || !is_known_paused);
        let is_done = status.exit_code.is_some() && audit.saved_outputs.contains(id)
            || status.has_work_ended() && audit.saved_results.contains(id);
        // Lizard has made a sandbox for the next start, so that one is certain.
        let next = intent(owner).and_then(|intent| intent.successor()).map(|next| next.detail.nonce);
        let has_successor = next.is_some() && world.our_machines().any(|made| made.tag(tag::START) == next.as_deref());
        // Once the intent is cancelled, an edit or a restore cannot take back that the sandbox was due.
        let was_due = intent(owner).is_some_and(|intent| intent.detail.cancelled) && audit.due.contains(id);
        let is_replaced = (has_successor || was_due)
            && audit.histories.get(owner.uid()).is_some_and(|history| history.may_start_again);
        // A replica may freeze between its last read and its request, while the lifetime is extended.
        machine.is_alive(now) && !(owner.is_deleting() || has_expired || is_done || is_replaced || audit.has_frozen)
    });
    let (is_ours, is_paused) = (machine.is_ours(), machine.paused_at.is_some());
    world.audit.require(is_ours, || format!("3: deleted {id}, which is not ours"));
    let what = if is_paused { "the paused disk of " } else { "" };
    world.audit.require(!is_wanted, || format!("3: deleted {what}{id}, which its object still wants"));
}

pub fn on_step(world: &mut World, id: &str, step: WorkStep, is_rerun: bool) {
    let machine = world.lizard.machines.get_mut(id).unwrap();
    let is_first = machine.inside.started.insert(step.to_string());
    let machine = &world.lizard.machines[id];
    let (nonce, owner) = (machine.tag(tag::START).unwrap().to_owned(), world.owner_of(machine).cloned());
    let audit = &mut world.audit;
    // Either can bring an inspection that does not know that the work was there before, or a binding of the twin.
    let is_certain = !audit.has_had_rivals && !audit.was_restored;
    audit.require(is_first || is_rerun || !is_certain, || format!("2: step {step} started twice in a boot of {id}"));
    let workplace = audit.workplaces.entry(nonce).or_insert_with(|| id.to_owned()).clone();
    audit.require(workplace == id || audit.was_restored, || format!("2: one start has run in {workplace} and {id}"));
    let may_restart = owner.is_none_or(|owner| audit.history(&owner).may_restart);
    audit.require(!is_rerun || may_restart || audit.was_restored, || format!("4: the job in {id} ran again"));
}

pub fn on_result_seen(world: &mut World, uid: &str, id: &str, code: u8) {
    // The operator has stopped a job that ran out of time. A rival may still see that exit, which is not the job's own.
    if code == 143 {
        return;
    }
    let history = world.audit.histories.entry(uid.to_owned()).or_default();
    if history.bound.as_ref().is_some_and(|status| status.sandbox_id.as_deref() == Some(id)) {
        history.result.get_or_insert(code);
    }
}

pub fn on_sandbox_write(world: &mut World, old: &Object<Sandbox>, new: &Object<Sandbox>) {
    on_write(world, new);
    let (name, now) = (new.name(), world.now);
    let SandboxHistory { may_start_again, result, .. } = *world.audit.history(new);
    if is_due(new, now) || new.status.has_work_ended() {
        world.audit.due.extend(new.status.sandbox_id.clone());
    }
    world.audit.require(ending(old).is_none() || ending(old) == ending(new) || may_start_again, || {
        format!("4: {name} did not stay finished")
    });
    let keeps_result = ending(new).is_none() || result.is_none_or(|code| new.status.exit_code == Some(code.into()));
    world.audit.require(keeps_result || may_start_again, || format!("3: {name} has lost the exit code {result:?}"));

    if let Some(machine) = new.status.sandbox_id.as_ref().map(|id| &world.lizard.machines[id]) {
        let (id, is_its_own) = (&machine.record.id, machine.is_ours() && machine.tag(tag::NAME) == Some(name));
        let is_confined = spec(new).network.is_none() || machine.record.internet_access == Some(false);
        let is_given_up = old.status.sandbox_id.is_some()
            && ending(old).is_none()
            && ending(new) == Some(Reason::Lost)
            && machine.is_alive(now);
        // The promises assume that a create shows within the window, which a freeze before it is sent can undo.
        let is_late =
            new.status.start_time.is_some_and(|start| machine.shows_at > start.plus(world.settings.create_window));
        let is_new = old.status.sandbox_id.is_none() && ending(new).is_none();
        world.audit.require(!is_new || is_its_own, || format!("3: {name} bound {id}, which is not its own"));
        world.audit.require(!is_new || is_confined, || format!("3: {name} bound {id} without its network limits"));
        world.audit.require(!is_given_up || is_late, || format!("2: {name} gave up on {id}, which is alive"));
        if is_its_own {
            check_succession(world, old, new);
        }
    }

    if old.has_finalizer() && !new.has_finalizer() {
        world.audit.closed_starts.extend(nonce(old));
        check_closed_starts(world);
    }
}

/// Compares a status that has a sandbox with the last that had one.
fn check_succession(world: &mut World, old: &Object<Sandbox>, new: &Object<Sandbox>) {
    let (name, status, now) = (new.name(), &new.status, world.now);
    let history = world.audit.history(new);
    let SandboxHistory { may_start_again, may_restart, result, .. } = *history;
    let last = history.bound.replace(status.clone());
    if let Some(last) = last.as_ref().filter(|last| last.sandbox_id == status.sandbox_id) {
        // A write takes a while, and a freeze may come between a plan and its write.
        let is_fair = spent(status, now) <= spent(last, now) + seconds(2) || status.completion_time.is_some();
        let audit = &mut world.audit;
        return audit.require(is_fair || audit.has_frozen, || format!("3: the clock of {name} has jumped ahead"));
    }
    // A restored object may take its sandbox back before it answers what was asked of it.
    if old.status.sandbox_id.is_none() && intent(old).is_some_and(|intent| intent.is_for(old)) {
        (history.may_start_again, history.result) = (false, None);
    }
    let (Some(last), false) = (last, may_start_again) else { return };
    let lost = &world.lizard.machines[last.sandbox_id.as_ref().unwrap()];
    let (is_lost, owed) = (!lost.is_alive(now), spent(&last, lost.dies_at().min(now)));
    let has_old_clock = status.running_time.map_or(seconds(0), |time| time.signed()) + seconds(2) >= owed;
    let audit = &mut world.audit;
    audit.require(is_lost && may_restart, || format!("2: {name} bound {:?}, and then another", last.sandbox_id));
    audit.require(result.is_none(), || format!("4: {name} had exited, and started again"));
    audit.require(has_old_clock || audit.was_tampered_with, || format!("1: a loss has given {name} a new clock"));
}

/// Nothing of a start exists once its finalizer has gone.
fn check_closed_starts(world: &mut World) {
    let is_closed =
        |machine: &&Machine| machine.tag(tag::START).is_some_and(|nonce| world.audit.closed_starts.contains(nonce));
    let left = world
        .our_machines()
        .filter(is_closed)
        .find(|machine| machine.exists(world.now))
        .map(|machine| machine.record.id.clone());
    world
        .audit
        .require(left.is_none() || !world.audit.finalizers_suffice(), || format!("1: {left:?} outlived the finalizer"));
}
