//! Starting a sandbox, or finding the one that has the name which the caller asks for.

use kube::ResourceExt;
use lizard_crds::{Egress, Network, Sandbox, names::REQUESTED_NAME_ANNOTATION};
use lizard_daemon::cluster;
use tokio::time::Instant;

use super::{
    new_sandbox::{self, NewSandbox, create_env_secret},
    state::SandboxState,
    wait::error_after_waiting,
};
use crate::{
    auth::{Caller, Verb},
    service::{
        call::Call,
        conditions::final_error,
        error::Error,
        objects::{Kind, derived_name, object_name_for, random_name},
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

/// The name of the object, if asking again is to give the same one.
pub fn fixed_name(call: &Call, new: &NewSandbox) -> Option<String> {
    if let Some(requested) = &new.metadata.name {
        return Some(object_name_for(requested));
    }
    // The sandbox ends with its pod or its proxy, so no other may be given it.
    let Caller { pod, login, username, .. } = &*call.caller;
    let owner = pod.as_ref().map(|pod| &pod.uid).or(login.as_ref().map(|login| &login.proxy_id)).unwrap_or(username);
    Some(derived_name("sb", &[owner, new.idempotency_key.as_ref()?]))
}

/// The Sandbox with a name from [`fixed_name`], and whether this call made it. One that sleeps is not woken.
///
/// Other callers may be waiting for the same object, so a hang-up does not take it back. Its lifetime or its idle
/// timeout bounds it.
pub async fn get_or_start(call: &Call, name: &str, new: &NewSandbox) -> Result<(Sandbox, bool), Error> {
    call.audit.set_object(Sandbox::NOUN, name);
    call.authorize::<Sandbox>(Verb::Get, Some(name)).await?;
    let mut made = None;
    while Instant::now() < call.objects.deadline() {
        let sandbox = match call.objects.get::<Sandbox>(name).await? {
            Some(sandbox) if SandboxState::of(&sandbox) == SandboxState::Deleted => {
                clear_away(call, sandbox).await?;
                continue;
            }
            Some(sandbox) => sandbox,
            None => {
                let Some(sandbox) = create_named(call, name, new).await? else { continue };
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
            ensure_as_confined(&sandbox, new)?;
            return Ok((sandbox, is_new));
        }
        if sandbox.is_deleting() || (has_ended && !is_new) {
            continue;
        }
        // One that never started would hand its mistake, or its place in a queue, to every later caller.
        let has_started = sandbox.status.as_ref().is_some_and(|status| status.start_time.is_some());
        let is_discarded = !has_started && (is_named(&sandbox) || new.metadata.name.is_none());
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

/// Whatever else a create asks of a sandbox that exists is left aside, but code must never be taken for confined when it is not.
fn ensure_as_confined(sandbox: &Sandbox, new: &NewSandbox) -> Result<(), Error> {
    let Some(asked) = new.network.as_ref().filter(|asked| asked.egress != Egress::Open) else { return Ok(()) };
    let is_within = |has: &Network| {
        has.egress != Egress::Open && has.allowed_hosts.iter().all(|host| asked.allowed_hosts.contains(host))
    };
    if sandbox.spec.network.as_ref().is_some_and(is_within) {
        return Ok(());
    }
    Err(Error::Conflict(format!(
        "Sandbox {} exists, and was not made with these limits on its network: choose another name",
        sandbox.name_any()
    )))
}

/// `None` if another caller was first.
async fn create_named(call: &Call, name: &str, new: &NewSandbox) -> Result<Option<Sandbox>, Error> {
    // The Secret of an earlier Sandbox with this name may still be there.
    let secret_name = random_name(&format!("{name}-env"));
    let mut object = new_sandbox::build(call, new, name, &secret_name).await?;
    if let Some(requested) = &new.metadata.name {
        object.annotations_mut().insert(REQUESTED_NAME_ANNOTATION.to_owned(), requested.clone());
    }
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
