//! Waiting for a sandbox to reach a state, and saying why it has not.

use lizard_crds::{HasStatus, Reason, Sandbox, SandboxStatus, names::condition::PAUSED};
use tokio::time::Instant;

use super::state::SandboxState;
use crate::{
    auth::Verb,
    service::{call::Call, conditions, error::Error, objects::Kind, policies::Policies},
};

const LIFETIME_HINT: &str =
    "A lifetime is the timeout plus the time run so far, and the SDK has a default timeout: set a shorter";

/// A sandbox that has ended is not found, as at Lizard. While its object stays, the message says how and when it ended.
pub fn unless_ended(sandbox: Sandbox) -> Result<Sandbox, Error> {
    if SandboxState::of(&sandbox) == SandboxState::Deleted {
        return Err(sandbox.gone());
    }
    Ok(sandbox)
}

/// The sandbox once it has left these states, or the wait is over.
pub async fn wait_while(call: &Call, sandbox: Sandbox, states: &[SandboxState]) -> Result<Sandbox, Error> {
    unless_ended(call.objects.wait_until(sandbox, |sandbox| !states.contains(&SandboxState::of(sandbox))).await?)
}

/// A sandbox that runs, if the caller may do `verb` to it. One that is on its way there is waited for, and one that
/// sleeps is woken.
pub async fn find_running(call: &Call, verb: Verb, name_or_id: &str) -> Result<Sandbox, Error> {
    let on_its_way = [SandboxState::Starting, SandboxState::Resuming];
    let mut sandbox: Sandbox = call.find(verb, name_or_id).await?;
    loop {
        sandbox = unless_ended(call.waker.wake(sandbox, call.objects.deadline()).await?)?;
        // People also come to see why a setup takes so long.
        if call.has_session() && sandbox.status.as_ref().is_some_and(SandboxStatus::is_setting_up) {
            return Ok(sandbox);
        }
        if !on_its_way.contains(&SandboxState::of(&sandbox)) || Instant::now() >= call.objects.deadline() {
            break;
        }
        sandbox = wait_while(call, sandbox, &on_its_way).await?;
    }
    match SandboxState::of(&sandbox) {
        SandboxState::Running => Ok(sandbox),
        SandboxState::Paused
            if let (Some(paused), Some(Reason::BudgetSpent)) =
                (sandbox.current_condition(PAUSED), sandbox.reason())
                && sandbox.activity().can_sleep() =>
        {
            Err(Error::limit_reached(&paused.message))
        }
        SandboxState::Paused => Err(Error::Conflict(format!("Sandbox {name_or_id} is paused: resume it"))),
        SandboxState::Pausing => Err(Error::Conflict(format!("Sandbox {name_or_id} is pausing: resume it"))),
        _ => Err(error_after_waiting(call, &sandbox).await),
    }
}

/// Why the operator has not carried out the sandbox's spec, now that the wait is over.
pub async fn error_after_waiting(call: &Call, sandbox: &Sandbox) -> Error {
    with_lifetime_hint(call, sandbox, conditions::error_after_waiting(sandbox)).await
}

/// A policy speaks of lifetimes, and a caller only of timeouts. If a policy has refused a sandbox whose lifetime is over
/// its limit, this adds how the two relate.
pub async fn with_lifetime_hint(call: &Call, sandbox: &Sandbox, error: Error) -> Error {
    let (Error::Forbidden(message), Some(Reason::NotAllowed), Some(lifetime)) =
        (&error, sandbox.reason(), sandbox.spec.lifetime)
    else {
        return error;
    };
    let max_lifetime = Policies::read(&call.objects).await.ok().and_then(|policies| policies.max_lifetime());
    if max_lifetime.is_some_and(|max_lifetime| lifetime > max_lifetime) {
        return Error::Forbidden(format!("{message}. {LIFETIME_HINT}"));
    }
    error
}
