//! What a Sandbox's status says of a sandbox that Lizard has. The same facts always give the same status, so a settled
//! object is never written.

use jiff::Timestamp;
use lizard_client::State as Power;
use lizard_crds::{
    Duration, Lifetime, Reason, SandboxSpec, SandboxStatus,
    names::{condition, phase},
    naming::fit,
};
use lizard_daemon::time::Moment;
use lizard_guest::WorkStep;
use lizard_runtime::Attempt;

use super::{
    bound, cost,
    deadline::{self, TOLERANCE},
    lifetime::LifetimeState,
    secrets, successor,
};
use crate::{
    admission::EffectiveSettings,
    kinds::{
        common::{Obstacle, PlanExt},
        sandbox::{
            Action, Observed, Plan,
            desired::{has_steps, template_of},
        },
    },
    object::{Cause, Object, OnFailure, State, Status},
    ownership::sandbox::{Intent, Record, has_hash},
    quota::dollars,
    remote::{CLOCK_ALLOWANCE, Owner, RemoteSandbox, Sighting},
};

/// The status that binds `found`. Nothing is done in a sandbox until that is written.
pub fn bind(
    observed: &Observed,
    intent: &Intent,
    found: &Sighting<RemoteSandbox>,
    known: &RemoteSandbox,
    lifetime: Lifetime,
) -> Plan {
    let Observed { object, settings, occasion, .. } = *observed;
    let spec = object.spec.as_ref().ok();
    let defaults = &intent.detail.defaults;
    let asked =
        LifetimeState { start: intent.attempted_at, lifetime, obstacle: None, ..LifetimeState::of(observed, intent) };
    // The answer to a create has no start time, but its deadline shows how late the request arrived.
    let delay = known.deadline().map(|held| held.duration_since(deadline::target(&asked, settings, asked.start)));
    let arrived = asked.start.plus(delay.unwrap_or_default()).max(asked.start);
    // It cannot have started before it was asked for, nor after now, whatever Lizard's clock says.
    let start = known.sandbox.started_at.unwrap_or(arrived).max(intent.detail.since).min(occasion.now).whole();
    // An annotation can claim any time, so for one that we did not just make, Lizard's has the last word.
    let is_just_made = matches!((&known.owner, &observed.record), (Owner::Sent(_), Record::Creating(_)));
    let latest = known.sandbox.started_at.filter(|_| !is_just_made).map(|it| it.plus(CLOCK_ALLOWANCE).whole());
    let start = latest.map_or(start, |latest| start.min(latest));
    let disk = observed.disk();
    let fields = SandboxStatus {
        sandbox_id: Some(known.sandbox.id.to_string()),
        project_id: Some(settings.project.clone()),
        template: disk.and_then(|it| it.template.clone()).or_else(|| Some(template_of(spec, defaults).to_owned())),
        size: disk
            .and_then(|it| it.size.clone())
            .or(spec.and_then(|it| it.size.clone()))
            .or(Some(defaults.size.clone())),
        region: spec.and_then(|it| it.region.clone()),
        network: defaults.network.clone().filter(|_| spec.is_none_or(|it| it.network.is_none())),
        start_time: Some(start),
        restart_count: intent.detail.restart_count(),
        estimated_cost: object.status.estimated_cost.clone(),
        ..SandboxStatus::default()
    };
    let term = LifetimeState { start, ..asked };
    let lifetime = lifetime.min(settings.max_lifetime).min(credible_lifetime(settings, &term, known));
    let term = LifetimeState { lifetime, ..term };
    let mut draft = Draft::new(observed, intent, &term, known, fields);
    draft.fields.earlier_cost = cost::earlier(&draft.fields);
    Plan { verdict: bound::run(&draft, intent, found).verdict, ..Plan::rest() }
}

/// An annotation can claim any lifetime. Beyond what the policies would grant now, only what Lizard's deadline bears out
/// counts.
fn credible_lifetime(settings: &EffectiveSettings, term: &LifetimeState, known: &RemoteSandbox) -> Lifetime {
    let Some(deadline) = known.deadline() else { return settings.rules.max_lifetime() };
    let held = term.start.wait_until(deadline.plus(term.clock.banked()).plus(TOLERANCE)).as_secs();
    let held = Lifetime::Limited(Duration::from_secs(held.try_into().unwrap_or(u32::MAX)));
    if settings.rules.shortage().is_some() { held } else { held.max(settings.rules.max_lifetime()) }
}

/// A status in the making: its fields are known, and a stage has yet to choose its condition.
#[derive(Clone)]
pub struct Draft<'a> {
    pub observed: &'a Observed<'a>,
    pub term: &'a LifetimeState,
    pub known: &'a RemoteSandbox,
    /// The spec, if it is the one that the sandbox was started from.
    pub spec: Option<&'a SandboxSpec>,
    pub fields: SandboxStatus,
    /// It shows in place of whatever a stage chooses.
    stall: Option<Obstacle>,
}

impl<'a> Draft<'a> {
    pub fn new(
        observed: &'a Observed,
        intent: &Intent,
        term: &'a LifetimeState,
        known: &'a RemoteSandbox,
        fields: SandboxStatus,
    ) -> Self {
        let (sandbox, start) = (&known.sandbox, &intent.detail);
        let fields = SandboxStatus {
            template: sandbox.template.clone().or(fields.template),
            size: sandbox.size.clone().or(fields.size),
            region: sandbox.region.clone().or(fields.region),
            price_per_hour: sandbox.price_per_hour.map(dollars).or(fields.price_per_hour),
            lifetime: Some(term.lifetime),
            overridden_lifetime: term.overridden.filter(|written| *written != term.lifetime),
            keep_paused_for: Some(term.keep_paused_for).filter(|keep| *keep != Lifetime::Unlimited),
            expiration_time: term.expiry(),
            observed_restart: start.restart.as_deref().map(|it| fit(it, 255)),
            spec_hash: Some(fit(&start.spec_hash, 63)),
            ..fields
        };
        let spec = observed.object.spec.as_ref().map_err(Cause::clone).and_then(|spec| {
            let message = "The sandbox runs on, but it was started from another spec than this one. Undo the edit, or \
                           set updatePolicy: Recreate to replace the sandbox and its disk";
            let is_same = has_hash(spec, &start.defaults, fields.region.as_ref(), &start.spec_hash);
            is_same.then_some(spec).ok_or_else(|| Cause::new(Reason::SpecMismatch, message))
        });
        let is_replaced = observed.object.replacement_asked_for(intent).is_some();
        let own = if is_replaced && successor::was_refused(observed, intent) { None } else { term.obstacle.clone() };
        let mismatch = if is_replaced { None } else { spec.clone().err() };
        let stalled = |cause| (State::Stalled, cause);
        let stall = secrets::blocked(observed)
            .map(|(_, obstacle)| obstacle)
            .or(own.map(stalled))
            .or_else(|| successor::obstacle(observed, intent))
            .or(mismatch.or(term.keep_obstacle.clone()).map(stalled));
        Self { observed, term, known, spec: spec.ok(), fields: term.clock.write_to(fields), stall }
    }

    /// Goes on showing a failure that is being retried, unless there is something graver to show.
    pub fn hold_for(&mut self, failure: Option<Cause>) {
        self.stall = self.stall.take().or(failure.map(|cause| (State::Progressing, cause)));
    }

    /// Whether the fields are not those in the status.
    pub fn has_news(&self) -> bool {
        let status = &self.observed.object.status;
        self.phased().with_summary(status.summary.clone()) != *status
    }

    pub fn step(&self) -> Option<WorkStep> {
        self.fields.step.as_deref().and_then(WorkStep::read)
    }

    #[must_use]
    pub fn at(&self, step: WorkStep) -> Self {
        Self { fields: SandboxStatus { step: Some(step.to_string()), ..self.fields.clone() }, ..self.clone() }
    }

    /// The fields, with the phase that follows from them.
    pub fn phased(&self) -> SandboxStatus {
        let is_set_up = matches!(self.step(), Some(WorkStep::Command | WorkStep::Done))
            || self.spec.is_none_or(|spec| !has_steps(spec) && spec.desktop.is_none());
        let phase = match &self.known.sandbox.state {
            _ if self.fields.exit_code.is_some() => phase::TERMINATING,
            _ if self.term.clock.is_paused() => phase::PAUSED,
            Power::Ended(_) | Power::Other(_) => phase::STARTING,
            _ if is_set_up => phase::RUNNING,
            _ => phase::STARTING,
        };
        enter(self.fields.clone(), phase, self.observed.occasion.now)
    }

    pub fn show(&self, state: State, cause: Cause) -> Plan {
        let (state, cause) = match self.stall.clone() {
            // A budget needs nobody to end its hold.
            Some((_, stall)) if matches!(stall.reason, Reason::BudgetSpent | Reason::LedgerUnavailable) => {
                (State::Progressing, stall)
            }
            Some(stall) => stall,
            None => (state, cause),
        };
        Plan::report(state, cause, self.phased())
    }

    pub fn ready(&self) -> Plan {
        let id = &self.known.sandbox.id;
        let cause = if matches!(self.known.owner, Owner::Dropped(_)) {
            let message = format!("Sandbox {id} is running, but Lizard did not store its tags: leaks cannot be found");
            Cause::new(Reason::TagsDropped, message)
        } else if let (Some(written), Some(end)) = (self.fields.overridden_lifetime, self.fields.expiration_time) {
            let why = if written == Lifetime::Unlimited {
                "no pod owns it, so it is paused then"
            } else {
                "that is the deadline that Lizard holds, and this object was restored from before it was moved"
            };
            let message = format!(
                "Sandbox {id} runs until {end}, although lifetime is {written}: {why}. Write another lifetime to change that"
            );
            Cause::new(Reason::LifetimeDiffers, message)
        } else {
            Cause::new(Reason::Running, format!("Sandbox {id} is running"))
        };
        self.show(State::Ready, cause)
    }

    /// An action that only finds something out. An outage does not take `Ready` away.
    pub fn look(&self, cause: Cause, action: Action) -> Plan {
        let object = self.observed.object;
        let is_ready = object.status.summary.holding(condition::READY).is_some();
        let mut plan = self.work(cause, action);
        if is_ready && object.status.sandbox_id == self.fields.sandbox_id {
            plan.verdict = self.ready().verdict;
            plan.attempt.iter_mut().for_each(|attempt| attempt.on_failure = OnFailure::Retry);
        }
        plan
    }

    /// An action of the boot. The status has room to remember one refusal, and the earlier one keeps it.
    pub fn work(&self, cause: Cause, action: Action) -> Plan {
        let fields = self.phased();
        let on_failure = match (&self.stall, self.step()) {
            (Some(_), _) => OnFailure::Retry,
            // Work that has begun is followed to its end, whatever Lizard says meanwhile.
            (None, Some(_)) if !matches!(action, Action::StartDesktop { .. }) => OnFailure::Report(fields),
            (None, _) => OnFailure::StallAs { reason: Reason::BootRefused, fields, reports_others: true },
        };
        self.meanwhile(cause, Attempt::new(action, on_failure))
    }

    /// An action that is tried whatever else has been refused. Its own refusal stalls the object for `reason`.
    pub fn insist(&self, cause: Cause, action: Action, reason: Reason) -> Plan {
        let on_failure = OnFailure::StallAs { reason, fields: self.phased(), reports_others: self.stall.is_none() };
        // The cache may not have heard of the edit that undoes it.
        self.meanwhile(cause, Attempt { needs_fresh_object: true, ..Attempt::new(action, on_failure) })
    }

    /// `cause` is shown only if the fields have to be written anyway, or else it would take turns with the cause of a
    /// failure for as long as that lasts.
    fn meanwhile(&self, cause: Cause, attempt: Attempt<Object<lizard_crds::Sandbox>, Action>) -> Plan {
        let has_news = self.stall.is_some() || self.has_news();
        Plan { verdict: self.show(State::Progressing, cause).verdict.filter(|_| has_news), ..Plan::attempt(attempt) }
    }
}

/// The cost is brought up to date only with the phase, since it would otherwise be a write every second. At the start it
/// is left out: a 0 beside a running sandbox would read as free.
pub fn enter(mut fields: SandboxStatus, phase: &str, at: Timestamp) -> SandboxStatus {
    let is_first_run = fields.phase() == Some(phase::STARTING) && phase == phase::RUNNING;
    if fields.phase().is_some_and(|before| before != phase && !is_first_run) || fields.completion_time.is_some() {
        fields.estimated_cost = cost::total(&fields, at);
    }
    fields.in_phase(phase)
}
