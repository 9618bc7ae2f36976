//! Creating a sandbox. Every check comes before the first change, so a refusal leaves nothing behind.

use std::collections::{BTreeMap, BTreeSet};

use axum::http::StatusCode;
use serde::de::IgnoredAny;

use super::sandboxes::{self, Detail};
use super::{Outcome, Refusal, Reply, Request, account, environments, network, plan, snapshots};
use crate::catalog::{self, DEFAULT_REGION, REGIONS, Region, SIZES, Size};
use crate::control::{Network, Sandbox, Settings, Snapshot, Tags, Volume};
use crate::world::{RUNNING, Sandboxes, World, random_word};

/// Lizard acts on these. Fields that it does not know either are ignored, as there.
const NOT_MODELLED: [&str; 4] = ["lizardToken", "proxy", "repo", "repoWorkflows"];

pub fn create(world: &mut World, request: &Request) -> Outcome {
    for field in NOT_MODELLED {
        if request.optional::<IgnoredAny>(field)?.is_some() {
            return Err(Refusal::not_modelled(format!("the field {field} of a create")));
        }
    }
    let settings = &world.settings;
    let named_project = request.optional::<String>("projectId")?;
    let snapshot = request.optional::<String>("snapshotId")?.map(|id| snapshots::find(world, &id)).transpose()?;
    let default_project = snapshot.map(|snapshot| &snapshot.project).or(settings.projects.first());
    let project = (named_project.clone().or_else(|| default_project.cloned()))
        .ok_or_else(|| Refusal::invalid("projectId is required").code("PROJECT_REQUIRED"))?;
    account::check_project(settings, &project)?;
    account::check_payment(settings)?;

    let lifetime = sandboxes::timeout(request.optional("timeoutMs")?.unwrap_or(0), 0)?;
    let tags = string_map(request, "metadata", 64)?;
    let tags = if settings.drop_metadata { Tags::new() } else { tags };
    let environment = if settings.ignore_environment { None } else { request.optional::<String>("environment")? };
    let mut envs = environments::inherited(settings, environment.as_deref())?;
    envs.extend(string_map(request, "envs", 256)?);
    let network = if settings.ignore_network_limits { Network::Open } else { network::requested(request)? };
    let volume = volume(world, request, &project)?;
    let region = region(settings, request, volume, snapshot)?;
    // A snapshot decides both, whatever is asked for: the SDK sends its default template along.
    let (template, size_name) = match snapshot {
        Some(snapshot) => (snapshot.template.clone(), Some(snapshot.size.clone())),
        None => (template(request, region)?, request.optional("size")?),
    };
    let size = size(settings, size_name, &template, volume)?;
    if let Some(snapshot) = snapshot {
        snapshots::check_restore(snapshot, &project, region.id, volume.is_some())?;
    }

    // What may pass by itself comes after what never will.
    if volume.is_some_and(|volume| volume.attached_to.is_some()) {
        return Err(Refusal::conflict("Volume is already attached to another sandbox"));
    }
    if !account::is_open(settings, region) {
        let message = format!("Region {} takes no new sandboxes for now", region.id);
        return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, message).code("region_unavailable"));
    }
    let volume = volume.map(|volume| volume.id.clone());
    let snapshot = snapshot.map(|snapshot| snapshot.id.clone());
    let lifetime = plan::admit(world, size, region, Some(lifetime).filter(|lifetime| !lifetime.is_zero()))?;

    let sandbox = Sandbox {
        id: Sandboxes::new_id(),
        project,
        status: RUNNING.into(),
        template,
        size: size.name.into(),
        region: region.id.into(),
        tags,
        envs,
        environment,
        started: world.now(),
        deadline: lifetime.map(|lifetime| world.now() + lifetime),
        volume,
        network,
        ports: BTreeSet::new(),
        token: random_word(32),
        forked_from: None,
        trial_end: plan::trial_end(world),
    };
    let mut body = sandboxes::describe(world, &sandbox, Detail::InFlight);
    if named_project.is_none() {
        body["projectDefaulted"] = true.into();
        body["projectName"] = sandbox.project.as_str().into();
    }
    let id = sandbox.id.clone();
    world.start_sandbox(sandbox);
    if let Some(snapshot) = snapshot {
        world.restore(&id, &snapshot);
    }
    Ok(Reply::created(body).starting(id))
}

fn string_map(request: &Request, field: &str, limit: usize) -> Result<BTreeMap<String, String>, Refusal> {
    let map: BTreeMap<_, _> = request.optional(field)?.unwrap_or_default();
    if map.len() > limit {
        return Err(Refusal::invalid(format!("{field} may have at most {limit} entries")));
    }
    Ok(map)
}

fn volume<'a>(world: &'a World, request: &Request, project: &str) -> Result<Option<&'a Volume>, Refusal> {
    let volume = match (request.optional::<String>("volumeId")?, request.optional::<String>("volumeName")?) {
        (None, None) => return Ok(None),
        (Some(id), None) => world.volumes.with_id(project, &id),
        (None, Some(name)) => world.volumes.named(project, &name),
        (Some(_), Some(_)) => return Err(Refusal::invalid("Give volumeId or volumeName, not both")),
    };
    volume.map(Some).ok_or_else(|| Refusal::not_found("Volume"))
}

fn region(
    settings: &Settings,
    request: &Request,
    volume: Option<&Volume>,
    snapshot: Option<&Snapshot>,
) -> Result<&'static Region, Refusal> {
    match (account::requested_region(request)?, volume.and_then(|volume| catalog::region(&volume.region))) {
        (Some(asked), Some(home)) if asked.id != home.id => {
            Err(Refusal::invalid(format!("The volume is in {}, so the sandbox cannot run in {}", home.id, asked.id)))
        }
        (Some(region), _) | (None, Some(region)) => Ok(region),
        (None, None) => {
            let usable =
                |region: &&Region| account::is_open(settings, region) && plan::allows_region(settings.plan, region);
            let snapshots_own = snapshot.and_then(|snapshot| catalog::region(&snapshot.region));
            Ok(snapshots_own.or_else(|| REGIONS.iter().find(usable)).unwrap_or(&DEFAULT_REGION))
        }
    }
}

fn template(request: &Request, region: &Region) -> Result<String, Refusal> {
    let template: String = request.optional("template")?.unwrap_or_else(|| "base".into());
    let available = region.templates();
    if !available.contains(&template.as_str()) {
        let message = format!("Unknown template {template:?} in {}", region.id);
        return Err(Refusal::invalid(message).with("availableTemplates", available));
    }
    Ok(template)
}

fn size(
    settings: &Settings,
    asked: Option<String>,
    template: &str,
    volume: Option<&Volume>,
) -> Result<&'static Size, Refusal> {
    let name = asked.unwrap_or_else(|| plan::default_size(settings.plan).into());
    let size = catalog::size(&name).ok_or_else(|| {
        let known = SIZES.iter().map(|size| size.name).collect::<Vec<_>>().join(", ");
        Refusal::invalid(format!("Unknown size {name:?}. Available: {known}"))
    })?;
    let not_allowed = |message| Refusal::invalid(message).code("SANDBOX_SIZE_NOT_ALLOWED");
    if !size.templates.contains(&template) {
        return Err(
            not_allowed(format!("Size {name} cannot run template {template}")).with("templates", size.templates)
        );
    }
    if volume.is_some() && !size.takes_volume {
        return Err(not_allowed(format!("Size {name} takes no volume")));
    }
    Ok(size)
}
