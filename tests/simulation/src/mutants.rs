//! The real planners, and broken ones that the simulation has to catch to be worth anything.

use std::time::Duration;

use lizard_controllers::{remote::{Doubt, Owner, PowerRequest, Remote, Search}, kinds::{port, sandbox::{self, Action, Observed, Plan}, snapshot, volume}, ownership::{provenance::Provenance, sandbox::Record}, object::{Cause, Object}};
use lizard_crds::{DeletionPolicy, Reason, SandboxSpec, Volume};
use lizard_guest::Progress;

#[derive(Clone, Copy)]
pub struct Planners {
    pub sandbox: fn(Observed) -> Plan,
    pub volume: fn(volume::Observed) -> volume::Plan,
    pub port: fn(port::Observed) -> port::Plan,
    pub snapshot: fn(snapshot::Observed) -> snapshot::Plan,
    /// What the sweeper takes itself to know when it judges the sandbox with this nonce.
    pub sweeper: fn(&Provenance, &str) -> Provenance,
}

pub const REAL: Planners = Planners {
    sandbox: |it| sandbox::plan(&it),
    volume: |it| volume::plan(&it),
    port: |it| port::plan(&it),
    snapshot: |it| snapshot::plan(&it),
    sweeper: |provenance, _| provenance.clone(),
};

/// What each does wrong, and the promise that this breaks.
pub const MUTANTS: [(&str, &str, Planners); 29] = [
    ("retries a create without looking", "2", Planners { sandbox: retries_without_looking, ..REAL }),
    ("creates before it records the intent", "1", Planners { sandbox: creates_without_intent, ..REAL }),
    ("gives Lizard no real deadline", "1", Planners { sandbox: sets_no_deadline, ..REAL }),
    ("believes every 404", "2", Planners { sandbox: believes_every_404, ..REAL }),
    ("drops the finalizer inside the create window", "1", Planners { sandbox: releases_early, ..REAL }),
    ("overlooks twins", "1", Planners { sandbox: overlooks_twins, ..REAL }),
    ("ignores edits of the lifetime", "3", Planners { sandbox: ignores_edits, ..REAL }),
    ("trusts a copied status", "3", Planners { sandbox: trusts_copies, ..REAL }),
    ("starts a restored Sandbox again", "4", Planners { sandbox: restarts_restores, ..REAL }),
    ("starts a finished Sandbox again", "4", Planners { sandbox: restarts_finished, ..REAL }),
    ("puts the time into a message", "4", Planners { sandbox: tells_the_time, ..REAL }),
    ("reports the variables that it sends", "5", Planners { sandbox: shows_variables, ..REAL }),
    ("installs wiped work again", "2", Planners { sandbox: installs_again, ..REAL }),
    ("runs every command again", "4", Planners { sandbox: reruns_jobs, ..REAL }),
    ("deletes a job before it has the output", "3", Planners { sandbox: drops_output, ..REAL }),
    ("replaces a sandbox that it has not deleted", "2", Planners { sandbox: replaces_early, ..REAL }),
    ("gives a lost sandbox's successor a new clock", "1", Planners { sandbox: resets_the_clock, ..REAL }),
    ("ignores keepPausedFor", "3", Planners { sandbox: cuts_pauses_short, ..REAL }),
    (
        "counts keepPausedFor in a pause that nobody asked for",
        "3: deleted the paused",
        Planners { sandbox: ends_any_pause, ..REAL },
    ),
    ("deletes a sandbox before its successor exists", "3", Planners { sandbox: replaces_on_trust, ..REAL }),
    ("asks again for a pause that failed", "4", Planners { sandbox: repeats_failed_pauses, ..REAL }),
    ("keeps the snapshot of a copy", "1", Planners { sandbox: keeps_copies, ..REAL }),
    ("starts without claiming room", "6", Planners { sandbox: starts_unadmitted, ..REAL }),
    ("resumes without claiming room", "6", Planners { sandbox: resumes_unadmitted, ..REAL }),
    ("retries a snapshot without looking", "2", Planners { snapshot: retakes_without_looking, ..REAL }),
    ("takes a lost snapshot again", "3", Planners { snapshot: retakes_lost_snapshots, ..REAL }),
    ("replaces a lost volume", "3", Planners { volume: replaces_lost_volumes, ..REAL }),
    ("ignores Retain", "3", Planners { volume: ignores_retain, ..REAL }),
    ("closes a port that another object names", "3", Planners { port: closes_shared_ports, ..REAL }),
];

fn unadmitted(observed: &Observed, is_it: fn(&Action) -> bool) -> Plan {
    let plan = sandbox::plan(observed);
    if plan.attempt.as_ref().is_some_and(|attempt| is_it(&attempt.action)) { plan.claiming(None) } else { plan }
}

fn starts_unadmitted(observed: Observed) -> Plan {
    unadmitted(&observed, |action| matches!(action, Action::Create(_)))
}

fn resumes_unadmitted(observed: Observed) -> Plan {
    unadmitted(&observed, |action| matches!(action, Action::Resume { .. }))
}

fn has_searched(observed: &mut Observed) {
    observed.search = Search { at: Some(jiff::Timestamp::MAX), was_thorough: true };
}

fn retries_without_looking(mut observed: Observed) -> Plan {
    if matches!(observed.record, Record::Creating(_)) && !observed.object.is_deleting() {
        has_searched(&mut observed);
        observed.others.retain(|it| it.last.as_ref().is_some_and(|known| matches!(known.owner, Owner::Sent(_))));
    }
    sandbox::plan(&observed)
}

fn creates_without_intent(observed: Observed) -> Plan {
    let plan = sandbox::plan(&observed);
    Plan { metadata: plan.metadata.filter(|_| plan.attempt.is_none()), ..plan }
}

fn sets_no_deadline(observed: Observed) -> Plan {
    let mut plan = sandbox::plan(&observed);
    if let Some(Action::Create(new)) = plan.attempt.as_mut().map(|it| &mut it.action) {
        new.timeout = Duration::from_secs(20 * 86_400);
    }
    plan
}

fn believes_every_404(mut observed: Observed) -> Plan {
    if let Some(bound) = observed.bound.as_mut().filter(|it| matches!(it.remote, Remote::Unknown(Doubt::Lagging(_)))) {
        bound.remote = Remote::Gone;
    }
    sandbox::plan(&observed)
}

fn releases_early(mut observed: Observed) -> Plan {
    if observed.object.is_deleting() {
        has_searched(&mut observed);
    }
    sandbox::plan(&observed)
}

fn overlooks_twins(mut observed: Observed) -> Plan {
    if observed.bound.is_some() {
        observed.others.clear();
    }
    sandbox::plan(&observed)
}

/// The plan for the object as `change` leaves it.
fn misreading(observed: Observed, change: impl FnOnce(&mut SandboxSpec)) -> Plan {
    let mut object = observed.object.clone();
    change(object.spec.as_mut().unwrap());
    sandbox::plan(&Observed { object: &object, ..observed })
}

fn ignores_edits(observed: Observed) -> Plan {
    let in_force = observed.object.status.lifetime;
    misreading(observed, |spec| spec.lifetime = in_force.or(spec.lifetime))
}

fn trusts_copies(observed: Observed) -> Plan {
    match &observed.record {
        Record::Inherited { id: Some(id), .. } if observed.object.is_deleting() => {
            Plan::act(Action::Delete(id.clone()), lizard_controllers::kinds::common::Retry)
        }
        _ => sandbox::plan(&observed),
    }
}

fn restarts_restores(mut observed: Observed) -> Plan {
    if matches!(observed.record, Record::Inherited { id: None, .. }) && observed.others.is_empty() {
        observed.record = Record::Unbound;
    }
    sandbox::plan(&observed)
}

fn restarts_finished(observed: Observed) -> Plan {
    match observed.record {
        Record::Finished { .. } => Plan::pending(crate::runner::State::Progressing, Cause::new(Reason::Starting, "")),
        _ => sandbox::plan(&observed),
    }
}

fn tells_the_time(observed: Observed) -> Plan {
    let mut plan = sandbox::plan(&observed);
    if let Some(verdict) = plan.verdict.as_mut().filter(|it| it.cause.reason == Reason::Running) {
        verdict.cause.message = format!("Running as of {:.0}", observed.occasion.now);
    }
    plan
}

fn shows_variables(observed: Observed) -> Plan {
    let plan = sandbox::plan(&observed);
    let Some(Action::Create(new)) = plan.attempt.as_ref().map(|it| &it.action) else { return plan };
    let cause = Cause::new(Reason::Starting, serde_json::json!(new.envs).to_string());
    Plan { verdict: Plan::pending(crate::runner::State::Progressing, cause).verdict, ..plan }
}

fn installs_again(observed: Observed) -> Plan {
    let mut plan = sandbox::plan(&observed);
    if let Some(Action::Inspect { orders, .. }) = plan.attempt.as_mut().map(|it| &mut it.action) {
        orders.was_installed = false;
    }
    plan
}

fn reruns_jobs(observed: Observed) -> Plan {
    let mut plan = sandbox::plan(&observed);
    if let Some(Action::Inspect { orders, .. }) = plan.attempt.as_mut().map(|it| &mut it.action) {
        orders.reruns = true;
    }
    plan
}

fn drops_output(observed: Observed) -> Plan {
    match &observed.notes.report {
        Some((id, report))
            if matches!(report.progress, Progress::Exited(..)) && observed.object.status.exit_code.is_some() =>
        {
            Plan::act(Action::Delete(id.clone()), lizard_controllers::kinds::common::Retry)
        }
        _ => sandbox::plan(&observed),
    }
}

fn replaces_early(mut observed: Observed) -> Plan {
    if observed.record.intent().is_some_and(|intent| intent.detail.cancelled) && !observed.object.is_deleting() {
        observed.bound.iter_mut().for_each(|bound| bound.remote = Remote::Gone);
    }
    sandbox::plan(&observed)
}

fn resets_the_clock(mut observed: Observed) -> Plan {
    if let Record::Bound { intent, .. } = &mut observed.record
        && intent.detail.cancelled
    {
        intent.detail.clock = sandbox::LifetimeClock::default();
    }
    sandbox::plan(&observed)
}

fn cuts_pauses_short(observed: Observed) -> Plan {
    misreading(observed, |spec| spec.keep_paused_for = Some(lizard_controllers::testing::lifetime("10s")))
}

fn ends_any_pause(observed: Observed) -> Plan {
    let is_paused = observed.object.status.pause_time.is_some();
    let has_limit = observed.object.spec.as_ref().is_ok_and(|spec| spec.keep_paused_for.is_some());
    misreading(observed, |spec| spec.paused = if is_paused && has_limit { Some(true) } else { spec.paused })
}

fn replaces_on_trust(observed: Observed) -> Plan {
    match &observed.record {
        Record::Bound { intent, .. }
            if !intent.detail.cancelled && observed.object.replacement_asked_for(intent).is_some() =>
        {
            let mut cancelled = intent.clone();
            cancelled.detail.cancelled = true;
            Plan::record(cancelled.held())
        }
        _ => sandbox::plan(&observed),
    }
}

fn repeats_failed_pauses(observed: Observed) -> Plan {
    let (plan, now) = (sandbox::plan(&observed), observed.occasion.now);
    let has_failed = plan.verdict.as_ref().is_some_and(|it| it.cause.reason == Reason::PauseFailed);
    // Once in a pass, so that the loop is slow and not a busy one.
    match observed.record.id().filter(|_| has_failed && now == observed.occasion.began) {
        Some(id) => {
            let request = PowerRequest { is_pause: true, generation: observed.object.generation(), at: now, tries: 1 };
            plan.asking(Action::Pause { id: id.to_owned(), request })
        }
        None => plan,
    }
}

fn keeps_copies(mut observed: Observed) -> Plan {
    if observed.bound.is_some() {
        observed.copy = sandbox::source::CopyState::Missing;
    }
    sandbox::plan(&observed)
}

fn retakes_without_looking(mut observed: snapshot::Observed) -> snapshot::Plan {
    if matches!(observed.record, snapshot::Record::Creating(_)) && !observed.object.is_deleting() {
        observed.search.at = Some(jiff::Timestamp::MAX);
        observed.others.retain(|it| it.heard_at.is_some());
    }
    snapshot::plan(&observed)
}

fn retakes_lost_snapshots(mut observed: snapshot::Observed) -> snapshot::Plan {
    if observed.bound.as_ref().is_some_and(|it| it.remote == Remote::Gone) && !observed.object.is_deleting() {
        (observed.record, observed.bound) = (snapshot::Record::Unbound, None);
    }
    snapshot::plan(&observed)
}

fn replaces_lost_volumes(mut observed: volume::Observed) -> volume::Plan {
    if observed.bound.as_ref().is_some_and(|it| it.remote == Remote::Gone) && !observed.object.is_deleting() {
        (observed.record, observed.bound) = (volume::Record::Unbound, None);
    }
    volume::plan(&observed)
}

fn ignores_retain(observed: volume::Observed) -> volume::Plan {
    let mut object: Object<Volume> = observed.object.clone();
    object.spec.as_mut().unwrap().deletion_policy = Some(DeletionPolicy::Delete);
    volume::plan(&volume::Observed { object: &object, ..observed })
}

fn closes_shared_ports(mut observed: port::Observed) -> port::Plan {
    observed.peers.one_stays = false;
    port::plan(&observed)
}
