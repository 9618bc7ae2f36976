//! The promises, for a Sandbox.

use jiff::{SignedDuration, Timestamp};
use lizard_client::{NewSandbox, State};
use lizard_controllers::{remote::{Inventory, Tags}, object::Object, kinds::sandbox::{FURTHEST_DEADLINE, desired::has_steps, secret::Purpose}, ownership::sandbox::{spec_hash, Intent}};
use lizard_crds::{Lifetime, OnExpiry, Reason, RestartPolicy, Sandbox, SandboxSpec, SandboxStatus, names::{condition, tag}};
use lizard_daemon::time::{Moment, seconds};
use lizard_guest::WorkStep;

use crate::simulation::{admission::MOST_RUNNING, cluster::SandboxSecret, lizard::Machine, world::World};
use super::{Audit, on_write};

/// What has happened to one object.
#[derive(Default)]
pub(super) struct History {
    /// Its status, the last time that it had a sandbox of its own.
    bound: Option<SandboxStatus>,
    /// The exit code that the operator has seen in that sandbox.
    result: Option<u8>,
    /// A user has asked for another start since the last binding.
    pub may_start_afresh: bool,
    /// It has had `restartPolicy: Always`.
    may_restart: bool,
    /// It had finished before it was restored.
    had_finished: bool,
}

impl Audit {
    fn history(&mut self, object: &Object<Sandbox>) -> &mut History {
        let history = self.histories.entry(object.uid().to_owned()).or_default();
        history.may_restart |= spec(object).restart_policy == Some(RestartPolicy::Always);
        history
    }

    /// A copy or a restore may come with a wish that its status has not answered yet.
    pub fn take_in(&mut self, object: &Object<Sandbox>) {
        let status = &object.status;
        let is_outdated = status.spec_hash.as_ref().is_some_and(|hash| {
            *hash != spec_hash(spec(object)) || object.asks_for_restart(status.observed_restart.as_ref())
        });
        self.history(object).may_start_afresh |= is_outdated;
        let (Some(intent), spec) = (intent(object).filter(|it| it.attempts > 0), spec(object)) else { return };
        let start = &intent.detail;
        let is_edited = spec_hash(spec) != start.spec_hash;
        let is_asked = object.asks_for_restart(start.restart.as_ref()) || start.cancelled || is_edited;
        self.history(object).may_start_afresh |= is_asked;
        self.history(object).had_finished = start.outcome.is_some();
        // A start whose limits Lizard ignored never had anything to take back.
        if !is_asked && (start.outcome.is_some() || spec.network.is_none()) {
            self.heirs.insert(object.uid().to_owned());
        }
    }
}

fn spec(object: &Object<Sandbox>) -> &SandboxSpec {
    object.spec.as_ref().unwrap()
}

fn intent(object: &Object<Sandbox>) -> Option<Intent> {
    Intent::read(object).ok().flatten()
}

fn nonce(object: &Object<Sandbox>) -> Option<String> {
    intent(object).map(|intent| intent.detail.nonce)
}

fn ending(object: &Object<Sandbox>) -> Option<Reason> {
    object.cause(condition::FINISHED).map(|cause| cause.reason)
}

fn limit(lifetime: Lifetime) -> Option<SignedDuration> {
    if let Lifetime::Limited(duration) = lifetime { Some(duration.signed()) } else { None }
}

/// How much of its lifetime a status says is used by `now`.
fn spent(status: &SandboxStatus, now: Timestamp) -> SignedDuration {
    let since = status.resume_time.or(status.start_time).filter(|_| status.pause_time.is_none());
    status.running_time.map_or(seconds(0), |it| it.signed()) + since.map_or(seconds(0), |it| now.duration_since(it))
}

fn is_to_be_replaced(object: &Object<Sandbox>) -> bool {
    intent(object).is_some_and(|intent| object.replacement_asked_for(&intent).is_some())
}

/// What is left of the lifetime in its spec, or of that in its status if that has a reason to differ.
fn time_left(object: &Object<Sandbox>, now: Timestamp) -> Option<SignedDuration> {
    let (written, status) = (spec(object).lifetime?, &object.status);
    let granted = status.lifetime.unwrap_or(written);
    let lifetime = match object.refusal() {
        _ if status.overridden_lifetime == Some(written) => granted,
        _ if is_to_be_replaced(object) && written < granted => granted,
        Some(_) => written.min(granted),
        None if object.waits_for_money() => written.min(granted),
        None => written,
    };
    let left = limit(lifetime)? - spent(status, now);
    // Lizard may have refused to make up for a pause.
    let cutoff = status.expiration_time.filter(|_| lifetime <= granted && !pauses_at_expiry(object));
    Some(cutoff.map_or(left, |cutoff| left.min(now.duration_until(cutoff))))
}

fn is_used_up(object: &Object<Sandbox>, now: Timestamp) -> bool {
    time_left(object, now).is_some_and(|left| left <= seconds(0))
}

fn pauses_at_expiry(object: &Object<Sandbox>) -> bool {
    // A disk is also kept when the longer lifetime that was to bring it back has been refused.
    let banked = object.status.running_time.map_or(seconds(0), |it| it.signed());
    let is_spent = |lifetime: Option<Lifetime>| lifetime.and_then(limit).is_some_and(|limit| banked >= limit);
    let is_kept = object.refusal().is_some() && is_spent(object.status.lifetime) && !is_spent(spec(object).lifetime);
    // And so is any disk that is paused.
    is_kept || object.status.pause_time.is_some() || spec(object).on_expiry == Some(OnExpiry::Pause)
}

/// Whether its lifetime or `keepPausedFor` has it deleted by `now`.
fn is_due(object: &Object<Sandbox>, now: Timestamp) -> bool {
    let keep = spec(object).keep_paused_for.and_then(limit).filter(|_| asks_for_pause(object, now));
    object.status.requested_pause_time.zip(keep).is_some_and(|(paused, keep)| now >= paused.plus(keep))
        || is_used_up(object, now) && !pauses_at_expiry(object)
}

fn asks_for_pause(object: &Object<Sandbox>, now: Timestamp) -> bool {
    spec(object).paused == Some(true) || spec(object).on_expiry == Some(OnExpiry::Pause) && is_used_up(object, now)
}

/// The intent of the start that is open, be that the object's own or a successor.
fn latest_intent(object: &Object<Sandbox>) -> Option<Intent> {
    intent(object).map(|intent| intent.successor().unwrap_or(intent))
}

pub fn before_create(world: &mut World, object: &Object<Sandbox>, new: &NewSandbox, pass_began: Timestamp) {
    let (name, tags) = (object.name(), Tags::read(&new.tags));
    let sent = tags.as_ref().filter(|tags| object.is_named_by(tags, &world.settings)).map(|tags| tags.nonce.clone());
    let horizon = world.settings.deadline_horizon;
    let slack = if pauses_at_expiry(object) { horizon } else { seconds(0) };
    let longest = limit(spec(object).lifetime.unwrap()).map_or(horizon, |it| (it + slack).min(FURTHEST_DEADLINE));
    let is_findable =
        |it: &&Machine| it.tag(tag::START) == sent.as_deref() && it.shows_at < pass_began && it.exists(world.now);
    let overlooked = world.our_machines().find(is_findable).map(|it| it.record.id.clone());
    let last = world.audit.history(object).bound.as_ref().and_then(|status| status.sandbox_id.clone());
    let is_successor = intent(object).is_some_and(|intent| intent.detail.successor.is_some());
    let is_last_there = !is_successor && last.is_some_and(|id| world.lizard.machines[&id].exists(world.now));

    let audit = &mut world.audit;
    audit.require(sent.is_some(), || format!("1: a create for {name} lacks its tags"));
    audit.require(object.has_finalizer() && latest_intent(object).map(|intent| intent.detail.nonce) == sent, || {
        format!("1: a create for {name} is not on record")
    });
    audit.require(new.timeout <= longest.unsigned_abs(), || format!("1: a create for {name} has too late a deadline"));
    audit.require(overlooked.is_none() || audit.has_frozen, || {
        format!("2: another create for {name}, though {overlooked:?} was there to find")
    });
    audit.require(!is_last_there || audit.has_frozen, || format!("2: a create for {name}, whose last sandbox exists"));
    let History { may_restart, had_finished, .. } = *audit.history(object);
    audit.require(!audit.heirs.contains(object.uid()) || may_restart && !had_finished, || {
        format!("4: {name} was restored, and started again")
    });
    audit.require(new.snapshot_id.is_some() == spec(object).source.is_some(), || {
        format!("3: {name} starts from another disk than its spec names")
    });
    audit.require(spec(object).paused != Some(true), || format!("1: a create for {name}, which is to be paused"));
}

fn running(world: &World) -> usize {
    world.our_machines().filter(|it| it.is_alive(world.now) && it.record.state != State::Paused).count()
}

/// A create or a resume has taken effect.
pub fn after_start(world: &mut World) {
    let is_certain = world.audit.is_every_start_on_record();
    let count = running(world);
    let is_within = count <= MOST_RUNNING || world.settings.rules.limits().next().is_none();
    world.audit.require(is_within || !is_certain, || format!("6: {count} sandboxes run, which is over the limit"));
}

/// `inventory` are what the replica knows, since it cannot answer for a pause that it has not heard of.
pub fn before_delete(world: &mut World, id: &str, inventory: &Inventory) {
    let (machine, now) = (&world.lizard.machines[id], world.now);
    let is_known_paused = inventory.sandboxes.sighting(id, now).last.is_some_and(|it| it.sandbox.state == State::Paused);
    let is_wanted = world.owner_of(machine).is_some_and(|owner| {
        let (status, audit) = (&owner.status, &world.audit);
        let has_expired = is_due(owner, now) && (status.pause_time.is_some() || !is_known_paused);
        let is_done = status.exit_code.is_some() && audit.saved_outputs.contains(id);
        // Lizard has made a sandbox for the next start, so that one is certain.
        let next = intent(owner).and_then(|intent| intent.successor()).map(|next| next.detail.nonce);
        let has_successor = next.is_some() && world.our_machines().any(|made| made.tag(tag::START) == next.as_deref());
        // Once the intent is cancelled, an edit or a restore cannot take back that the sandbox was due.
        let was_due = intent(owner).is_some_and(|intent| intent.detail.cancelled) && audit.due.contains(id);
        let is_replaced =
            (has_successor || was_due) && audit.histories.get(owner.uid()).is_some_and(|it| it.may_start_afresh);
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

pub fn on_result_seen(world: &mut World, object: &Object<Sandbox>, id: &str, code: u8) {
    let history = world.audit.history(object);
    if history.bound.as_ref().is_some_and(|status| status.sandbox_id.as_deref() == Some(id)) {
        history.result.get_or_insert(code);
    }
}

pub fn on_sandbox_write(world: &mut World, old: &Object<Sandbox>, new: &Object<Sandbox>) {
    on_write(world, new);
    let (name, now) = (new.name(), world.now);
    let History { may_start_afresh, result, .. } = *world.audit.history(new);
    if is_due(new, now) || new.status.exit_code.is_some() {
        world.audit.due.extend(new.status.sandbox_id.clone());
    }
    world.audit.require(ending(old).is_none() || ending(old) == ending(new) || may_start_afresh, || {
        format!("4: {name} did not stay finished")
    });
    let keeps_result = ending(new).is_none() || result.is_none_or(|it| new.status.exit_code == Some(it.into()));
    world.audit.require(keeps_result || may_start_afresh, || format!("3: {name} has lost the exit code {result:?}"));

    if let Some(machine) = new.status.sandbox_id.as_ref().map(|id| &world.lizard.machines[id]) {
        let (id, is_its_own) = (&machine.record.id, machine.is_ours() && machine.tag(tag::NAME) == Some(name));
        let is_confined = spec(new).network.is_none() || machine.record.internet_access == Some(false);
        let is_given_up = old.status.sandbox_id.is_some()
            && ending(old).is_none()
            && ending(new) == Some(Reason::Lost)
            && machine.is_alive(now);
        // The promises assume that a create shows within the window, which a freeze before it is sent can undo.
        let is_late = new.status.start_time.is_some_and(|it| machine.shows_at > it.plus(world.settings.create_window));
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
    let History { may_start_afresh, may_restart, result, .. } = *history;
    let last = history.bound.replace(status.clone());
    if let Some(last) = last.as_ref().filter(|last| last.sandbox_id == status.sandbox_id) {
        // A write takes a while, and a freeze may come between a plan and its write.
        let is_fair = spent(status, now) <= spent(last, now) + seconds(2) || status.completion_time.is_some();
        let audit = &mut world.audit;
        return audit.require(is_fair || audit.has_frozen, || format!("3: the clock of {name} has jumped ahead"));
    }
    // A restored object may take its sandbox back before it answers what was asked of it.
    if old.status.sandbox_id.is_none() && intent(old).is_some_and(|intent| intent.is_for(old)) {
        (history.may_start_afresh, history.result) = (false, None);
    }
    let Some(last) = last.filter(|_| !may_start_afresh) else { return };
    let lost = &world.lizard.machines[last.sandbox_id.as_ref().unwrap()];
    let (is_lost, owed) = (!lost.is_alive(now), spent(&last, lost.dies_at().min(now)));
    let has_old_clock = status.running_time.map_or(seconds(0), |it| it.signed()) + seconds(2) >= owed;
    let audit = &mut world.audit;
    audit.require(is_lost && may_restart, || format!("2: {name} bound {:?}, and then another", last.sandbox_id));
    audit.require(result.is_none(), || format!("4: {name} had exited, and started again"));
    audit.require(has_old_clock || audit.was_tampered_with, || format!("1: a loss has given {name} a new clock"));
}

/// Nothing of a start exists once its finalizer has gone.
fn check_closed_starts(world: &mut World) {
    let is_closed = |it: &&Machine| it.tag(tag::START).is_some_and(|nonce| world.audit.closed_starts.contains(nonce));
    let left = world.our_machines().filter(is_closed).find(|it| it.exists(world.now)).map(|it| it.record.id.clone());
    world
        .audit
        .require(left.is_none() || !world.audit.finalizers_suffice(), || format!("1: {left:?} outlived the finalizer"));
}

/// A sandbox that exists once all is settled is as its object wants it, or that says why not.
pub(super) fn check_machine(world: &World, machine: &Machine) -> Result<(), String> {
    let (id, audit, now) = (&machine.record.id, &world.audit, world.now);
    let owner = world.owner_of(machine).filter(|it| !it.is_deleting()).ok_or(format!("1: {id} has leaked"))?;
    let reason = owner.cause(condition::STALLED).or(owner.cause(condition::RECONCILING)).map(|cause| cause.reason);
    if is_due(owner, now) || !machine.is_alive(now) {
        return Err(format!("1: {id} has outlived its time"));
    }
    if is_to_be_replaced(owner) {
        let is_held_up = spec(owner).paused == Some(true) || reason.is_some_and(|reason| reason != Reason::Replacing);
        return if is_held_up { Ok(()) } else { Err(format!("4: {id} has not been replaced")) };
    }
    // A conflict over the desktop's Secret pauses only a sandbox that has yet to be set up.
    let is_useless =
        reason == Some(Reason::BootRefused) || reason == Some(Reason::SecretConflict) && owner.status.step.is_none();
    let (is_paused, wants_pause) =
        (machine.paused_at.is_some(), spec(owner).paused == Some(true) || is_used_up(owner, now) || is_useless);
    let excuse = if is_paused { Reason::ResumeFailed } else { Reason::PauseFailed };
    if is_paused != owner.status.pause_time.is_some()
        || is_paused != wants_pause
            && reason != Some(excuse)
            && !(is_paused && world.settings.rules.govern() && reason.is_some())
            && owner.status.exit_code.is_none()
    {
        return Err(format!("1: {id} is {:?}, against its object, which says {reason:?}", machine.record.state));
    }
    if is_paused {
        return Ok(());
    }

    let horizon = world.settings.deadline_horizon;
    let expiry = time_left(owner, now).map(|left| now.plus(left));
    let slack = if pauses_at_expiry(owner) { horizon } else { seconds(0) };
    let earliest = expiry.map_or(now, |expiry| expiry.min(now.plus(FURTHEST_DEADLINE / 2)).minus(seconds(60)));
    if machine.record.deadline < Some(earliest) {
        return Err(format!("3: Lizard would end {id} before its time"));
    }
    // A slow request lands late, and Lizard counts from then.
    if machine.record.deadline > Some(expiry.map_or(now.plus(horizon), |it| it.plus(slack)).plus(seconds(60))) {
        return Err(format!("1: {id} would outlive its lifetime"));
    }

    if owner.cause(condition::READY).is_some() {
        if has_steps(spec(owner)) && !machine.inside.is_under_way() && owner.status.step.as_deref() != Some("done") {
            return Err(format!("4: {id} is Ready, and its work is not being done"));
        }
        let secret = world.cluster.sandbox_secrets.get(&(owner.name(), Purpose::Desktop));
        let has_urls = matches!(secret, Some(SandboxSecret::Written { sandbox_id, .. }) if sandbox_id == id);
        if spec(owner).desktop.is_some() && !has_urls {
            return Err(format!("4: {id} is Ready, and no Secret has its desktop"));
        }
    }
    // The status has room for one stall, so the first two may be hidden behind another.
    let mut secrets = world.cluster.sandbox_secrets.iter().filter(|((name, _), _)| *name == owner.name());
    let is_unwatched = secrets.any(|(_, secret)| matches!(secret, SandboxSecret::Foreign))
        || owner.status.spec_hash != Some(spec_hash(spec(owner)))
        || reason == Some(Reason::BootRefused);
    if machine.inside.has_exited() && !is_unwatched {
        return Err(format!("1: {id} bills on after its job has exited, and its object says {reason:?}"));
    }

    let ports: Vec<_> =
        world.cluster.ports.objects.values().filter(|it| it.sandbox_name() == Some(owner.name())).collect();
    let is_exposed = ports.iter().any(|it| it.cause(condition::READY).is_some());
    let is_certain = audit.finalizers_suffice() && !audit.has_had_rivals && !audit.have_port_requests_crossed;
    if is_certain && (is_exposed && machine.ports.is_empty() || ports.is_empty() && !machine.ports.is_empty()) {
        return Err(format!("1: {id} has the ports {:?}, against what the cluster says", machine.ports));
    }
    Ok(())
}

pub(super) fn check_object(world: &World, object: &Object<Sandbox>) -> Result<(), String> {
    let (name, machine) = (object.name(), object.status.sandbox_id.as_ref().map(|id| &world.lizard.machines[id]));
    let waits_for = object.cause(condition::RECONCILING).map(|cause| cause.reason);
    let source = object.snapshot_name().and_then(|name| world.cluster.snapshots.objects.get(name.as_str()));
    let may_wait = |reason| match reason {
        Reason::WaitingForSnapshot => {
            source.map_or(object.original_name().is_none(), |it| it.cause(condition::RECONCILING).is_some())
        }
        // One whose resume keeps failing holds its room between the tries.
        Reason::Queued => {
            running(world) >= MOST_RUNNING
                || world.audit.resumes > 0 && world.our_machines().any(|it| it.fails_to_resume())
        }
        other => matches!(other, Reason::WaitingForVolume | Reason::VolumeInUse | Reason::ResumeFailed),
    };
    if !waits_for.is_none_or(may_wait) || object.is_edited() {
        return Err(format!("4: {name} has not settled: {waits_for:?}"));
    }
    if object.cause(condition::READY).is_some() && !machine.is_some_and(|it| it.runs(world.now)) {
        return Err(format!("2: {name} is Ready without a sandbox"));
    }
    Ok(())
}
