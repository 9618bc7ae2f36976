//! Exposing a port, through an ExposedPort that ends with its Sandbox.

use kube::ResourceExt;
use lizard_crds::{ExposedPort, ExposedPortSpec, Reference, Sandbox, names::condition::READY, naming::with_suffix};
use secrecy::ExposeSecret;
use serde_json::json;

use super::{
    call::{Answer, Call, Verb},
    objects::{Kind, Tentative},
    power::Power,
    refusals, sandboxes,
};
use crate::proxy::Refusal;

fn publishes(object: &ExposedPort, sandbox: &Sandbox, port: u16) -> bool {
    object.spec.sandbox_ref.name == sandbox.name_any() && object.spec.port == i32::from(port)
}

/// The reply has the token, which opens every published port of the sandbox. The right to make an ExposedPort does not
/// include reading its Secret, so this also takes the right to exec, with which those ports are in reach anyway.
///
/// A session publishes nothing. It gets the token only for a port that an ExposedPort already names.
pub async fn expose(call: &Call<'_>, id: &str, port: u16) -> Answer {
    let may_publish = call.caller.session.is_none();
    if may_publish {
        call.authorize::<ExposedPort>(Verb::Create, None).await?;
    }
    let sandbox = sandboxes::running(call, Verb::Exec, id).await?;
    let account = call.gateway.accounts.of(&sandbox).await?;
    let (object, tentative) =
        if may_publish { provide(call, &sandbox, port).await? } else { (existing(call, &sandbox, port).await?, None) };
    // Another call may be given the same object, so a hang-up does not take it back. It ends with its Sandbox.
    let is_ours = tentative.map(Tentative::keep).is_some();
    let object = call.until(object, |it| it.verdict(READY).is_some() || refusals::at_once(it).is_some()).await?;
    if is_ours && refusals::at_once(&object).is_some() {
        call.delete(&object).await?;
    }
    let lizard_id = sandbox.lizard_id().filter(|_| object.verdict(READY).is_some());
    let lizard_id = lizard_id.ok_or_else(|| refusals::after_waiting(&object))?;

    // Publishing again changes nothing and gives the token, so the gateway needs no right to read the port's Secret.
    let lizard = account.typed();
    let exposure = lizard.expose_port(&lizard_id.into(), port).await.map_err(refusals::of_lizard)?;
    if !call.all::<ExposedPort>().await?.iter().any(|it| publishes(it, &sandbox, port) && !it.is_deleting()) {
        lizard.unexpose_port(&lizard_id.into(), port).await.map_err(refusals::of_lizard)?;
        return Err(Refusal::new(409, format!("Port {port} was unexposed during this call")));
    }
    Ok(json!({
        "hostname": exposure.hostname,
        "url": exposure.url_with_token.expose_secret(),
        "port": port,
        "accessToken": exposure.token.expose_secret(),
    }))
}

async fn existing(call: &Call<'_>, sandbox: &Sandbox, port: u16) -> Result<ExposedPort, Refusal> {
    let found =
        call.all::<ExposedPort>().await?.into_iter().find(|it| publishes(it, sandbox, port) && !it.is_deleting());
    found.ok_or_else(|| Refusal::new(403, format!("A session cannot publish port {port}: create an ExposedPort first")))
}

/// The ExposedPort for this port. Its name follows from the port, so calls at the same time agree on one.
async fn provide(
    call: &Call<'_>,
    sandbox: &Sandbox,
    port: u16,
) -> Result<(ExposedPort, Option<Tentative<ExposedPort>>), Refusal> {
    let name = with_suffix(&sandbox.name_any(), &port.to_string());
    let sandbox_ref = Reference { name: sandbox.name_any() };
    let spec = ExposedPortSpec { sandbox_ref, port: port.into(), secret_name: None };
    let object = ExposedPort { metadata: call.metadata(&name, sandbox.as_owner()), spec, status: None };
    for _ in 0..3 {
        match call.create(object.clone()).await {
            Ok((made, tentative)) => return Ok((made, Some(tentative))),
            Err(error) if error.code == Some(409) => {}
            Err(error) => return Err(refusals::of_cluster(error)),
        }
        match call.get::<ExposedPort>(&name).await? {
            Some(leaving) if leaving.is_deleting() => drop(call.watch(leaving, |_| false).await),
            Some(existing) if publishes(&existing, sandbox, port) => return Ok((existing, None)),
            Some(_) => break,
            None => {}
        }
    }
    Err(Refusal::new(409, format!("The ExposedPort {name} is for another port, or is still being deleted")))
}

/// A port stays open while any ExposedPort names it, so this deletes them all, or none.
pub async fn unexpose(call: &Call<'_>, id: &str, port: u16) -> Answer {
    let sandbox: Sandbox = call.find(Verb::Get, id).await?;
    let power = Power::of(&sandbox);
    if power == Power::Deleted {
        return Err(refusals::not_found::<Sandbox>(id));
    }
    call.authorize::<ExposedPort>(Verb::Delete, None).await?;
    let mut objects = call.all::<ExposedPort>().await?;
    objects.retain(|it| publishes(it, &sandbox, port));
    for object in &objects {
        call.delete(object).await.or_else(|refusal| if refusal.status == 404 { Ok(()) } else { Err(refusal) })?;
    }
    // A paused sandbox serves nothing, and the operator closes its port when it resumes.
    for object in objects.into_iter().filter(|_| power == Power::Running) {
        if call.watch(object, |_| false).await.is_some() {
            return Err(Refusal::new(504, format!("Port {port} is not closed yet. The operator goes on trying")));
        }
    }
    Ok(json!({"ok": true}))
}
