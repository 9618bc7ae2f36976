//! The project environment that a sandbox starts with. Only `projectEnvironment: default` gives it the project's own.

use lizard_client as lizard;
use lizard_crds::{Reason, SandboxSpec};

use crate::{
    admission::EffectiveSettings,
    kinds::common::Obstacle,
    object::{Cause, State},
    ownership::sandbox::Intent,
    remote::Choice,
};

/// `None` while the project's environments have yet to be read.
pub fn choose(spec: &SandboxSpec, settings: &EffectiveSettings) -> Result<Option<Choice>, Obstacle> {
    let named = spec.project_environment.as_deref();
    // As Lizard's own tools read it. A fork has its source's variables, and names no environment.
    if named.is_some_and(|name| name.trim().eq_ignore_ascii_case("default")) || spec.fork_of().is_some() {
        return Ok(Some(Choice::default()));
    }
    let choice = settings.isolation.as_ref().map(|isolation| isolation.choose(named));
    choice.transpose().map_err(|cause| (State::Stalled, cause))
}

/// Why `made` must not be bound, if so. A server ignores fields that it does not know.
pub fn unconfirmed(intent: &Intent, made: &lizard::Sandbox) -> Option<Cause> {
    let asked = intent.detail.environment.as_deref()?;
    if made.environment.as_deref().is_some_and(|given| given.trim().eq_ignore_ascii_case(asked.trim())) {
        return None;
    }
    let message = format!(
        "Lizard did not confirm the environment {asked:?}, so the sandbox is deleted rather than run with the variables \
         of the project's default one. Ask Lizard whether the account has named environments. For another try, \
         edit the spec"
    );
    Some(Cause::new(Reason::EnvironmentNotConfirmed, message))
}
