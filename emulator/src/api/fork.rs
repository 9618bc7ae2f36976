//! Forks. Lizard copies a sandbox's memory and processes too, and the emulator only its files.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::sandboxes::{self, Detail};
use super::{Outcome, Refusal, Reply, Request, account, guest, plan, power};
use crate::catalog;
use crate::control::Sandbox;
use crate::isolation::Image;
use crate::world::{Sandboxes, World, random_word};

const MOST_COPIES: u32 = 100;

pub fn fork(world: &mut World, request: &Request) -> Outcome {
    sandboxes::find(world, request)?;
    power::check_backend(&world.settings, "Fork")?;
    account::check_payment(&world.settings)?;
    let count = request.optional("count")?.unwrap_or(1);
    if !(1..=MOST_COPIES).contains(&count) {
        return Err(Refusal::invalid(format!("count must be from 1 to {MOST_COPIES}")));
    }
    let timeout = sandboxes::timeout(request.optional("timeoutMs")?.unwrap_or(0), 0)?;
    let source = guest::running(world, request)?.clone();
    if source.volume.is_some() {
        return Err(Refusal::conflict("A sandbox with a volume attached cannot be forked"));
    }
    let inherited = source.deadline.map(|deadline| deadline.duration_since(source.started));
    let lifetime = if timeout.is_zero() { inherited } else { Some(timeout) };
    let machine = world.machine(&source.id).ok_or_else(|| Refusal::not_found("Sandbox"))?;

    Ok(Reply::later(move |service| async move {
        let image = machine.image().await?;
        let mut world = service.world();
        let entry = |_| match start_copy(&mut world, &source, lifetime, image.clone()) {
            Ok(sandbox) => json!({ "sandbox": sandbox }),
            Err(refusal) => json!({ "error": refusal.words() }),
        };
        Ok(Reply::created((0..count).map(entry).collect()))
    }))
}

/// Whether Lizard's forks keep their source's `metadata` is not known. These do, which is the harder case for a caller
/// that finds its sandboxes by their tags.
fn start_copy(
    world: &mut World,
    source: &Sandbox,
    lifetime: Option<SignedDuration>,
    image: Image,
) -> Result<Value, Refusal> {
    let (size, region) = catalog::size(&source.size)
        .zip(catalog::region(&source.region))
        .ok_or_else(|| Refusal::conflict("The source has no known size and region"))?;
    let lifetime = plan::admit(world, size, region, lifetime)?;
    let sandbox = Sandbox {
        id: Sandboxes::new_id(),
        started: world.now(),
        deadline: lifetime.map(|lifetime| world.now() + lifetime),
        ports: BTreeSet::new(),
        token: random_word(32),
        forked_from: Some(source.id.clone()),
        trial_end: plan::trial_end(world),
        ..source.clone()
    };
    let (id, body) = (sandbox.id.clone(), sandboxes::describe(world, &sandbox, Detail::InFlight));
    world.start_sandbox(sandbox);
    world.machine_from(&id, image);
    Ok(body)
}
