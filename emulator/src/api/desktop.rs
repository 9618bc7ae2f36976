//! The desktop. It is a record with URLs of Lizard's form: no display runs, and nothing is served at them.

use std::ops::RangeInclusive;

use serde_json::json;

use super::{Outcome, Refusal, Reply, Request, guest, ports};
use crate::control::{Desktop, Network};
use crate::world::{World, random_word};

const VIEWER_PORT: u16 = 6080;
const DEFAULT_SIZE: (u32, u32) = (1280, 800);

pub fn start(world: &mut World, request: &Request) -> Outcome {
    let (id, known) = find(world, request)?;
    let width = dimension(request, "width", 640..=3840)?.unwrap_or(DEFAULT_SIZE.0);
    let height = dimension(request, "height", 480..=2160)?.unwrap_or(DEFAULT_SIZE.1);
    let desktop = match known {
        Some(running @ Desktop { running: true, .. }) => running,
        Some(stopped) => Desktop { running: true, width, height, ..stopped },
        None => Desktop { running: true, width, height, password: random_word(8), view_password: random_word(8) },
    };
    world.sandboxes.update_guest(&id, |guest| guest.desktop = Some(desktop));
    get(world, request)
}

pub fn stop(world: &mut World, request: &Request) -> Outcome {
    let (id, known) = find(world, request)?;
    world
        .sandboxes
        .update_guest(&id, |guest| guest.desktop = known.map(|desktop| Desktop { running: false, ..desktop }));
    get(world, request)
}

pub fn get(world: &mut World, request: &Request) -> Outcome {
    let Some(desktop) = find(world, request)?.1 else {
        let (width, height) = DEFAULT_SIZE;
        let body = json!({ "running": false, "width": width, "height": height, "url": null, "viewOnlyUrl": null });
        return Ok(Reply::ok(body));
    };
    let sandbox = guest::running(world, request)?;
    let page = format!("http://{}/vnc.html?token={}", ports::hostname(world, sandbox, VIEWER_PORT), sandbox.token);
    Ok(Reply::ok(json!({
        "running": desktop.running,
        "width": desktop.width,
        "height": desktop.height,
        "url": format!("{page}&password={}", desktop.password),
        "viewOnlyUrl": format!("{page}&password={}&view_only=true", desktop.view_password),
    })))
}

/// The id of a sandbox that can have a desktop, and its desktop if one was ever started.
fn find(world: &World, request: &Request) -> Result<(String, Option<Desktop>), Refusal> {
    let sandbox = guest::running(world, request)?;
    if !sandbox.template.starts_with("desktop") {
        let message = format!("Template {} has no desktop: use the template desktop", sandbox.template);
        return Err(Refusal::invalid(message).code("DESKTOP_NOT_SUPPORTED"));
    }
    if sandbox.network != Network::Open {
        return Err(Refusal::invalid("A sandbox without internet access cannot have a desktop"));
    }
    Ok((sandbox.id.clone(), world.sandboxes.guest(&sandbox.id).and_then(|guest| guest.desktop)))
}

fn dimension(request: &Request, field: &str, range: RangeInclusive<u32>) -> Result<Option<u32>, Refusal> {
    let value = if request.has_body() { request.optional(field)? } else { None };
    if value.is_some_and(|value| !range.contains(&value)) {
        return Err(Refusal::invalid(format!("{field} must be from {} to {}", range.start(), range.end())));
    }
    Ok(value)
}
