//! Binding the sandbox that a create has made, by writing its id into the status.

use lizard_crds::{Duration, Lifetime, SandboxStatus};
use lizard_daemon::time::Moment;

use super::{
    bound, cost, deadline, draft::Draft, fork, fork_deadline, lifetime::LifetimeState, time_limits::TOLERANCE,
};
use crate::{
    admission::EffectiveSettings,
    kinds::sandbox::{Observed, Plan, desired::template_of},
    ownership::sandbox::{Intent, Record},
    remote::{CLOCK_ALLOWANCE, Owner, RemoteSandbox, Sighting},
};

/// The status that binds `found`. Nothing is done in a sandbox until that is written.
pub fn bind(
    observed: &Observed,
    intent: &Intent,
    found: &Sighting<RemoteSandbox>,
    remote: &RemoteSandbox,
    lifetime: Lifetime,
) -> Plan {
    let Observed { object, settings, occasion, .. } = *observed;
    let spec = object.spec.as_ref().ok();
    let defaults = &intent.detail.defaults;
    let asked =
        LifetimeState { start: intent.attempted_at, lifetime, obstacle: None, ..LifetimeState::of(observed, intent) };
    // The answer to a create has no start time, but its deadline shows how late the request arrived.
    let delay = remote.deadline().map(|held| held.duration_since(deadline::target(&asked, settings, asked.start)));
    let arrived = asked.start.plus(delay.unwrap_or_default()).max(asked.start);
    // It cannot have started before it was asked for, nor after now, whatever Lizard's clock says.
    let mut start = remote.sandbox.started_at.unwrap_or(arrived).max(intent.detail.since).min(occasion.now).whole();
    // An annotation can claim any time, so for one that we did not just make, Lizard's has the last word.
    let is_just_made = matches!((&remote.owner, &observed.record), (Owner::Sent(_), Record::Creating(_)));
    if !is_just_made && let Some(started) = remote.sandbox.started_at {
        start = start.min(started.plus(CLOCK_ALLOWANCE).whole());
    }
    let disk = observed.disk();
    let fields = SandboxStatus {
        sandbox_id: Some(remote.sandbox.id.to_string()),
        project_id: Some(settings.project.clone()),
        template: disk.and_then(|disk| disk.template.clone()).or_else(|| Some(template_of(spec, defaults).to_owned())),
        size: disk
            .and_then(|disk| disk.size.clone())
            .or(spec.and_then(|spec| spec.size.clone()))
            .or(Some(defaults.size.clone())),
        region: spec.and_then(|spec| spec.region.clone()),
        network: if spec.is_some_and(|spec| spec.network.is_some()) { None } else { defaults.network.clone() },
        output_store: spec.and_then(|spec| spec.store(defaults.output_store.as_deref())).cloned().map(Box::new),
        start_time: Some(start),
        restart_count: intent.detail.restart_count(),
        estimated_cost: object.status.estimated_cost.clone(),
        ..SandboxStatus::default()
    };
    let lifetime_state = LifetimeState { start, ..asked };
    let lifetime = lifetime.min(settings.max_lifetime).min(credible_lifetime(settings, &lifetime_state, remote));
    let lifetime_state = LifetimeState { lifetime, ..lifetime_state };
    let mut draft = Draft::new(observed, intent, &lifetime_state, remote, fork::inherited(intent, fields));
    draft.fields.earlier_cost = cost::earlier(&draft.fields);
    let plan = fork_deadline::bind_as_starting(&draft, intent).unwrap_or_else(|| bound::run(&draft, intent, found));
    Plan { verdict: plan.verdict, ..Plan::rest() }
}

/// An annotation can claim any lifetime. Beyond what the policies would grant now, only what Lizard's deadline bears out
/// counts.
fn credible_lifetime(settings: &EffectiveSettings, lifetime_state: &LifetimeState, remote: &RemoteSandbox) -> Lifetime {
    let Some(deadline) = remote.deadline() else { return settings.rules.max_lifetime() };
    let held = lifetime_state.start.wait_until(deadline.plus(lifetime_state.clock.banked()).plus(TOLERANCE)).as_secs();
    let held = Lifetime::Limited(Duration::from_secs(held.try_into().unwrap_or(u32::MAX)));
    if settings.rules.shortage().is_some() { held } else { held.max(settings.rules.max_lifetime()) }
}
