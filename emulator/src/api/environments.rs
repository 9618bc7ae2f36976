//! A project's environments: the default one, which every sandbox inherits, and named ones that take its place.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::{Outcome, Refusal, Reply, Request, account};
use crate::control::{EnvironmentAccess, Settings};
use crate::world::World;

const MOST_PER_PROJECT: usize = 20;
const MAX_NAME_LENGTH: usize = 40;
/// Stands in for a project's GitHub access. How Lizard hands that to a sandbox is not known.
const GITHUB_TOKEN: (&str, &str) = ("GITHUB_TOKEN", "ghs_emulator");

type Variables = BTreeMap<String, String>;

pub fn get_default(world: &mut World, request: &Request) -> Outcome {
    check_readable(world, request)?;
    let settings = &world.settings;
    let github = settings.github_access.then(|| {
        let repos = json!([{ "id": 1, "fullName": "example/private" }]);
        json!({ "account": "example", "access": "write", "workflows": false, "enabled": true, "repos": repos })
    });
    Ok(Reply::ok(json!({
        "variables": describe(&settings.default_environment),
        "instructions": { "claudeMd": null, "agentsMd": null },
        "github": github,
    })))
}

pub fn list(world: &mut World, request: &Request) -> Outcome {
    check_readable(world, request)?;
    let settings = &world.settings;
    let row = |id: &str, name: &str, variables: &Variables| json!({ "id": id, "name": name, "default": id == "default", "variableCount": variables.len() });
    let named = settings.environments.iter().map(|(name, variables)| row(&id_of(name), name, variables));
    let all: Vec<_> = [row("default", "Default", &settings.default_environment)].into_iter().chain(named).collect();
    let can_create = settings.environment_access != EnvironmentAccess::DefaultOnly;
    Ok(Reply::ok(json!({ "environments": all, "canCreate": can_create })))
}

pub fn create(world: &mut World, request: &Request) -> Outcome {
    check_readable(world, request)?;
    let settings = &mut world.settings;
    match settings.environment_access {
        EnvironmentAccess::DefaultOnly => return Err(not_enabled()),
        EnvironmentAccess::ReadOnly => return Err(forbidden()),
        _ => {}
    }
    let name: String = request.required("name")?;
    let is_plain = name.chars().all(|letter| letter.is_ascii_alphanumeric() || " ._-".contains(letter));
    if !is_plain || !(1..=MAX_NAME_LENGTH).contains(&name.len()) {
        let rule = format!("up to {MAX_NAME_LENGTH} letters, digits, spaces and . _ -");
        return Err(Refusal::invalid(format!("Invalid environment name {name:?}: use {rule}")));
    }
    if is_default(&name) || settings.environments.contains_key(&name) {
        return Err(Refusal::conflict(format!("An environment named {name:?} already exists in this project")));
    }
    if settings.environments.len() + 1 >= MOST_PER_PROJECT {
        return Err(Refusal::invalid(format!("A project can have at most {MOST_PER_PROJECT} environments")));
    }
    let source = request.optional::<String>("copyFrom")?;
    let variables = source.map(|source| find(settings, &source).cloned()).transpose()?.unwrap_or_default();
    let body = json!({ "id": id_of(&name), "name": name, "variables": describe(&variables) });
    settings.environments.insert(name, variables);
    Ok(Reply::created(body))
}

/// The variables that a new sandbox is given when its create names `environment`.
pub fn inherited(settings: &Settings, environment: Option<&str>) -> Result<Variables, Refusal> {
    match (settings.environment_access, environment) {
        (EnvironmentAccess::Off, None) => return Ok(Variables::new()),
        (EnvironmentAccess::Off, Some(_)) => return Err(not_enabled()),
        _ => {}
    }
    let mut variables = find(settings, environment.unwrap_or("default"))?.clone();
    // It is the project's, whatever the environment.
    if settings.github_access {
        variables.insert(GITHUB_TOKEN.0.into(), GITHUB_TOKEN.1.into());
    }
    Ok(variables)
}

fn find<'a>(settings: &'a Settings, name: &str) -> Result<&'a Variables, Refusal> {
    if is_default(name) {
        return Ok(&settings.default_environment);
    }
    settings.environments.get(name).ok_or_else(|| {
        Refusal::invalid(format!("The project has no environment {name:?}")).code("SANDBOX_ENVIRONMENT_NOT_FOUND")
    })
}

fn check_readable(world: &World, request: &Request) -> Result<(), Refusal> {
    account::project(world, request)?;
    match world.settings.environment_access {
        EnvironmentAccess::Off => Err(Refusal::new(StatusCode::NOT_FOUND, "Not found")),
        EnvironmentAccess::Hidden => Err(forbidden()),
        _ => Ok(()),
    }
}

fn is_default(name: &str) -> bool {
    name.trim().eq_ignore_ascii_case("default")
}

fn id_of(name: &str) -> String {
    format!("env-{name}")
}

fn describe(variables: &Variables) -> Value {
    variables.iter().map(|(key, value)| json!({ "key": key, "value": value })).collect()
}

fn not_enabled() -> Refusal {
    Refusal::new(StatusCode::FORBIDDEN, "Named environments are not available on this account")
        .code("SANDBOX_ENVIRONMENTS_NOT_ENABLED")
}

fn forbidden() -> Refusal {
    Refusal::new(StatusCode::FORBIDDEN, "Forbidden")
}
