//! What a Sandbox's status says of a sandbox that Lizard has. The same facts always give the same status, so a settled
//! object is never written.

use lizard_client::State as Power;
use lizard_crds::{Lifetime, Reason, SandboxSpec, SandboxStatus, names::phase, naming::fit};
use lizard_guest::WorkStep;
use lizard_runtime::Attempt;

use super::{cost::enter_phase, lifetime::LifetimeState, next_start, secrets};
use crate::{
    kinds::{
        common::{Obstacle, PlanExt},
        sandbox::{Action, Observed, Plan, desired::has_steps, hints},
    },
    object::{Cause, Object, OnFailure, State, Status},
    ownership::sandbox::{Intent, has_hash},
    quota::dollars,
    remote::{Owner, RemoteSandbox},
};

/// A status in the making: its fields are known, and a stage has yet to choose its condition.
#[derive(Clone)]
pub struct Draft<'a> {
    pub observed: &'a Observed<'a>,
    pub lifetime_state: &'a LifetimeState,
    pub remote: &'a RemoteSandbox,
    /// The spec, if it is the one that the sandbox was started from.
    pub spec: Option<&'a SandboxSpec>,
    pub fields: SandboxStatus,
    /// An obstacle that the status shows in place of whatever a stage chooses.
    stall: Option<Obstacle>,
}

impl<'a> Draft<'a> {
    pub fn new(
        observed: &'a Observed,
        intent: &Intent,
        lifetime_state: &'a LifetimeState,
        remote: &'a RemoteSandbox,
        fields: SandboxStatus,
    ) -> Self {
        let sandbox = &remote.sandbox;
        let start = &intent.detail;
        let is_waking = lifetime_state.clock.is_paused() && lifetime_state.is_waking();
        let fields = SandboxStatus {
            template: sandbox.template.as_deref().map(str::to_owned).or(fields.template),
            size: sandbox.size.as_deref().map(str::to_owned).or(fields.size),
            region: sandbox.region.as_deref().map(str::to_owned).or(fields.region),
            price_per_hour: sandbox.price_per_hour.map(dollars).or(fields.price_per_hour),
            lifetime: Some(lifetime_state.lifetime),
            overridden_lifetime: lifetime_state.overridden.filter(|written| *written != lifetime_state.lifetime),
            keep_paused_for: Some(lifetime_state.keep_paused_for).filter(|keep| *keep != Lifetime::Unlimited),
            idle_timeout: match lifetime_state.idle_timeout {
                Some(timeout) => Some(Lifetime::Limited(timeout)),
                None => fields.idle_timeout.and(Some(Lifetime::Unlimited)),
            },
            expiration_time: lifetime_state.expiry(),
            observed_restart: start.restart.as_deref().map(|restart| fit(restart, 255)),
            spec_hash: Some(fit(&start.spec_hash, 63)),
            waking: if lifetime_state.clock.is_paused() { is_waking.then_some(true) } else { fields.waking },
            ..fields
        };
        let spec = observed.object.spec.as_ref().map_err(Cause::clone).and_then(|spec| {
            let message =
                "The sandbox runs on, but it was started from another spec than this one. To go on, undo the edit";
            let is_same = has_hash(spec, &start.defaults, fields.region.as_ref(), &start.spec_hash);
            if is_same { Ok(spec) } else { Err(Cause::new(Reason::SpecMismatch, message)) }
        });
        let is_replaced = observed.object.replacement_asked_for(intent).is_some();
        let own = if is_replaced && next_start::was_refused(observed, intent) {
            None
        } else {
            lifetime_state.obstacle.clone()
        };
        let mismatch = if is_replaced || observed.object.rolls() { None } else { spec.clone().err() };
        let stalled = |cause| (State::Stalled, cause);
        let stall = secrets::blocked(observed)
            .map(|(_, obstacle)| obstacle)
            .or(own.map(stalled))
            .or_else(|| next_start::obstacle(observed, intent))
            .or(mismatch.or(lifetime_state.keep_obstacle.clone()).map(stalled));
        // A caller takes a stall for the answer to its wake, which an edit that was refused does not hold up.
        let is_about_edit = |(_, cause): &Obstacle| {
            use Reason::*;
            matches!(cause.reason, SpecMismatch | InvalidSpec | LifetimeTooLong | NotAllowed | Refused)
        };
        let stall = stall.filter(|stall| !(is_waking && is_about_edit(stall)));
        Self { observed, lifetime_state, remote, spec: spec.ok(), fields: lifetime_state.clock.write_to(fields), stall }
    }

    /// Goes on showing a failure that is being retried, unless there is something graver to show.
    pub fn hold_for(&mut self, failure: Option<Cause>) {
        self.stall = self.stall.take().or(failure.map(|cause| (State::Progressing, cause)));
    }

    /// Whether the fields are not those in the status. `waking` alone is not worth a write that a caller would wait for.
    pub fn has_news(&self) -> bool {
        let status = &self.observed.object.status;
        SandboxStatus { waking: status.waking, ..self.phased() }.with_summary(status.summary.clone()) != *status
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
        let is_set_up = match (self.step(), self.spec) {
            (Some(WorkStep::Command | WorkStep::Done), _) => true,
            (_, Some(spec)) => !has_steps(spec) && spec.desktop.is_none(),
            // Only under a rolling update are the steps of an earlier spec followed to their end.
            (step, None) => step.is_none() || !self.observed.object.rolls(),
        };
        let phase = match &self.remote.sandbox.state {
            _ if self.fields.has_work_ended() => phase::TERMINATING,
            _ if self.lifetime_state.clock.is_paused() && self.lifetime_state.clock.is_asleep() => phase::SLEEPING,
            _ if self.lifetime_state.clock.is_paused() => phase::PAUSED,
            Power::Ended(_) | Power::Other(_) => phase::STARTING,
            _ if is_set_up => phase::RUNNING,
            _ => phase::STARTING,
        };
        enter_phase(self.fields.clone(), phase, self.observed.occasion.now)
    }

    pub fn show(&self, state: State, cause: Cause) -> Plan {
        let mut fields = self.phased();
        if state == State::Ready {
            fields.waking = None;
        }
        let (state, cause) = match self.stall.clone() {
            // A budget needs nobody to end its hold.
            Some((_, stall)) if matches!(stall.reason, Reason::BudgetSpent | Reason::LedgerUnavailable) => {
                (State::Progressing, stall)
            }
            Some(stall) => stall,
            None => (state, cause),
        };
        Plan::report(state, cause, fields)
    }

    pub fn ready(&self) -> Plan {
        let id = &self.remote.sandbox.id;
        let cause = if matches!(self.remote.owner, Owner::Dropped(_)) {
            let message = format!(
                "Sandbox {id} is running, but Lizard did not store its tags, so leaks cannot be found. Run \
                 lizard-operator check --create, and tell Lizard"
            );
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
            let hint = self.spec.and_then(hints::for_unexpanded);
            Cause::new(Reason::Running, hints::append(format!("Sandbox {id} is running"), hint))
        };
        self.show(State::Ready, cause)
    }

    /// An action that only finds something out. An outage does not take `Ready` away.
    pub fn look(&self, cause: Cause, action: Action) -> Plan {
        let object = self.observed.object;
        let mut plan = self.work(cause, action);
        if object.status.is_serving() && object.status.sandbox_id == self.fields.sandbox_id {
            plan.verdict = self.ready().verdict;
            if let Some(attempt) = &mut plan.attempt {
                attempt.on_failure = OnFailure::Retry;
            }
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

    /// An action that is tried again even after a refusal, since nobody is there to edit the spec for another try.
    pub fn persist(&self, cause: Cause, action: Action) -> Plan {
        let on_failure = if self.stall.is_some() { OnFailure::Retry } else { OnFailure::Report(self.phased()) };
        self.meanwhile(cause, Attempt::new(action, on_failure))
    }

    /// `cause` is shown only if the fields have to be written anyway, or else it would take turns with the cause of a
    /// failure for as long as that lasts.
    fn meanwhile(&self, cause: Cause, attempt: Attempt<Object<lizard_crds::Sandbox>, Action>) -> Plan {
        let has_news = self.stall.is_some() || self.has_news();
        let verdict = if has_news { self.show(State::Progressing, cause).verdict } else { None };
        Plan { verdict, ..Plan::attempt(attempt) }
    }
}
