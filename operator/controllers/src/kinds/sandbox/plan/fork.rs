//! Where the start of a fork differs from any other.
//!
//! ```text
//! fork, with a deadline of --create-window --> Lizard answers --> bind --> move the deadline --> steps, Ready
//!                                          \-> no answer: it ends by itself, and another is asked for
//! ```
//!
//! A fork takes no tags, so one whose answer is lost cannot be found, and that first deadline is all that ends it.

use lizard_client::NewSandbox;
use lizard_crds::{Reason, SandboxStatus};
use lizard_daemon::time::Moment;

use super::{deadline, lifetime::LifetimeState, time_limits::TOLERANCE};
use crate::{
    kinds::{
        common::Obstacle,
        sandbox::{Action, NewFork, Observed, fork::SourceState},
    },
    object::{Cause, State},
    ownership::sandbox::{ForkSource, Intent},
    quota::SandboxRequest,
    remote::{RemoteSandbox, Tags},
};

/// What it inherits, or what it waits for or stalls on. `None` if it is no fork.
pub fn source<'a>(observed: &'a Observed) -> Result<Option<&'a ForkSource>, Obstacle> {
    let Some((name, state)) = observed.object.fork_of().zip(observed.fork_source.as_ref()) else { return Ok(None) };
    if let Some(cause) = &observed.mismatch {
        return Err((State::Stalled, cause.clone()));
    }
    match state {
        SourceState::Ready(source) => Ok(Some(source)),
        SourceState::NotReady(why) => {
            let message = format!("Waiting to fork Sandbox {name:?}, which {why}");
            Err((State::Progressing, Cause::new(Reason::WaitingForSandbox, message)))
        }
        SourceState::HasVolume => {
            let message = format!(
                "Sandbox {name:?} has a Volume, and Lizard forks no such sandbox. To go on, remove memory, so that \
                 only its disk is copied"
            );
            Err((State::Stalled, Cause::new(Reason::SourceHasVolume, message)))
        }
    }
}

/// `request`, with what a fork inherits in place of any default.
pub fn request<'a>(observed: &'a Observed, request: SandboxRequest<'a>) -> SandboxRequest<'a> {
    let Ok(Some(source)) = source(observed) else { return request };
    SandboxRequest {
        template: Some(&source.template),
        size: Some(&source.size),
        region: source.region.as_deref(),
        network: source.network.as_ref(),
        environment: source.environment.as_deref(),
        ..request
    }
}

/// Has `new` describe the fork, if `intent` is for one, so that it is judged and claims room as what it will be.
pub fn inherit(intent: &Intent, new: &mut NewSandbox) {
    if let Some(source) = &intent.detail.fork {
        new.template.clone_from(&source.template);
        new.size.clone_from(&source.size);
        new.region.clone_from(&source.region);
    }
}

/// The action that makes `new`.
pub fn action(observed: &Observed, intent: &Intent, new: Box<NewSandbox>, tags: Tags) -> Action {
    let Some(source) = &intent.detail.fork else { return Action::Create(new) };
    let timeout = new.timeout.min(observed.settings.create_window.unsigned_abs());
    let source = source.sandbox_id.as_str().into();
    Action::Fork(Box::new(NewFork { source, timeout, tags, size: new.size, region: new.region }))
}

/// Whether `made` is a fork that would most likely end before its deadline could be moved. Another is better than a loss.
pub fn is_too_late_to_bind(observed: &Observed, intent: &Intent, made: &RemoteSandbox) -> bool {
    let Observed { settings, occasion, .. } = *observed;
    let (Some(_), Some(held)) = (&intent.detail.fork, made.deadline()) else { return false };
    let margin = settings.create_window.min(settings.pause_margin()) / 4;
    let wanted = deadline::target(&LifetimeState::of(observed, intent), settings, occasion.now);
    held < occasion.now.plus(margin) && held < wanted.minus(TOLERANCE)
}

/// The `fields` of a binding, with what a fork has inherited. Lizard's answer need not repeat that.
pub fn inherited(intent: &Intent, fields: SandboxStatus) -> SandboxStatus {
    let Some(source) = intent.detail.fork.as_deref().cloned() else { return fields };
    let ForkSource { template, size, region, network, .. } = source;
    SandboxStatus { template: Some(template), size: Some(size), region, network, ..fields }
}
