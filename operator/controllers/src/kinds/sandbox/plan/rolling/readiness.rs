//! Following the new sandbox of an update until it is Ready, or has failed.

use jiff::{SignedDuration, Timestamp};
use lizard_client::State as Power;
use lizard_crds::{OnExceeded, Reason, RestartPolicy, SandboxSpec};
use lizard_daemon::time::{Moment, pace, seconds};
use lizard_guest::{Guest, InspectOptions, Probe, Progress, Report, WorkStep};

use super::report::{self, UpdatePlan};
use crate::{
    kinds::{
        common::PlanExt,
        sandbox::{
            Action, Observed, Plan,
            action::Manner,
            desired::{describe_step, has_steps},
            env::Source,
            hints,
            plan::{
                boot, cleanup,
                step::report_pending,
                time_limits::{TOLERANCE, limit},
            },
            secret::{Purpose, SecretState},
            work::work_of,
        },
    },
    object::{Cause, OnFailure, State},
    ownership::sandbox::{FailedUpdate, Intent},
    remote::{Call, RemoteSandbox, Sighting},
};

const LONGEST_STEP_MINUTES: i64 = 30;
const LONGEST_PROBE_MINUTES: i64 = 5;
/// Without a probe, only time tells a server that has started from one that is about to crash.
const STEADY: SignedDuration = seconds(5);
const SLOWEST_POLL: SignedDuration = seconds(5);

pub enum Readiness {
    /// It can take the old sandbox's place.
    Ready,
    Pending(Box<UpdatePlan>),
}

/// `intent` is that of the old sandbox, and `next` that of `remote`. If it `is_needed_now`, it need only not have failed.
pub fn of(
    observed: &Observed,
    intent: &Intent,
    next: &Intent,
    remote: &RemoteSandbox,
    is_needed_now: bool,
) -> Readiness {
    let Ok(spec) = &observed.object.spec else { return Readiness::Pending(Box::new(UpdatePlan::idle())) };
    let id = &remote.sandbox.id;
    let report = observed.notes.report.as_ref().filter(|(from, _)| from == id).map(|(_, report)| *report);
    let recorded = report::recorded(observed, Some(id))
        .and_then(|update| WorkStep::read(update.step.as_ref()?).zip(update.step_time));
    let step = match (report.and_then(step_of), recorded) {
        (Some(seen), recorded) if recorded.is_none_or(|(step, _)| step != seen) => {
            Some((seen, observed.occasion.now.whole()))
        }
        _ => recorded,
    };
    let new =
        NewSandbox { observed, intent, next, remote, spec, guest: Guest::new(id, &next.detail.nonce), report, step };

    let plan = match new.failure() {
        Some(why) => new.give_up(&why),
        None if is_needed_now || new.is_ready() => return Readiness::Ready,
        None => new.next_step(),
    };
    let mut update = UpdatePlan::of(observed, Some(id), plan);
    if let Some(status) = &mut update.status {
        status.step = step.map(|(step, _)| step.to_string());
        status.step_time = step.map(|(_, since)| since);
    }
    Readiness::Pending(Box::new(update))
}

/// For a new sandbox that Lizard no longer has.
pub fn vanished(observed: &Observed, intent: &Intent, next: &Intent, sighting: &Sighting<RemoteSandbox>) -> UpdatePlan {
    let why = format!("The new sandbox {} vanished from Lizard", sighting.id);
    UpdatePlan::of(observed, Some(&sighting.id), record_failure(observed, intent, next, &why, false))
}

/// One write both cancels the new sandbox and keeps another from being started for the same spec.
fn record_failure(observed: &Observed, intent: &Intent, next: &Intent, why: &str, has_output: bool) -> Plan {
    let secret = Purpose::UpdateOutput.name(observed.object);
    let output = if has_output { format!(". Its output is in Secret {secret:?}") } else { String::new() };
    let message = format!("{why}{output}. For another try, correct the spec");
    let mut cancelled = next.clone();
    cancelled.detail.cancelled = true;
    let mut failed = intent.with_successor(Some(cancelled));
    failed.detail.failed_update = Some(Box::new(FailedUpdate {
        spec_hash: next.detail.spec_hash.clone(),
        restart: next.detail.restart.clone(),
        message: Cause::new(Reason::UpdateFailed, message).message,
        has_output,
    }));
    Plan::record(failed.held())
}

fn step_of(report: Report) -> Option<WorkStep> {
    match report.progress {
        Progress::Empty | Progress::Wiped | Progress::Launching => None,
        Progress::Waiting(_) => Some(WorkStep::Command),
        Progress::Running(step) | Progress::Unready(step) | Progress::Ready(step) | Progress::Exited(step, _) => {
            Some(step)
        }
    }
}

struct NewSandbox<'a> {
    observed: &'a Observed<'a>,
    intent: &'a Intent,
    next: &'a Intent,
    remote: &'a RemoteSandbox,
    spec: &'a SandboxSpec,
    guest: Guest,
    /// What the guest has said in this pass.
    report: Option<Report>,
    /// The step that it was last seen at, and since when.
    step: Option<(WorkStep, Timestamp)>,
}

impl NewSandbox<'_> {
    fn is_ready(&self) -> bool {
        if !has_steps(self.spec) {
            return self.desktop().is_none();
        }
        match (self.report.map(|report| report.progress), self.step) {
            // The end of a job is its result, which the object is to show.
            (Some(Progress::Ready(_) | Progress::Exited(WorkStep::Command, _)), _) if self.spec.is_job() => true,
            (Some(Progress::Ready(WorkStep::Command)), Some((_, since))) if self.spec.readiness_probe.is_none() => {
                self.observed.occasion.now >= since.plus(STEADY)
            }
            (Some(Progress::Ready(_)), _) => true,
            _ => false,
        }
    }

    /// Why the update has failed, if it has.
    fn failure(&self) -> Option<String> {
        let id = &self.guest.id;
        let rules = &self.observed.settings.rules;
        let is_uncovered = rules.cutoff(id).is_some()
            || [OnExceeded::Pause, OnExceeded::Delete].into_iter().any(|action| rules.orders(action).is_some());
        match &self.remote.sandbox.state {
            Power::Running if is_uncovered => return Some(format!("The budget no longer covers the new sandbox {id}")),
            Power::Running => {}
            Power::Ended(word) | Power::Other(word) => {
                return Some(format!("Lizard reports the new sandbox {id} as {word:?}"));
            }
            _ => return Some(format!("Something paused the new sandbox {id} at Lizard")),
        }
        if let Some((State::Stalled, cause)) = report::current(self.observed, Some(id))
            && cause.reason == Reason::Refused
        {
            let words = lizard_crds::without_advice(&cause.message);
            return Some(format!("The new sandbox {id} could not be set up. {words}"));
        }
        let exited = |step, code: u8| {
            let message =
                format!("{} exited with {code} in the new sandbox {id}", describe_step(step, Some(self.spec)));
            Some(hints::append(message, hints::for_failure(self.spec, step, code)))
        };
        match self.report.map(|report| (report.progress, report.restarts)) {
            Some((Progress::Exited(WorkStep::Command, _), _)) if self.spec.is_job() => None,
            Some((Progress::Exited(step, code), _)) => exited(step, code),
            Some((Progress::Waiting(code), _)) => exited(WorkStep::Command, code),
            Some((Progress::Wiped, _)) => {
                Some(format!("Something removed the operator's files from the new sandbox {id}"))
            }
            Some((_, 1..)) => Some(format!("The command exited in the new sandbox {id}")),
            _ if self.is_ready() => None,
            _ => {
                // After an outage, a sandbox that has become Ready meanwhile gets one look.
                let (due, why) = self.time_limit();
                let has_had_last_look =
                    self.report.is_some() || self.inspected_at() >= Some(due) || !has_steps(self.spec);
                (self.observed.occasion.now >= due && has_had_last_look).then_some(why)
            }
        }
    }

    /// By when it has to be Ready or at its next step, and what to say if it is not.
    fn time_limit(&self) -> (Timestamp, String) {
        let id = &self.guest.id;
        let since = self.step.map_or(self.next.attempted_at, |(_, since)| since);
        let of_step = match self.step.map(|(step, _)| step) {
            Some(WorkStep::Command | WorkStep::Done) => (
                since.plus(SignedDuration::from_mins(LONGEST_PROBE_MINUTES)),
                format!("The new sandbox {id} was not Ready within {LONGEST_PROBE_MINUTES} minutes of its setup"),
            ),
            step => {
                let name = describe_step(step.unwrap_or(WorkStep::Files), Some(self.spec));
                let why = format!("{name} did not end within {LONGEST_STEP_MINUTES} minutes in the new sandbox {id}");
                (since.plus(SignedDuration::from_mins(LONGEST_STEP_MINUTES)), why)
            }
        };
        let expiry = limit(self.next.detail.lifetime).map(|lifetime| self.next.attempted_at.plus(lifetime));
        let of_lifetime = expiry.map(|expiry| {
            (expiry.minus(TOLERANCE), format!("The new sandbox {id} was not Ready before its lifetime was over"))
        });
        // Only the deadline of a bound sandbox is renewed, and that needs some time to spare.
        let early_deadline = self.remote.deadline().filter(|held| expiry.is_none_or(|end| held.plus(TOLERANCE) < end));
        let of_deadline = early_deadline.map(|held| {
            let why = format!("The new sandbox {id} was not Ready in time for its deadline at Lizard");
            (held.minus(self.observed.settings.pause_margin()), why)
        });
        of_lifetime.into_iter().chain(of_deadline).fold(of_step, Ord::min)
    }

    /// Saves its output, if it has any, and then records the failure.
    fn give_up(&self, why: &str) -> Plan {
        let Self { observed, guest, .. } = self;
        // A restore takes back the Secrets whose stamp begins with the id of the bound sandbox.
        let stamp = format!("{} {}", observed.record.id().unwrap_or_default(), guest.id);
        let secret = observed.notes.secrets.get(&Purpose::UpdateOutput);
        if let Some((step, _)) = self.step
            && secret.is_none()
            && self.remote.sandbox.state == Power::Running
        {
            let is_last_try = observed.occasion.now >= self.time_limit().0;
            return Plan::rest().asking(Action::SaveUpdateOutput { guest: guest.clone(), step, stamp, is_last_try });
        }
        let has_output = secret == Some(&SecretState::Intact(stamp));
        record_failure(observed, self.intent, self.next, why, has_output)
    }

    fn next_step(&self) -> Plan {
        let Self { observed, guest, spec, .. } = self;
        let (id, now) = (&guest.id, observed.occasion.now);
        if !has_steps(spec) {
            return self.desktop().unwrap_or_else(Plan::rest);
        }
        let Some(report) = self.report else {
            return match self.inspected_at().map(|at| self.next_look(at)).filter(|due| now < *due) {
                Some(due) => self.delete_twins().until(due),
                None => self.act(Action::Inspect {
                    guest: guest.clone(),
                    options: self.inspect_options(),
                    manner: Manner::Plainly,
                }),
            };
        };
        let cause = match report.progress {
            Progress::Empty => return self.desktop().unwrap_or_else(|| self.install()),
            Progress::Running(step) => {
                let name = describe_step(step, Some(spec));
                Cause::new(Reason::SettingUp, format!("{name} is running in the new sandbox {id}"))
            }
            Progress::Unready(_) => Cause::new(Reason::WaitingForProbe, boot::probe_message(spec, id)),
            Progress::Ready(_) => Cause::new(
                Reason::Starting,
                format!("Waiting to see that the command keeps running in the new sandbox {id}"),
            ),
            _ => Cause::new(Reason::Starting, format!("Starting the new sandbox {id}")),
        };
        let verdict = Plan::pending(State::Progressing, cause).verdict;
        Plan { verdict, ..self.delete_twins() }.until(self.next_look(now))
    }

    /// The steps may need the desktop. Its Secret has the old sandbox's URLs until the switch.
    fn desktop(&self) -> Option<Plan> {
        let screen = self.spec.desktop.clone()?;
        let id = self.guest.id.clone();
        (self.observed.notes.started_desktop.as_ref() != Some(&id))
            .then(|| self.act(Action::StartUpdateDesktop { id, screen }))
    }

    fn install(&self) -> Plan {
        let Some(sources) = self.observed.sources(self.spec) else {
            return self.act(Action::ReadSources { sources: Source::all_of(self.spec), create: Call::None });
        };
        let has_store = self.spec.store(self.next.detail.defaults.output_store.as_deref()).is_some();
        match work_of(self.spec, sources).map(|work| work.keeping_log(has_store)) {
            Ok(work) => self.act(Action::Install { guest: self.guest.clone(), options: self.inspect_options(), work }),
            Err((state, cause)) => Plan::pending(state, cause).until(self.next_look(self.observed.occasion.now)),
        }
    }

    fn delete_twins(&self) -> Plan {
        let twins = self.observed.successors.iter().filter(|sighting| sighting.id != self.guest.id);
        cleanup::of(self.observed, twins).map_or_else(Plan::rest, |step| step.quietly())
    }

    /// As for a bound sandbox, a refusal is final only until the work has begun.
    fn act(&self, action: Action) -> Plan {
        let on_failure =
            if self.step.is_none() { OnFailure::ReportOrStall(Default::default()) } else { report_pending() };
        Plan::act(action, on_failure).until(self.time_limit().0)
    }

    fn inspected_at(&self) -> Option<Timestamp> {
        self.remote.inspected.as_deref().copied().map(|(_, at)| at)
    }

    fn next_look(&self, after: Timestamp) -> Timestamp {
        let paced = after.plus(pace(self.next.attempted_at, after, SLOWEST_POLL));
        let due = self.time_limit().0;
        if after < due { paced.min(due) } else { paced }
    }

    fn inspect_options(&self) -> InspectOptions {
        InspectOptions {
            reruns: self.spec.restart_policy == Some(RestartPolicy::Always),
            was_installed: self.step.is_some(),
            probe: self.spec.readiness_probe.as_ref().map(|probe| Probe { port: probe.port, path: probe.path.clone() }),
        }
    }
}
