//! What happens inside a running sandbox: its desktop, its steps, and the record of how they ended.

use jiff::{SignedDuration, Timestamp};
use lizard_crds::{Reason, RestartPolicy, SandboxSpec, SandboxStatus, names::phase};
use lizard_daemon::time::{Moment, pace, seconds};
use lizard_guest::{Guest, InspectOptions, Probe, Progress, Report, WorkStep};

use super::{cost::enter_phase, draft::Draft, lifetime::LifetimeState, results, secrets};
use crate::{
    kinds::{
        common::PlanExt,
        sandbox::{
            Action, Observed, Plan,
            action::Manner,
            desired::{describe_step, has_steps},
            env::Source,
            hints,
            secret::{Purpose, SecretState},
            work::work_of,
        },
    },
    object::{Cause, State},
    ownership::sandbox::{Boot, Intent},
    remote::Call,
};

/// A job bills until its exit is seen, and the kubelet probes this often too. A server restarts by itself, and without a
/// probe only its count of restarts waits for a look.
const SLOWEST_JOB_POLL: SignedDuration = seconds(10);
const SLOWEST_SERVER_POLL: SignedDuration = seconds(30);
/// Until a job is this old, the polls alone see its exit within half a second.
const AWAITED_FROM: SignedDuration = seconds(4);
/// A sandbox is deleted or paused at its expiry, so this long before is the last chance to see a result or keep any output.
const LAST_LOOK: SignedDuration = seconds(3);
/// As `docker run` has it, for a failure of what runs the command.
const WIPED_CODE: i32 = 125;

/// Records an exit code as soon as it is seen, since the sandbox may not last until its output has been saved. For a job
/// with outputs, it also records that its time was over and it had not exited.
pub fn result(observed: &Observed, lifetime_state: &LifetimeState) -> Option<Plan> {
    let object = observed.object;
    let status = &observed.object.status;
    let (id, report) = observed.notes.report.as_ref()?;
    if status.sandbox_id.as_deref() != Some(id.as_str()) || status.has_work_ended() {
        return None;
    }
    let now = observed.occasion.now;
    let (step, code) = match (report.progress, status.step.as_deref().and_then(WorkStep::read)) {
        (Progress::Exited(step, code), _) => (step, Some(code.into())),
        (Progress::Wiped, step) if step != Some(WorkStep::Done) => (step.unwrap_or(WorkStep::Files), Some(WIPED_CODE)),
        _ if lifetime_state.stop_time().is_none_or(|stop| now < stop) => return None,
        (Progress::Running(step) | Progress::Ready(step), _) => (step, None),
        (_, step) => (step.unwrap_or(WorkStep::Files), None),
    };
    // From here on, the Secret's name says that it has the last output.
    let mut fields = SandboxStatus {
        step: Some(step.to_string()),
        exit_code: code,
        stop_time: if code.is_none() { Some(now.whole()) } else { None },
        output_secret_name: None,
        ..status.clone()
    };
    fields.expiration_time = fields.expiration_time.map(|expiry| expiry.plus(lifetime_state.saving_time));
    let spec = object.spec.as_ref().ok();
    let (state, cause) = match (lifetime_state.obstacle.clone(), code) {
        (Some(obstacle), _) => (State::Stalled, obstacle),
        (None, Some(code)) if !lifetime_state.has_results() => (State::Progressing, exited(id, step, code, spec)),
        (None, _) => (State::Progressing, results::saving(&fields, spec)),
    };
    Some(Plan::report(state, cause, enter_phase(fields, phase::TERMINATING, now)))
}

fn exited(id: &str, step: WorkStep, code: i32, spec: Option<&SandboxSpec>) -> Cause {
    let name = describe_step(step, spec);
    Cause::new(Reason::Deleting, format!("{name} exited with {code}. Sandbox {id} is deleted once its output is saved"))
}

pub fn plan(draft: &Draft, intent: &Intent) -> Plan {
    let recorded;
    let (spec, has_steps) = match draft.spec {
        Some(spec) => (spec, has_steps(spec)),
        None if draft.observed.object.rolls() => {
            recorded = recorded_spec(draft, intent);
            (&recorded.0, recorded.1)
        }
        None => return draft.ready(),
    };
    if draft.lifetime_state.is_saving {
        return results::plan(draft, intent, spec);
    }
    if draft.lifetime_state.is_held_by(Reason::BootRefused) {
        return draft.ready();
    }
    let guest = Guest::new(&draft.remote.sandbox.id, &intent.detail.nonce);
    if let Some(plan) = desktop(draft, spec, &guest) {
        return plan;
    }
    match draft.step() {
        _ if !has_steps && spec.desktop.is_none() => draft.ready(),
        _ if !has_steps => draft.at(WorkStep::Done).ready(),
        Some(WorkStep::Done) if spec.readiness_probe.is_none() => draft.ready(),
        _ => Steps { draft, spec, intent, guest }.plan(),
    }
}

/// What the intent has of the spec of a sandbox that serves on during an update, and whether that had steps.
fn recorded_spec(draft: &Draft, intent: &Intent) -> (SandboxSpec, bool) {
    let Boot { has_steps, readiness_probe, desktop } = intent.detail.boot.as_deref().cloned().unwrap_or_default();
    let restart_policy = draft.observed.object.spec.as_ref().ok().and_then(|spec| spec.restart_policy);
    let spec = SandboxSpec { readiness_probe, desktop, restart_policy, ..SandboxSpec::default() };
    // An intent that was rebuilt, or that an earlier release wrote, does not say.
    (spec, has_steps || draft.step().is_some_and(|step| step != WorkStep::Done))
}

/// One look before a pause, which would hide a result until the resume. The pause does not wait for it to succeed.
pub fn before_pause(draft: &Draft, intent: &Intent) -> Option<Plan> {
    if secrets::blocked(draft.observed).is_some() || draft.lifetime_state.is_saving {
        return None;
    }
    let spec = draft.spec?;
    if draft.step()? == WorkStep::Done {
        return None;
    }
    let steps = Steps { draft, spec, intent, guest: Guest::new(&draft.remote.sandbox.id, &intent.detail.nonce) };
    let expiry = draft.lifetime_state.expiry().filter(|expiry| *expiry <= draft.observed.occasion.now);
    match steps.report() {
        Some(report) if draft.fields.exit_code.is_some() => {
            let plan = steps.follow(report);
            let is_saved = plan.verdict.as_ref().is_some_and(|verdict| verdict.fields.output_secret_name.is_some());
            (is_saved || plan.attempt.is_some()).then_some(plan)
        }
        None if steps.inspected_at().is_none_or(|at| Some(at) < expiry) => {
            Some(steps.inspect_so(if spec.paused == Some(true) { Manner::Briefly } else { Manner::Plainly }))
        }
        _ => None,
    }
}

/// `None` once this boot's desktop has its Secret, or if there is to be none.
fn desktop(draft: &Draft, spec: &SandboxSpec, guest: &Guest) -> Option<Plan> {
    let screen = spec.desktop.as_ref()?;
    if draft.fields.exit_code.is_some() {
        return None;
    }
    let stamp = format!("{} {}", guest.id, draft.lifetime_state.clock.resume_time.map_or(0, Timestamp::as_second));
    let starting = Cause::new(Reason::Starting, format!("Starting the desktop of sandbox {}", guest.id));
    Some(match draft.observed.notes.secrets.get(&Purpose::Desktop) {
        None => draft.look(starting, Action::ReadSecret(Purpose::Desktop)),
        Some(SecretState::Intact(written_for)) if *written_for == stamp => return None,
        Some(SecretState::Foreign) => conflict(draft, Purpose::Desktop),
        Some(_) => draft.work(starting, Action::StartDesktop { guest: guest.clone(), screen: screen.clone(), stamp }),
    })
}

fn conflict(draft: &Draft, purpose: Purpose) -> Plan {
    draft.show(State::Stalled, purpose.conflict(draft.observed.object))
}

struct Steps<'a> {
    draft: &'a Draft<'a>,
    spec: &'a SandboxSpec,
    intent: &'a Intent,
    guest: Guest,
}

impl Steps<'_> {
    fn plan(&self) -> Plan {
        if let Some(report) = self.report() {
            return self.follow(report);
        }
        // Our own writes wake the object, so without this a guest that keeps changing would set the pace.
        let is_serving = self.draft.observed.object.status.is_serving();
        let due = self.inspected_at().map(|at| self.next_look(at, is_serving));
        match due.filter(|due| self.draft.observed.occasion.now < *due) {
            Some(due) => Plan { attempt: None, ..self.inspect() }.until(due),
            None => self.inspect(),
        }
    }

    fn inspect(&self) -> Plan {
        let is_old = self.draft.observed.occasion.now >= self.draft.lifetime_state.booted().plus(AWAITED_FROM);
        self.inspect_so(if is_old && self.spec.is_job() { Manner::AwaitingExit } else { Manner::Plainly })
    }

    fn inspect_so(&self, manner: Manner) -> Plan {
        let (guest, options) = (self.guest.clone(), self.inspect_options());
        self.draft.look(self.starting(), Action::Inspect { guest, options, manner })
    }

    /// What the guest has said in this pass.
    fn report(&self) -> Option<Report> {
        self.draft.observed.notes.report.as_ref().filter(|(id, _)| *id == self.guest.id).map(|(_, report)| *report)
    }

    /// When it was last asked, for the spec as it is now.
    fn inspected_at(&self) -> Option<Timestamp> {
        let (generation, at) = self.draft.remote.inspected.as_deref().copied()?;
        (generation == self.draft.observed.object.generation()).then_some(at)
    }

    fn last_look(&self) -> Option<Timestamp> {
        let lifetime_state = self.draft.lifetime_state;
        lifetime_state.stop_time().or(lifetime_state.expiry().map(|expiry| expiry.minus(LAST_LOOK)))
    }

    fn next_look(&self, after: Timestamp, is_ready: bool) -> Timestamp {
        let is_unhurried = is_ready && self.inspect_options().reruns && self.spec.readiness_probe.is_none();
        let slowest = if is_unhurried { SLOWEST_SERVER_POLL } else { SLOWEST_JOB_POLL };
        let paced = after.plus(pace(self.draft.lifetime_state.booted(), after, slowest));
        self.last_look().filter(|last| after < *last).map_or(paced, |last| last.min(paced))
    }

    fn follow(&self, Report { progress, restarts }: Report) -> Plan {
        let id = &self.guest.id;
        let exit_code = self.draft.fields.exit_code;
        let step = match progress {
            _ if exit_code.is_some() => self.draft.step().unwrap_or(WorkStep::Command),
            Progress::Empty => return self.install(),
            Progress::Launching | Progress::Wiped => self.draft.step().unwrap_or(WorkStep::Files),
            Progress::Waiting(_) => WorkStep::Command,
            Progress::Running(step) | Progress::Unready(step) | Progress::Ready(step) | Progress::Exited(step, _) => {
                step
            }
        };
        let mut draft = self.draft.at(step);
        let count = i32::try_from(self.intent.detail.restarts().saturating_add(restarts)).unwrap_or(i32::MAX);
        let has_restarted = self.inspect_options().reruns && count > draft.fields.restart_count.unwrap_or_default();
        if has_restarted {
            draft.fields.restart_count = Some(count);
        }

        let now = draft.observed.occasion.now;
        let is_ready = matches!(progress, Progress::Ready(_));
        let stamp = format!("{id} {step} {restarts} {}", if exit_code.is_some() { "ended" } else { "unfinished" });
        let secret = draft.observed.notes.secrets.get(&Purpose::Output);
        let is_saved = matches!(secret, Some(SecretState::Intact(written_for)) if *written_for == stamp);
        if is_saved {
            draft.fields.output_secret_name = Some(Purpose::Output.name(draft.observed.object));
        }
        let save = Action::SaveOutput { guest: self.guest.clone(), step, stamp };
        if let Some(code) = exit_code {
            // A result is not thrown away with its sandbox.
            return match secret {
                _ if is_saved => draft.show(State::Progressing, exited(id, step, code, Some(self.spec))),
                Some(SecretState::Foreign) => conflict(&draft, Purpose::Output),
                _ => self.draft.work(self.starting(), save),
            };
        }

        let name = describe_step(step, Some(self.spec));
        let waiting = |reason, message: String| draft.show(State::Progressing, Cause::new(reason, message));
        let plan = match progress {
            Progress::Running(_) => waiting(Reason::SettingUp, format!("{name} is running in sandbox {id}")),
            Progress::Waiting(code) => {
                let message = format!(
                    "{name} exited with {code}, and is about to run again. Its output goes into Secret {:?}",
                    Purpose::Output.name(draft.observed.object)
                );
                waiting(Reason::CommandRestarting, hints::append(message, hints::for_failure(self.spec, step, code)))
            }
            Progress::Unready(_) => waiting(Reason::WaitingForProbe, probe_message(self.spec, id)),
            Progress::Launching => draft.show(State::Progressing, self.starting()),
            _ if step == WorkStep::Done && self.spec.readiness_probe.is_none() => return draft.ready(),
            _ => draft.ready(),
        };
        let plan = plan.until(self.next_look(now, is_ready));
        // The output of what goes on is only a help, so nothing waits for it.
        let is_cut_short = self
            .last_look()
            .zip(draft.lifetime_state.expiry())
            .is_some_and(|(last, expiry)| (last..expiry).contains(&now))
            && step != WorkStep::Done;
        if (has_restarted || is_cut_short) && secret.is_none() { plan.asking(save) } else { plan }
    }

    fn install(&self) -> Plan {
        let Self { draft, guest, .. } = self;
        // Only the spec that it was started from is ever installed.
        let Some(spec) = draft.spec else { return draft.show(State::Progressing, self.starting()) };
        let Some(read) = draft.observed.sources(spec) else {
            return draft
                .work(self.starting(), Action::ReadSources { sources: Source::all_of(spec), create: Call::None });
        };
        match work_of(spec, read).map(|work| work.keeping_log(draft.fields.output_store.is_some())) {
            Ok(work) => draft
                .work(self.starting(), Action::Install { guest: guest.clone(), options: self.inspect_options(), work }),
            Err((state, cause)) => draft.show(state, cause),
        }
    }

    fn inspect_options(&self) -> InspectOptions {
        InspectOptions {
            reruns: self.spec.restart_policy == Some(RestartPolicy::Always),
            was_installed: self.draft.step().is_some(),
            probe: self.spec.readiness_probe.as_ref().map(|probe| Probe { port: probe.port, path: probe.path.clone() }),
        }
    }

    fn starting(&self) -> Cause {
        match self.draft.step().zip(self.draft.fields.exit_code) {
            Some((step, code)) => exited(&self.guest.id, step, code, Some(self.spec)),
            None => Cause::new(Reason::Starting, format!("Starting the steps of sandbox {}", self.guest.id)),
        }
    }
}

pub fn probe_message(spec: &SandboxSpec, id: &str) -> String {
    let probe = spec.readiness_probe.as_ref();
    let port = probe.map_or(0, |probe| probe.port);
    let waiting = match probe.and_then(|probe| probe.path.as_ref()) {
        Some(path) => {
            format!("Waiting for port {port} of sandbox {id} to answer GET {path} with a status from 200 to 399")
        }
        None => format!("Waiting for something to listen on port {port} of sandbox {id}"),
    };
    let hint = hints::for_unexpanded(spec);
    format!("{waiting}. {}", hint.as_deref().unwrap_or("If this lasts, check that the server uses that port"))
}
