//! A record that this very object did not write: take back what it names, or finish, but never run it again.

use lizard_crds::{Network, Reason, SandboxStatus, names::phase};
use lizard_daemon::time::Moment;

use super::{
    binding,
    lifetime::LifetimeState,
    named::{Named, identify},
    outcome, replacement, restored_lifetime, restored_secrets,
    step::Step,
};
use crate::{
    kinds::{
        common::PlanExt,
        sandbox::{
            Action, Observed, Plan,
            desired::{boot_of, limits_are_confirmed},
        },
    },
    object::{Cause, OnFailure, State, Status},
    ownership::{
        Barrier,
        sandbox::{Intent, LifetimeClock, Start, spec_hash},
    },
    remote::{Doubt, Existence, Owner, RemoteSandbox, Sighting, Tags},
    settings::Defaults,
};

pub fn plan(observed: &Observed, intent: Option<&Intent>) -> Plan {
    match (&observed.bound, intent) {
        (Some(bound), _) => verify(observed, intent, bound),
        (None, Some(intent)) => find(observed, intent),
        (None, None) => Plan::rest(),
    }
}

/// Only the nonce is known. The status is written before the intent is taken over, or else a crash in between would
/// leave what looks like an open create of this object's own.
fn find(observed: &Observed, intent: &Intent) -> Plan {
    let Observed { object, settings, occasion, .. } = *observed;
    let found = observed.others.iter().find_map(|sighting| Some((sighting, sighting.live()?)));
    if intent.detail.cancelled
        || found.is_some_and(|(_, remote)| !is_confined(observed, intent.detail.network(), remote))
    {
        // As an open create it is cleaned up like any other that must not be bound.
        return Plan::record(intent.taken_over_by(object).held());
    }
    let lifetime_state = LifetimeState::of(observed, intent);
    if let Some((found, remote)) = found {
        return binding::bind(observed, intent, found, remote, lifetime_state.lifetime);
    }
    let recent_enough = occasion.began.max(intent.attempted_at.plus(settings.create_window));
    match observed.search.continue_until(intent.attempted_at, recent_enough, occasion.now) {
        Some(inquiry) => restoring(observed, Step::of(inquiry, Action::Look)),
        None => after_switch(observed, intent).unwrap_or_else(|| gone(observed, intent, None)),
    }
}

/// The status has an id, but may be a copy of another object's.
fn verify(observed: &Observed, intent: Option<&Intent>, bound: &Sighting<RemoteSandbox>) -> Plan {
    let Observed { object, settings, occasion, .. } = *observed;
    let remote = match (bound.existence, &bound.last) {
        (Existence::Gone, _) if let Some(plan) = intent.and_then(|intent| after_switch(observed, intent)) => {
            return plan;
        }
        (Existence::Gone, last) => return gone(observed, &rebuild(observed, String::new()), last.as_ref()),
        (Existence::Present, Some(remote)) if remote.owner != Owner::Unread => remote,
        (existence, _) => {
            // An answer without tags is asked for again like a 404 that comes too early.
            let doubt = if let Existence::Unknown(doubt) = existence {
                doubt
            } else {
                bound.heard_at.map_or(Doubt::Unlisted, Doubt::Lagging)
            };
            return restoring(observed, Step::of(doubt.inquiry(occasion.now), Action::Get(bound.id.clone())));
        }
    };
    match remote.tags() {
        Some(tags)
            if object.is_named_by(tags, settings) && is_confined(observed, object.status.network.as_ref(), remote) =>
        {
            let recorded = intent.filter(|intent| intent.detail.nonce == tags.nonce);
            let mut own = recorded
                .map_or_else(|| rebuild(observed, tags.nonce.to_string()), |intent| intent.taken_over_by(object));
            own.detail.cancelled = false;
            own.detail.outcome = None;
            // With the intent stripped and the spec edited, it is the spec that is newer.
            if (intent.is_some() || !object.is_edited())
                && let Some(plan) = restored_lifetime::later_deadline(observed, &own, remote)
            {
                return plan;
            }
            if let Some(plan) = restored_secrets::adopt(observed, &bound.id) {
                return plan;
            }
            Plan::record(own.held()).noting(Reason::Restored, format!("Took back sandbox {}", bound.id))
        }
        Some(Tags { cluster, namespace, name, .. })
            if *cluster != settings.cluster_id && namespace == object.namespace() && name == object.name() =>
        {
            let barrier = Barrier::other_cluster(cluster, settings);
            let what = format!("sandbox {}", bound.id);
            let way_out = object.is_deleting().then(|| Plan::let_go(object, Some(&barrier), &what)).flatten();
            way_out.unwrap_or_else(|| Plan::stall(object, barrier.cause))
        }
        _ => {
            let message =
                format!("The status named sandbox {}, which this object cannot take, and was cleared", bound.id);
            Plan::pending(State::Progressing, Cause::new(Reason::Restoring, message))
        }
    }
}

/// The backup may be from the middle of a rolling update that has since switched. `None` if its new sandbox is gone too.
fn after_switch(observed: &Observed, intent: &Intent) -> Option<Plan> {
    let next = intent.after_switch().filter(|next| !next.detail.cancelled)?;
    let sighting = observed.successor.as_ref()?;
    match identify(observed, sighting, &next.detail.nonce) {
        Named::Gone => None,
        Named::Unsure(step) => Some(restoring(observed, step)),
        Named::Ours(_) => {
            let message = format!("This object was restored from the middle of its update to sandbox {}", sighting.id);
            let cleared = Plan::pending(State::Progressing, Cause::new(Reason::Restoring, message));
            // It is still the intent of the object that was backed up, so `find` goes on from here.
            Some(Plan { metadata: Some(next.held()), ..cleared })
        }
    }
}

/// What it had is no more. Only `restartPolicy: Always` has another started.
fn gone(observed: &Observed, intent: &Intent, last: Option<&RemoteSandbox>) -> Plan {
    let lifetime_state = LifetimeState::of(observed, intent);
    match replacement::after_loss(observed, intent, &lifetime_state) {
        Some(next) => replacement::vacate(observed, &next),
        None => outcome::finish(observed, &lifetime_state, last),
    }
}

fn is_confined(observed: &Observed, default: Option<&Network>, remote: &RemoteSandbox) -> bool {
    observed.object.spec.iter().all(|spec| limits_are_confirmed(spec.network.as_ref().or(default), &remote.sandbox))
}

/// An intent in place of one that was lost, as `kubectl replace` loses it. The status still has the pinned defaults.
pub fn rebuild(observed: &Observed, nonce: String) -> Intent {
    let Observed { object, settings, occasion, .. } = *observed;
    let status = &object.status;
    let spec = object.spec.as_ref().ok();
    let since = status.start_time.unwrap_or(occasion.now);
    let defaults = Defaults {
        template: status.template.as_ref().unwrap_or(&settings.defaults.template).clone(),
        size: status.size.as_ref().unwrap_or(&settings.defaults.size).clone(),
        lifetime: status.lifetime.unwrap_or(settings.defaults.lifetime),
        keep_paused_for: status.keep_paused_for,
        idle_timeout: status.idle_timeout,
        region: None,
        network: status.network.clone(),
        output_store: if spec.is_some_and(|spec| spec.output_store.is_some()) {
            None
        } else {
            status.output_store.clone()
        },
    };
    let start = Start {
        nonce,
        since,
        lifetime: defaults.lifetime,
        defaults,
        // The same write that lost the intent may have edited the spec, or the restart annotation.
        spec_hash: status.spec_hash.clone().or(spec.map(spec_hash)).unwrap_or_default(),
        restart: if status.spec_hash.is_some() { status.observed_restart.clone() } else { object.restart() },
        clock: LifetimeClock::of(status),
        succession: None,
        size: None,
        resume_asked: None,
        deadline_asked: None,
        environment: None,
        fork: None,
        volume: object.volume_name().map(str::to_owned),
        successor: None,
        sandbox_id: None,
        bound_id: None,
        predecessor: None,
        failed_update: None,
        boot: spec
            .filter(|spec| status.spec_hash.as_ref().is_none_or(|hash| *hash == spec_hash(spec)))
            .and_then(boot_of),
        cancelled: false,
        outcome: None,
    };
    Intent::new(object, settings, start, since)
}

fn restoring(observed: &Observed, step: Step) -> Plan {
    let status = &observed.object.status;
    let phase =
        if observed.object.is_deleting() { phase::TERMINATING } else { status.phase().unwrap_or(phase::PENDING) };
    let fields: SandboxStatus = status.clone().in_phase(phase);
    let cause = Cause::new(Reason::Restoring, "This object was restored. Looking for the sandbox that it had");
    step.into_plan(OnFailure::Report(fields.clone()), Plan::report(State::Progressing, cause, fields))
}
