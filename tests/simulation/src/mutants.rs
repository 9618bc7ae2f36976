//! Broken planners, which the simulation has to catch to be worth anything.

pub mod serving;

use std::{sync::Arc, time::Duration};

use lizard_controllers::{
    admission::EffectiveSettings,
    kinds::{
        common::PlanExt,
        port,
        sandbox::{self, Action, Observed, Plan},
        snapshot, volume,
    },
    object::{Cause, Object, OnFailure, State},
    ownership::{self, sandbox::Record},
    remote::{Doubt, Existence, Owner, PowerRequest, Search},
    testing,
};
use lizard_crds::{DeletionPolicy, Reason, SandboxSpec, Volume};
use lizard_guest::Progress;
use serde_json::json;

use crate::scenario::{Planners, REAL};

/// What each does wrong, and the promise that this breaks.
pub const MUTANTS: &[(&str, &str, Planners)] = &[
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
    ("starts what a budget does not cover", "7", Planners { sandbox: starts_uncovered, ..REAL }),
    ("resumes what a budget does not cover", "7", Planners { sandbox: resumes_uncovered, ..REAL }),
    ("moves a deadline beyond what a budget covers", "7", Planners { sandbox: renews_uncovered, ..REAL }),
    ("leaves an uncovered sandbox to its deadline", "3: the disk", Planners { sandbox: never_pauses, ..REAL }),
    ("starts with a disk of another account", "8", Planners { sandbox: mixes_accounts, ..REAL }),
    ("deletes on the word of a cache that may be stale", "3: deleted", Planners { sandbox: trusts_the_cache, ..REAL }),
    ("retries a snapshot without looking", "2", Planners { snapshot: retakes_without_looking, ..REAL }),
    ("takes a lost snapshot again", "3", Planners { snapshot: retakes_lost_snapshots, ..REAL }),
    ("replaces a lost volume", "3", Planners { volume: replaces_lost_volumes, ..REAL }),
    ("ignores Retain", "3", Planners { volume: ignores_retain, ..REAL }),
    ("closes a port that another object names", "3", Planners { port: closes_shared_ports, ..REAL }),
];

/// Where to begin the search for those that few runs catch. Any change to a run changes which seeds do, and then the
/// search only takes longer: the test prints what it has found.
pub const CATCHING_SEEDS: &[(&str, u64)] = &[
    ("drops the finalizer inside the create window", 118),
    ("overlooks twins", 1_393),
    ("trusts a copied status", 2_376),
    ("runs every command again", 149),
    ("replaces a sandbox that it has not deleted", 286),
    ("asks again for a pause that failed", 388),
    ("keeps the snapshot of a copy", 297),
    ("resumes without claiming room", 1_908),
    ("resumes what a budget does not cover", 16_663),
    ("leaves an uncovered sandbox to its deadline", 655),
    ("deletes on the word of a cache that may be stale", 1_282),
    ("closes a port that another object names", 120),
];

fn unadmitted(observed: &Observed, is_chosen: fn(&Action) -> bool) -> Plan {
    let plan = sandbox::plan(observed);
    if plan.attempt.as_ref().is_some_and(|attempt| is_chosen(&attempt.action)) { plan.claiming(None) } else { plan }
}

fn starts_unadmitted(observed: &Observed) -> Plan {
    unadmitted(observed, |action| matches!(action, Action::Create(_)))
}

fn resumes_unadmitted(observed: &Observed) -> Plan {
    unadmitted(observed, |action| matches!(action, Action::Resume { .. }))
}

fn has_searched(observed: &mut Observed) {
    observed.search = Search { at: Some(jiff::Timestamp::MAX), was_thorough: true };
}

fn retries_without_looking(observed: &Observed) -> Plan {
    let mut observed = observed.clone();
    if matches!(observed.record, Record::Creating(_)) && !observed.object.is_deleting() {
        has_searched(&mut observed);
        observed
            .others
            .retain(|other| other.last.as_ref().is_some_and(|sandbox| matches!(sandbox.owner, Owner::Sent(_))));
    }
    sandbox::plan(&observed)
}

fn creates_without_intent(observed: &Observed) -> Plan {
    let plan = sandbox::plan(observed);
    if plan.attempt.is_some() { Plan { metadata: None, ..plan } } else { plan }
}

fn sets_no_deadline(observed: &Observed) -> Plan {
    let mut plan = sandbox::plan(observed);
    if let Some(Action::Create(new)) = plan.attempt.as_mut().map(|attempt| &mut attempt.action) {
        new.timeout = Duration::from_secs(20 * 86_400);
    }
    plan
}

fn believes_every_404(observed: &Observed) -> Plan {
    let mut observed = observed.clone();
    if let Some(bound) =
        observed.bound.as_mut().filter(|bound| matches!(bound.existence, Existence::Unknown(Doubt::Lagging(_))))
    {
        bound.existence = Existence::Gone;
    }
    sandbox::plan(&observed)
}

fn releases_early(observed: &Observed) -> Plan {
    let mut observed = observed.clone();
    if observed.object.is_deleting() {
        has_searched(&mut observed);
    }
    sandbox::plan(&observed)
}

fn overlooks_twins(observed: &Observed) -> Plan {
    let mut observed = observed.clone();
    if observed.bound.is_some() {
        observed.others.clear();
    }
    sandbox::plan(&observed)
}

/// The plan for the object as `change` leaves it.
fn misreading(observed: &Observed, change: impl FnOnce(&mut SandboxSpec)) -> Plan {
    let mut object = observed.object.clone();
    change(object.spec.as_mut().unwrap());
    sandbox::plan(&Observed { object: &object, ..observed.clone() })
}

fn ignores_edits(observed: &Observed) -> Plan {
    let in_force = observed.object.status.lifetime;
    misreading(observed, |spec| spec.lifetime = in_force.or(spec.lifetime))
}

fn trusts_copies(observed: &Observed) -> Plan {
    match &observed.record {
        Record::Inherited { id: Some(id), .. } if observed.object.is_deleting() => {
            Plan::act(Action::Delete(id.as_str().into()), OnFailure::Retry)
        }
        _ => sandbox::plan(observed),
    }
}

fn restarts_restores(observed: &Observed) -> Plan {
    let mut observed = observed.clone();
    if matches!(observed.record, Record::Inherited { id: None, .. }) && observed.others.is_empty() {
        observed.record = Record::Unbound;
    }
    sandbox::plan(&observed)
}

fn restarts_finished(observed: &Observed) -> Plan {
    match observed.record {
        Record::Finished { .. } => Plan::pending(State::Progressing, Cause::new(Reason::Starting, "")),
        _ => sandbox::plan(observed),
    }
}

fn tells_the_time(observed: &Observed) -> Plan {
    let mut plan = sandbox::plan(observed);
    if let Some(verdict) = plan.verdict.as_mut().filter(|verdict| verdict.cause.reason == Reason::Running) {
        verdict.cause.message = format!("Running as of {:.0}", observed.occasion.now);
    }
    plan
}

fn shows_variables(observed: &Observed) -> Plan {
    let plan = sandbox::plan(observed);
    let Some(Action::Create(new)) = plan.attempt.as_ref().map(|attempt| &attempt.action) else { return plan };
    let cause = Cause::new(Reason::Starting, json!(new.envs).to_string());
    Plan { verdict: Plan::pending(State::Progressing, cause).verdict, ..plan }
}

fn installs_again(observed: &Observed) -> Plan {
    let mut plan = sandbox::plan(observed);
    if let Some(Action::Inspect { options, .. }) = plan.attempt.as_mut().map(|attempt| &mut attempt.action) {
        options.was_installed = false;
    }
    plan
}

fn reruns_jobs(observed: &Observed) -> Plan {
    let mut plan = sandbox::plan(observed);
    if let Some(Action::Inspect { options, .. }) = plan.attempt.as_mut().map(|attempt| &mut attempt.action) {
        options.reruns = true;
    }
    plan
}

fn drops_output(observed: &Observed) -> Plan {
    match &observed.notes.report {
        Some((id, report))
            if matches!(report.progress, Progress::Exited(..)) && observed.object.status.exit_code.is_some() =>
        {
            Plan::act(Action::Delete(id.as_str().into()), OnFailure::Retry)
        }
        _ => sandbox::plan(observed),
    }
}

fn replaces_early(observed: &Observed) -> Plan {
    let mut observed = observed.clone();
    if observed.record.intent().is_some_and(|intent| intent.detail.cancelled) && !observed.object.is_deleting() {
        observed.bound.iter_mut().for_each(|bound| bound.existence = Existence::Gone);
    }
    sandbox::plan(&observed)
}

fn resets_the_clock(observed: &Observed) -> Plan {
    let mut observed = observed.clone();
    if let Record::Bound { intent, .. } = &mut observed.record
        && intent.detail.cancelled
    {
        intent.detail.clock = ownership::sandbox::LifetimeClock::default();
    }
    sandbox::plan(&observed)
}

fn cuts_pauses_short(observed: &Observed) -> Plan {
    misreading(observed, |spec| spec.keep_paused_for = Some(testing::lifetime("10s")))
}

fn ends_any_pause(observed: &Observed) -> Plan {
    let is_paused = observed.object.status.pause_time.is_some();
    let has_limit = observed.object.spec.as_ref().is_ok_and(|spec| spec.keep_paused_for.is_some());
    misreading(observed, |spec| spec.paused = if is_paused && has_limit { Some(true) } else { spec.paused })
}

fn replaces_on_trust(observed: &Observed) -> Plan {
    match &observed.record {
        Record::Bound { intent, .. }
            if !intent.detail.cancelled && observed.object.replacement_asked_for(intent).is_some() =>
        {
            let mut cancelled = intent.clone();
            cancelled.detail.cancelled = true;
            Plan::record(cancelled.held())
        }
        _ => sandbox::plan(observed),
    }
}

fn repeats_failed_pauses(observed: &Observed) -> Plan {
    let (plan, now) = (sandbox::plan(observed), observed.occasion.now);
    let has_failed = plan.verdict.as_ref().is_some_and(|verdict| verdict.cause.reason == Reason::PauseFailed);
    // Once in a pass, so that the loop is slow and not a busy one.
    match observed.record.id() {
        Some(id) if has_failed && now == observed.occasion.began => {
            let request = PowerRequest { is_pause: true, generation: observed.object.generation(), at: now, tries: 1 };
            plan.asking(Action::Pause { id: id.into(), request })
        }
        _ => plan,
    }
}

fn keeps_copies(observed: &Observed) -> Plan {
    let mut observed = observed.clone();
    if observed.bound.is_some() {
        observed.copy = sandbox::source::CopyState::Missing;
    }
    sandbox::plan(&observed)
}

/// The plan that there would be without a budget, if its action is a chosen one.
fn ignoring_the_budget(observed: &Observed, is_chosen: fn(&Action) -> bool) -> Plan {
    let settings = EffectiveSettings { rules: Arc::new(testing::rules(&[json!({})])), ..observed.settings.clone() };
    let careless = sandbox::plan(&Observed { settings: &settings, ..observed.clone() });
    if careless.attempt.as_ref().is_some_and(|attempt| is_chosen(&attempt.action)) {
        careless
    } else {
        sandbox::plan(observed)
    }
}

fn starts_uncovered(observed: &Observed) -> Plan {
    ignoring_the_budget(observed, |action| matches!(action, Action::Create(_)))
}

fn resumes_uncovered(observed: &Observed) -> Plan {
    ignoring_the_budget(observed, |action| matches!(action, Action::Resume { .. }))
}

fn renews_uncovered(observed: &Observed) -> Plan {
    ignoring_the_budget(observed, |action| matches!(action, Action::SetDeadline { .. }))
}

fn never_pauses(observed: &Observed) -> Plan {
    let plan = sandbox::plan(observed);
    if plan.attempt.as_ref().is_some_and(|attempt| matches!(attempt.action, Action::Pause { .. })) {
        Plan::rest()
    } else {
        plan
    }
}

fn mixes_accounts(observed: &Observed) -> Plan {
    sandbox::plan(&Observed { mismatch: None, ..observed.clone() })
}

fn trusts_the_cache(observed: &Observed) -> Plan {
    let mut plan = sandbox::plan(observed);
    if let Some(attempt) = &mut plan.attempt {
        attempt.needs_fresh_object = false;
    }
    plan
}

fn retakes_without_looking(observed: &snapshot::Observed) -> snapshot::Plan {
    let mut observed = observed.clone();
    if matches!(observed.record, ownership::snapshot::Record::Creating(_)) && !observed.object.is_deleting() {
        observed.search.at = Some(jiff::Timestamp::MAX);
        observed.others.retain(|other| other.heard_at.is_some());
    }
    snapshot::plan(&observed)
}

fn retakes_lost_snapshots(observed: &snapshot::Observed) -> snapshot::Plan {
    let mut observed = observed.clone();
    if observed.bound.as_ref().is_some_and(|bound| bound.existence == Existence::Gone) && !observed.object.is_deleting()
    {
        (observed.record, observed.bound) = (ownership::snapshot::Record::Unbound, None);
    }
    snapshot::plan(&observed)
}

fn replaces_lost_volumes(observed: &volume::Observed) -> volume::Plan {
    let mut observed = observed.clone();
    if observed.bound.as_ref().is_some_and(|bound| bound.existence == Existence::Gone) && !observed.object.is_deleting()
    {
        (observed.record, observed.bound) = (ownership::volume::Record::Unbound, None);
    }
    volume::plan(&observed)
}

fn ignores_retain(observed: &volume::Observed) -> volume::Plan {
    let mut object: Object<Volume> = observed.object.clone();
    object.spec.as_mut().unwrap().deletion_policy = Some(DeletionPolicy::Delete);
    volume::plan(&volume::Observed { object: &object, ..observed.clone() })
}

fn closes_shared_ports(observed: &port::Observed) -> port::Plan {
    let mut observed = observed.clone();
    observed.peers.one_stays = false;
    port::plan(&observed)
}
