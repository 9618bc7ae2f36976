//! Operations for protocols in which one timeout says when a sandbox stops, whether it then ends, pauses or sleeps.

use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;
use lizard_crds::{HasStatus, Lifetime, Sandbox};
use serde_json::json;

use super::{
    info::SandboxInfo,
    lifecycle::Sandboxes,
    new_sandbox::Choice,
    pause,
    state::SandboxState::{self, Paused, Pausing, Resuming, Running, Starting},
    timeout::{self, lifetime_of},
    wait::{error_after_waiting, unless_ended, wait_while},
};
use crate::{
    auth::Verb,
    service::{call::Call, conditions::final_error, error::Error},
};

impl Sandboxes {
    /// Resumes or wakes the sandbox, and sees to it that it runs for at least `timeout` more. One that can sleep keeps
    /// its times. A sandbox that needs nothing of this takes only the right to get it.
    pub async fn reconnect<E: From<Error>>(
        &self,
        call: &Call,
        name_or_id: &str,
        timeout: impl Future<Output = Result<Choice<Duration>, E>>,
    ) -> Result<SandboxInfo, E> {
        let sandbox = call.find(Verb::Get, name_or_id).await?;
        let timeout = timeout.await?;
        Ok(self.describe(call, &reconnect(call, sandbox, timeout).await?))
    }

    /// Has the sandbox stop after `timeout`. For one that can sleep, that is its idle timeout from now on.
    pub async fn stop_after<E: From<Error>>(
        &self,
        call: &Call,
        name_or_id: &str,
        timeout: impl Future<Output = Result<Duration, E>>,
    ) -> Result<(), E> {
        let mut sandbox = unless_ended(call.find(Verb::Patch, name_or_id).await?)?;
        let timeout = timeout.await?.max(Duration::from_secs(1));
        if !sandbox.activity().can_sleep() {
            timeout::set(call, sandbox, timeout).await?;
            return Ok(());
        }
        if !sandbox.activity().is_asleep() {
            // The new timeout counts from now, and not from the last call.
            sandbox = call.waker.wake(sandbox, call.objects.deadline()).await?;
        }
        Ok(edit(call, &sandbox, "idleTimeout", sandbox.spec.idle_timeout, Some(lifetime_of(timeout))).await?)
    }

    /// `None` goes back to the namespace's default.
    pub async fn keep_paused_for<E: From<Error>>(
        &self,
        call: &Call,
        name_or_id: &str,
        length: impl Future<Output = Result<Option<Lifetime>, E>>,
    ) -> Result<(), E> {
        let sandbox = unless_ended(call.find(Verb::Patch, name_or_id).await?)?;
        let length = length.await?;
        Ok(edit(call, &sandbox, "keepPausedFor", sandbox.spec.keep_paused_for, length).await?)
    }

    /// Like [`Self::pause`], but a pause that fails is an error. Says whether the sandbox was paused already.
    pub async fn ensure_paused<E: From<Error>>(
        &self,
        call: &Call,
        name_or_id: &str,
        check: impl Future<Output = Result<(), E>>,
    ) -> Result<bool, E> {
        let before: Sandbox = call.find(Verb::Patch, name_or_id).await?;
        check.await?;
        let after = self.pause(call, name_or_id).await?;
        match (after.state, after.pause_error) {
            (Paused, _) => Ok(SandboxState::of(&before) == Paused),
            (_, Some(message)) => Err(Error::upstream(message).into()),
            _ => {
                Err(Error::TimedOut(format!("Sandbox {name_or_id} is not paused yet. The operator goes on trying"))
                    .into())
            }
        }
    }
}

async fn reconnect(call: &Call, sandbox: Sandbox, timeout: Choice<Duration>) -> Result<Sandbox, Error> {
    let mut sandbox = wait_while(call, sandbox, &[Starting, Pausing, Resuming]).await?;
    let (name, runs) = (sandbox.name_any(), SandboxState::of(&sandbox) == Running);
    let (Choice::Chosen(length) | Choice::ClientDefault(length)) = timeout;
    if !sandbox.activity().can_sleep() && time_left(&sandbox).is_some_and(|left| left < length) {
        let extended = async {
            call.authorize::<Sandbox>(Verb::Patch, Some(&name)).await?;
            timeout::set(call, sandbox.clone(), length).await
        };
        match (extended.await, timeout) {
            (Ok(extended), _) => sandbox = extended,
            // A caller that has named no timeout is not turned away for one.
            (Err(Error::Forbidden(_) | Error::LimitReached { .. }), Choice::ClientDefault(_)) => {}
            (Err(error), _) => return Err(error),
        }
    }
    if !runs {
        sandbox = pause::resume(call, &name).await?;
    }
    if SandboxState::of(&sandbox) == Running { Ok(sandbox) } else { Err(error_after_waiting(call, &sandbox).await) }
}

/// `None` if its lifetime is unlimited.
fn time_left(sandbox: &Sandbox) -> Option<Duration> {
    let status = sandbox.status.as_ref()?;
    let lifetime = sandbox.spec.lifetime.or(status.lifetime)?.limit()?.signed().unsigned_abs();
    Some(lifetime.saturating_sub(status.time_run(Timestamp::now())))
}

/// Edits one field of the spec, and takes the edit back if the operator refuses it.
async fn edit(
    call: &Call,
    sandbox: &Sandbox,
    field: &str,
    old: Option<Lifetime>,
    new: Option<Lifetime>,
) -> Result<(), Error> {
    let edited = call.objects.patch_spec(sandbox, json!({field: new})).await?;
    let edited = call.objects.wait_until(edited, Sandbox::is_observed).await?;
    if final_error(&edited).is_some() {
        call.objects.revert(&edited, json!({field: old})).await?;
    } else if edited.is_observed() {
        return Ok(());
    }
    Err(error_after_waiting(call, &edited).await)
}
