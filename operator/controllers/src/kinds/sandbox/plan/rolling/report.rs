//! What the status says of an update.
//!
//! The conditions have only the reasons `Updating` and `UpdateFailed` for it, and its own reason is in `status.update`.
//! So nothing that reads the conditions takes a trouble of the new sandbox for one of the old.

use lizard_crds::{Reason, SandboxStatus, Summary, UpdateStatus};

use crate::{
    kinds::sandbox::{Observed, Plan},
    object::{Cause, State, Verdict},
};

/// The next step for the sandbox that is not bound.
pub struct UpdatePlan {
    /// Its verdict is not used. Nor are the fields with which its action's failure is reported.
    pub plan: Plan,
    /// `None` if no update is under way or has failed.
    pub status: Option<UpdateStatus>,
}

impl UpdatePlan {
    pub fn idle() -> Self {
        Self { plan: Plan::rest(), status: None }
    }

    /// `id` is that of the new sandbox. A plan without a verdict leaves the status as it is, as any other does.
    pub fn of(observed: &Observed, id: Option<&str>, plan: Plan) -> Self {
        let mut status = recorded(observed, id).cloned().unwrap_or_default();
        match &plan.verdict {
            Some(verdict) => set_cause(&mut status, verdict.state, &verdict.cause),
            None if current(observed, id).is_some() => {}
            None => {
                let message =
                    id.map_or("Starting another sandbox".to_owned(), |id| format!("Starting the new sandbox {id}"));
                set_cause(&mut status, State::Progressing, &Cause::new(Reason::Starting, message));
            }
        }
        status.sandbox_id = id.map(str::to_owned);
        status.observed_generation = observed.object.generation();
        Self { plan, status: Some(status) }
    }

    /// For an update that waits until `plan` has deleted what an earlier start has left.
    pub fn after_cleanup(observed: &Observed, plan: Plan) -> Self {
        let cause = Cause::new(Reason::Replacing, "Waiting until what an earlier start has left is gone");
        let verdict = Some(Verdict { state: State::Progressing, cause, fields: SandboxStatus::default() });
        Self::of(observed, None, Plan { verdict, ..plan })
    }

    pub fn failed(observed: &Observed, message: &str, output_secret_name: Option<String>, plan: Plan) -> Self {
        let observed_generation = observed.object.generation();
        let mut status = UpdateStatus { observed_generation, output_secret_name, ..UpdateStatus::default() };
        set_cause(&mut status, State::Stalled, &Cause::new(Reason::UpdateFailed, message));
        Self { plan, status: Some(status) }
    }
}

/// What the status has of the update whose new sandbox is `id`, and not of an earlier one.
pub fn recorded<'a>(observed: &'a Observed, id: Option<&str>) -> Option<&'a UpdateStatus> {
    let status = observed.object.status.update.as_deref()?;
    (status.sandbox_id.as_deref() == id && status.reason.parse() != Ok(Reason::UpdateFailed)).then_some(status)
}

/// The update's state and cause, if they are about the spec as it is now.
pub fn current(observed: &Observed, id: Option<&str>) -> Option<(State, Cause)> {
    let status = recorded(observed, id).filter(|status| status.observed_generation == observed.object.generation())?;
    let state = if status.stalled { State::Stalled } else { State::Progressing };
    Some((state, Cause::new(status.reason.parse().ok()?, &status.message)))
}

/// The conditions that the next start would have on an object of its own. They are its memory of a refusal.
pub fn summary(observed: &Observed) -> Summary {
    let Some((state, cause)) = current(observed, None) else { return Summary::default() };
    let verdict = Verdict { state, cause, fields: SandboxStatus::default() };
    verdict.render(&SandboxStatus::default(), observed.object.generation(), observed.occasion.now).summary
}

fn set_cause(status: &mut UpdateStatus, state: State, cause: &Cause) {
    status.reason = cause.reason.to_string();
    status.message.clone_from(&cause.message);
    status.stalled = state == State::Stalled;
}

/// `old`, the verdict for the bound sandbox, with the update in it.
///
/// The conditions tell of the update unless the old sandbox has a trouble of its own, which a caller may be waiting to
/// hear of, and of which they may be the only record.
pub fn show(old: Verdict<SandboxStatus>, mut update: UpdateStatus) -> Verdict<SandboxStatus> {
    use Reason::*;

    let Verdict { mut state, mut cause, mut fields } = old;
    let is_about_update = matches!(cause.reason, Updating | UpdateFailed);
    update.serving =
        state == State::Ready || (is_about_update && fields.update.as_ref().is_some_and(|earlier| earlier.serving));
    let is_routine = matches!(cause.reason, Starting | SettingUp | WaitingForProbe | CommandRestarting)
        || matches!(cause.reason, Idle | Pausing | Resuming | PausedAtExpiry);
    if state == State::Ready || is_about_update || is_routine {
        let (id, message) = (fields.sandbox_id.as_deref().unwrap_or_default(), &update.message);
        let needs = match update.reason.parse() {
            Ok(Queued | QuotaExceeded) => ". A rolling update needs room for both sandboxes",
            Ok(BudgetSpent) => ". A rolling update needs budget for both sandboxes",
            _ => "",
        };
        (state, cause) = if update.stalled {
            (
                State::Stalled,
                Cause::new(UpdateFailed, format!("Sandbox {id} stays, since its update failed: {message}")),
            )
        } else {
            let message = format!("Sandbox {id} stays until another is Ready: {message}{needs}");
            (State::Progressing, Cause::new(Updating, message))
        };
    }
    fields.update = Some(Box::new(update));
    Verdict { state, cause, fields }
}

/// `shown`, a verdict from [`show`], once an action of the update has failed with the verdict `failure`.
pub fn with_failure(shown: Verdict<SandboxStatus>, failure: Verdict<SandboxStatus>) -> Verdict<SandboxStatus> {
    let mut update = shown.fields.update.as_deref().cloned().unwrap_or_default();
    set_cause(&mut update, failure.state, &failure.cause);
    show(shown, update)
}
