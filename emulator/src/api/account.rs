//! Projects, regions, and whether the account has paid.

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::{Outcome, Refusal, Reply, Request};
use crate::catalog::{self, DEFAULT_REGION, REGIONS, Region};
use crate::control::Settings;
use crate::world::World;

pub const WORKSPACE: &str = "emulator-workspace";
/// A reserved name, so that nobody is sent to pay a real bill.
const BILLING_URL: &str = "https://lizard.example/billing";

pub fn list_projects(world: &mut World, request: &Request) -> Outcome {
    let projects = if covers_workspace(request) { world.settings.projects.as_slice() } else { &[] };
    Ok(Reply::ok(projects.iter().map(|id| describe_project(id)).collect()))
}

pub fn get_project(world: &mut World, request: &Request) -> Outcome {
    Ok(Reply::ok(describe_project(project(world, request)?)))
}

fn describe_project(id: &str) -> Value {
    json!({ "id": id, "slug": id, "name": id, "workspaceId": WORKSPACE })
}

/// Whether a listing's `?workspaceId=`, if it has one, is the one workspace that there is.
pub fn covers_workspace(request: &Request) -> bool {
    request.query("workspaceId").is_none_or(|id| id == WORKSPACE)
}

pub fn reaches(settings: &Settings, project: &str) -> bool {
    settings.projects.iter().any(|id| id == project)
}

pub fn check_project(settings: &Settings, project: &str) -> Result<(), Refusal> {
    reaches(settings, project).then_some(()).ok_or_else(|| Refusal::not_found("Project"))
}

/// The project in the path.
pub fn project<'a>(world: &World, request: &'a Request) -> Result<&'a str, Refusal> {
    let project = request.route.param("project");
    check_project(&world.settings, project).map(|()| project)
}

pub fn list_regions(world: &mut World, _: &Request) -> Outcome {
    let describe = |region: &Region| {
        json!({
            "id": region.id, "name": region.id, "label": region.label, "country": region.country, "city": region.city,
            "available": is_open(&world.settings, region), "isDefault": region.id == DEFAULT_REGION.id,
        })
    };
    Ok(Reply::ok(REGIONS.iter().map(describe).collect()))
}

pub fn is_open(settings: &Settings, region: &Region) -> bool {
    !settings.closed_regions.iter().any(|id| id == region.id)
}

/// The `region` of the body.
pub fn requested_region(request: &Request) -> Result<Option<&'static Region>, Refusal> {
    let Some(id) = request.optional::<String>("region")? else { return Ok(None) };
    catalog::region(&id).map(Some).ok_or_else(|| {
        let known = REGIONS.iter().map(|region| region.id).collect::<Vec<_>>().join(", ");
        Refusal::invalid(format!("Unknown region {id:?}. Available: {known}"))
    })
}

/// Refuses a create unless the account is in good standing.
pub fn check_payment(settings: &Settings) -> Result<(), Refusal> {
    let Some(status) = settings.payment_required.as_deref() else { return Ok(()) };
    let (code, remedy, link, page) = match status {
        "past_due" | "paused" => ("UNPAID_INVOICE", "Pay the open invoice", "invoiceUrl", "invoice"),
        "grace" | "frozen" | "card_required" | "credits_required" => {
            ("INSUFFICIENT_CREDITS", "Add credits", "topupUrl", "credits")
        }
        _ => ("PAYMENT_REQUIRED", "Start a plan", "subscribeUrl", "subscribe"),
    };
    Err(Refusal::code_first(StatusCode::PAYMENT_REQUIRED, code, format!("{remedy} to create resources"))
        .with("status", status)
        .with("billingUrl", BILLING_URL)
        .with(link, format!("{BILLING_URL}/{page}")))
}
