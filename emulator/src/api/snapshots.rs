//! Snapshots: copies of a sandbox's files, from which others start.

use std::time::Duration;

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::{Outcome, Refusal, Reply, Request, account, guest, power, sandboxes};
use crate::catalog;
use crate::control::{EndCause, Settings, Snapshot};
use crate::world::{BUILDING, READY, World, random_word};

const MAX_POOL_SIZE: u32 = 10;
/// The latency is that of the settings of the moment, so a call that waits has to look again.
const LATENCY_POLL: Duration = Duration::from_millis(20);

pub fn create(world: &mut World, request: &Request) -> Outcome {
    sandboxes::find(world, request)?;
    power::check_backend(&world.settings, "Snapshot")?;
    let name: String = request.required("name")?;
    if name.trim().is_empty() {
        return Err(Refusal::invalid("name is required"));
    }
    let pool_size = request.optional("poolSize")?.unwrap_or(1);
    if !(1..=MAX_POOL_SIZE).contains(&pool_size) {
        return Err(Refusal::invalid(format!("poolSize must be from 1 to {MAX_POOL_SIZE}")));
    }
    let source = guest::running(world, request)?;
    let snapshot = Snapshot {
        id: format!("snap-{}", random_word(16)),
        project: source.project.clone(),
        name,
        status: BUILDING.into(),
        error: None,
        source: source.id.clone(),
        template: source.template.clone(),
        size: source.size.clone(),
        region: source.region.clone(),
        has_volume: source.volume.is_some(),
        pool_size,
        created: world.now(),
    };
    let machine = world.machine(&snapshot.source).ok_or_else(|| Refusal::not_found("Sandbox"))?;
    world.snapshots.insert(snapshot.clone());

    Ok(Reply::later(move |service| async move {
        let copied = machine.image().await.map_err(|error| error.to_string());
        let is_due = |world: &World| world.age(snapshot.created) >= world.settings.snapshot_latency;
        while !is_due(&service.world()) {
            tokio::time::sleep(LATENCY_POLL).await;
        }
        let mut world = service.world();
        world.snapshots.fill(&snapshot.id, copied);
        world.settle_snapshots();
        Ok(Reply::created(describe(&world.settings, world.snapshots.get(&snapshot.id).unwrap_or(&snapshot))))
    }))
}

pub fn list(world: &mut World, request: &Request) -> Outcome {
    let only = request.route.find("project").map(|_| account::project(world, request)).transpose()?;
    let rows = (world.snapshots.oldest_first())
        .filter(|snapshot| account::reaches(&world.settings, &snapshot.project))
        .filter(|snapshot| only.is_none_or(|project| project == snapshot.project))
        .filter(|snapshot| world.age(snapshot.created) >= world.settings.snapshot_list_lag)
        .map(|snapshot| describe(&world.settings, snapshot));
    Ok(Reply::ok(rows.collect()))
}

pub fn get(world: &mut World, request: &Request) -> Outcome {
    Ok(Reply::ok(describe(&world.settings, find(world, request.route.param("snapshot"))?)))
}

pub fn delete(world: &mut World, request: &Request) -> Outcome {
    let id = find(world, request.route.param("snapshot"))?.id.clone();
    world.snapshots.end(&id, world.now(), EndCause::Deleted);
    Ok(Reply::done())
}

pub fn find<'a>(world: &'a World, id: &str) -> Result<&'a Snapshot, Refusal> {
    let snapshot = world.snapshots.get(id).filter(|snapshot| account::reaches(&world.settings, &snapshot.project));
    snapshot.ok_or_else(|| Refusal::not_found("Snapshot"))
}

/// Whether a sandbox in this project and region may start from the snapshot.
pub fn check_restore(snapshot: &Snapshot, project: &str, region: &str, adds_volume: bool) -> Result<(), Refusal> {
    if snapshot.project != project {
        let message = "The snapshot belongs to another project";
        Err(Refusal::new(StatusCode::FORBIDDEN, message).code("SNAPSHOT_SCOPE"))
    } else if snapshot.region != region {
        Err(Refusal::invalid(format!("The snapshot is in {}, so the sandbox cannot run in {region}", snapshot.region)))
    } else if snapshot.has_volume && adds_volume {
        Err(Refusal::invalid("The snapshot holds a copy of a volume, so the sandbox cannot take another"))
    } else if snapshot.status != READY {
        Err(Refusal::conflict(format!("Snapshot is {}", snapshot.status)))
    } else {
        Ok(())
    }
}

fn describe(settings: &Settings, snapshot: &Snapshot) -> Value {
    let size = catalog::size(&snapshot.size);
    json!({
        "id": snapshot.id,
        "name": snapshot.name,
        "projectId": snapshot.project,
        "workspaceId": account::WORKSPACE,
        "region": snapshot.region,
        "sourceSandboxId": snapshot.source,
        "status": snapshot.status,
        "poolSize": snapshot.pool_size,
        "readyCount": if snapshot.status == READY { snapshot.pool_size } else { 0 },
        "error": snapshot.error,
        "cpus": size.map(sandboxes::cpus),
        "memoryMb": size.map(|size| size.memory_mb),
        "createdAt": snapshot.created.checked_add(settings.clock_skew).unwrap_or(snapshot.created).as_millisecond(),
        "scope": "project",
        "createdBy": "emulator-user",
        "sourceVolume": snapshot.has_volume,
    })
}
