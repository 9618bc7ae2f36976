//! Starting a sandbox, or finding the one that has the name which the caller asks for.

use kube::ResourceExt;
use lizard_crds::{Sandbox, names::REQUESTED_NAME_ANNOTATION};
use lizard_daemon::cluster;
use tokio::time::Instant;

use super::{
    new_sandbox::{self, NewSandbox, create_env_secret},
    state::SandboxState,
    wait::error_after_waiting,
};
use crate::{
    auth::Verb,
    service::{
        call::Call,
        conditions::final_error,
        error::Error,
        objects::{Kind, object_name_for, random_name},
        ownership::creator,
    },
};

/// Creates the Sandbox, and waits until it runs. If that fails, or the caller hangs up, it is deleted.
pub async fn start(call: &Call, new: NewSandbox) -> Result<Sandbox, Error> {
    let name = random_name("sb");
    let secret_name = format!("{name}-env");
    let object = new_sandbox::build(call, &new, &name, &secret_name).await?;
    let (sandbox, guard) = call.objects.create_guarded(object).await?;
    if !new.env.is_empty() {
        create_env_secret(&call.objects, &secret_name, &sandbox, new.env).await?;
    }
    let sandbox = until_usable(call, sandbox).await?;
    guard.keep();
    Ok(sandbox)
}

/// Waits until a Sandbox that was just made runs. If it does not, it is deleted.
pub async fn until_usable(call: &Call, sandbox: Sandbox) -> Result<Sandbox, Error> {
    let name = sandbox.name_any();
    let Ok(sandbox) = call.objects.wait_until(sandbox, is_settled).await else {
        return Err(Error::Conflict(format!(
            "Sandbox {name} was deleted before it ran, as happens when the pod that asks for it has ended"
        )));
    };
    if !is_usable(&sandbox) {
        // The client may try another region at once, and this object counts against a quota. The guard tries again.
        let _ = call.objects.delete(&sandbox).await;
        return Err(error_after_waiting(call, &sandbox).await);
    }
    Ok(sandbox)
}

/// The Sandbox that callers know as `requested`, and whether this call made it. One that sleeps is not woken.
///
/// Other callers may be waiting for the same object, so a hang-up does not take it back. Its lifetime or its idle
/// timeout bounds it.
pub async fn get_or_start(call: &Call, requested: &str, new: &NewSandbox) -> Result<(Sandbox, bool), Error> {
    let name = object_name_for(requested);
    call.audit.set_object(Sandbox::NOUN, &name);
    call.authorize::<Sandbox>(Verb::Get, Some(&name)).await?;
    let mut made = None;
    while Instant::now() < call.objects.deadline() {
        let sandbox = match call.objects.get::<Sandbox>(&name).await? {
            Some(sandbox) if SandboxState::of(&sandbox) == SandboxState::Deleted => {
                clear_away(call, sandbox).await?;
                continue;
            }
            Some(sandbox) => sandbox,
            None => {
                let Some(sandbox) = create_named(call, requested, &name, new).await? else { continue };
                made = sandbox.uid();
                sandbox
            }
        };
        let is_new = sandbox.uid() == made;
        let Some(sandbox) = call.objects.watch(sandbox, |seen| seen.is_deleting() || is_settled(seen)).await else {
            continue;
        };
        let has_ended = SandboxState::of(&sandbox) == SandboxState::Deleted;
        if is_usable(&sandbox) {
            return Ok((sandbox, is_new));
        }
        if sandbox.is_deleting() || (has_ended && !is_new) {
            continue;
        }
        // One that never started would hand its mistake, or its place in a queue, to every later caller.
        let has_started = sandbox.status.as_ref().is_some_and(|status| status.start_time.is_some());
        let is_discarded = !has_started && is_named(&sandbox);
        if is_discarded && !discard(call, &sandbox).await? {
            continue;
        }
        // What another caller asked for says nothing of this request.
        if is_new || !is_discarded || final_error(&sandbox).is_none() {
            return Err(error_after_waiting(call, &sandbox).await);
        }
    }
    Err(Error::TimedOut(format!("Sandbox {name} is still being deleted or replaced: try again")))
}

/// `None` if another caller was first.
async fn create_named(call: &Call, requested: &str, name: &str, new: &NewSandbox) -> Result<Option<Sandbox>, Error> {
    // The Secret of an earlier Sandbox with this name may still be there.
    let secret_name = random_name(&format!("{name}-env"));
    let mut object = new_sandbox::build(call, new, name, &secret_name).await?;
    object.annotations_mut().insert(REQUESTED_NAME_ANNOTATION.to_owned(), requested.to_owned());
    let (objects, env) = (call.objects.clone(), new.env.clone());
    // In a task of its own, so that a hang-up leaves no Sandbox that waits for its Secret.
    let creating = call.tasks().spawn(async move {
        let sandbox = match objects.create(&object).await {
            Err(error) if error.code == Some(409) => return Ok(None),
            created => created?,
        };
        if !env.is_empty()
            && let Err(error) = create_env_secret(&objects, &secret_name, &sandbox, env).await
        {
            objects.delete(&sandbox).await?;
            return Err(error);
        }
        Ok(Some(sandbox))
    });
    creating.await.unwrap_or_else(|_| Err(Error::Unavailable("The gateway is stopping: try again".to_owned())))
}

/// Frees the name of a Sandbox that is over.
async fn clear_away(call: &Call, sandbox: Sandbox) -> Result<(), Error> {
    if sandbox.metadata.deletion_timestamp.is_none() {
        let name = sandbox.name_any();
        if creator(&sandbox).is_none() {
            return Err(Error::Conflict(format!(
                "Sandbox {name} was declared in Kubernetes and has finished, so it may hold a result: choose another k8s-name"
            )));
        }
        call.authorize::<Sandbox>(Verb::Delete, Some(&name)).await?;
        match call.objects.delete(&sandbox).await {
            Ok(()) | Err(Error::NotFound(_) | Error::Conflict(_)) => {}
            Err(error) => return Err(error),
        }
    }
    call.objects.wait_until_gone(sandbox).await;
    Ok(())
}

/// Deletes it, unless it has changed since it was read, as it has if it started after all. Says whether it is gone.
async fn discard(call: &Call, sandbox: &Sandbox) -> Result<bool, Error> {
    let unchanged = cluster::only_if(sandbox.uid(), sandbox.resource_version());
    match cluster::request(call.objects.api::<Sandbox>().delete(&sandbox.name_any(), &unchanged)).await {
        Ok(_) | Err(cluster::Error { code: Some(404), .. }) => Ok(true),
        // Past the deadline there is no other look, and the caller is owed the reason.
        Err(cluster::Error { code: Some(409), .. }) => Ok(Instant::now() >= call.objects.deadline()),
        Err(error) => Err(error.into()),
    }
}

fn is_named(sandbox: &Sandbox) -> bool {
    sandbox.annotations().contains_key(REQUESTED_NAME_ANNOTATION)
}

fn is_settled(sandbox: &Sandbox) -> bool {
    is_usable(sandbox) || final_error(sandbox).is_some()
}

/// Whether it has started, and the server of its template, if it has one, has answered.
fn is_usable(sandbox: &Sandbox) -> bool {
    match SandboxState::of(sandbox) {
        SandboxState::Starting | SandboxState::Failed | SandboxState::Deleted => false,
        SandboxState::Running if sandbox.spec.readiness_probe.is_some() => {
            sandbox.status.as_ref().is_some_and(|status| status.resume_time.is_some() || status.is_serving())
        }
        _ => true,
    }
}
