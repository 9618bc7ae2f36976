//! Lizard's routes: which operation each is, and what serves it.

use axum::http::HeaderMap;
use axum::http::header::HOST;
use percent_encoding::percent_decode_str;

use super::route::{Params, Route};
use super::{
    Outcome, Refusal, Request, account, create, desktop, environments, exec, files, fork, plan, ports, power,
    sandboxes, snapshots, terminal, traffic, volumes,
};
use crate::control::Operation::{self, *};
use crate::world::World;

pub type Handler = fn(&mut World, &Request) -> Outcome;

/// The first that matches wins: `limits` and `terminal` are not sandbox ids.
const MODELLED: &[(&str, &str, Operation, Handler)] = &[
    ("GET", "/api/projects", ListProjects, account::list_projects),
    ("GET", "/api/projects/{project}", GetProject, account::get_project),
    ("GET", "/api/regions", ListRegions, account::list_regions),
    ("POST", "/api/sandboxes", CreateSandbox, create::create),
    ("GET", "/api/sandboxes", ListSandboxes, sandboxes::list),
    ("GET", "/api/projects/{project}/sandboxes", ListSandboxes, sandboxes::list),
    ("GET", "/api/sandboxes/limits", GetSandboxLimits, plan::limits),
    ("GET", "/api/sandboxes/terminal", OpenTerminal, terminal::open),
    ("GET", "/api/sandboxes/{sandbox}", GetSandbox, sandboxes::get),
    ("DELETE", "/api/sandboxes/{sandbox}", DeleteSandbox, sandboxes::delete),
    ("POST", "/api/sandboxes/{sandbox}/timeout", SetTimeout, sandboxes::set_timeout),
    ("POST", "/api/sandboxes/{sandbox}/expose/{port}", ExposePort, ports::expose),
    ("DELETE", "/api/sandboxes/{sandbox}/expose/{port}", UnexposePort, ports::unexpose),
    ("POST", "/api/sandboxes/{sandbox}/pause", PauseSandbox, power::pause),
    ("POST", "/api/sandboxes/{sandbox}/resume", ResumeSandbox, power::resume),
    ("POST", "/api/sandboxes/{sandbox}/fork", ForkSandbox, fork::fork),
    ("POST", "/api/sandboxes/{sandbox}/exec", Exec, exec::exec),
    ("GET", "/api/sandboxes/{sandbox}/processes", ListProcesses, exec::list),
    ("POST", "/api/sandboxes/{sandbox}/processes/signal", SignalProcess, exec::signal),
    ("POST", "/api/sandboxes/{sandbox}/files", WriteFile, files::write),
    ("GET", "/api/sandboxes/{sandbox}/files", ReadFile, files::read),
    ("DELETE", "/api/sandboxes/{sandbox}/files", RemoveFile, files::remove),
    ("GET", "/api/sandboxes/{sandbox}/files/list", ListFiles, files::list),
    ("GET", "/api/sandboxes/{sandbox}/files/stat", StatFile, files::stat),
    ("POST", "/api/sandboxes/{sandbox}/files/move", MoveFile, files::rename),
    ("POST", "/api/sandboxes/{sandbox}/desktop", StartDesktop, desktop::start),
    ("GET", "/api/sandboxes/{sandbox}/desktop", GetDesktop, desktop::get),
    ("DELETE", "/api/sandboxes/{sandbox}/desktop", StopDesktop, desktop::stop),
    ("POST", "/api/sandboxes/{sandbox}/snapshot", CreateSnapshot, snapshots::create),
    ("GET", "/api/projects/{project}/snapshots", ListSnapshots, snapshots::list),
    ("GET", "/api/sandbox-snapshots", ListSnapshots, snapshots::list),
    ("GET", "/api/sandbox-snapshots/{snapshot}", GetSnapshot, snapshots::get),
    ("DELETE", "/api/sandbox-snapshots/{snapshot}", DeleteSnapshot, snapshots::delete),
    ("POST", "/api/projects/{project}/volumes", CreateVolume, volumes::create),
    ("GET", "/api/projects/{project}/volumes", ListVolumes, volumes::list),
    ("GET", "/api/projects/{project}/volumes/{volume}", GetVolume, volumes::get),
    ("PATCH", "/api/projects/{project}/volumes/{volume}", ResizeVolume, volumes::resize),
    ("DELETE", "/api/projects/{project}/volumes/{volume}", DeleteVolume, volumes::delete),
    ("GET", "/api/projects/{project}/volume-limits", GetVolumeLimits, volumes::limits),
    ("GET", "/api/projects/{project}/sandbox-environment", GetDefaultEnvironment, environments::get_default),
    ("GET", "/api/projects/{project}/sandbox-environments", ListEnvironments, environments::list),
    ("POST", "/api/projects/{project}/sandbox-environments", CreateEnvironment, environments::create),
    ("POST", "/api/projects", NotModelled, not_modelled),
    ("PATCH", "/api/projects/{project}", NotModelled, not_modelled),
    ("DELETE", "/api/projects/{project}", NotModelled, not_modelled),
];

/// The rest of Lizard's API, with any method and anything below: a path, and the segments that may come next.
const NOT_MODELLED: &[(&str, &str)] = &[
    ("/api/sandboxes/{sandbox}", "logs proxy cpu schedules prompt events conversations interrupt"),
    ("/api/sandboxes/{sandbox}/files", "watch"),
    ("/api/projects/{project}", "sandbox-environment sandbox-environments"),
    ("/api/projects/{project}", "addons apps config logs metrics pause resume secrets services variables"),
    ("/api", "sandbox-snapshots sandbox-schedules auth account workspaces billing"),
    ("/api", "apps builds github notifications repos session user users"),
];

/// A request's route, and its handler unless there is no such route.
pub fn find(request: &axum::extract::Request) -> (Route, Option<Handler>) {
    if let Some(route) = traffic_route(request.headers()) {
        return (route, Some(traffic::serve));
    }
    // Split before decoding, so that `%2F` stays inside its segment.
    let segments: Vec<&str> = request.uri().path().split('/').collect();
    for &(method, pattern, operation, handler) in MODELLED {
        if method == request.method()
            && let Some((params, [])) = strip(pattern, &segments)
        {
            return (Route::new(operation, params), Some(handler));
        }
    }
    for &(pattern, names) in NOT_MODELLED {
        if let Some((params, [next, ..])) = strip(pattern, &segments)
            && names.split(' ').any(|name| name == *next)
        {
            return (Route::new(NotModelled, params), Some(not_modelled));
        }
    }
    (Route::new(NoSuchRoute, Params::new()), None)
}

/// The route of a request whose `Host` is that of a sandbox's port.
pub fn traffic_route(headers: &HeaderMap) -> Option<Route> {
    let host = headers.get(HOST)?.to_str().ok()?.to_ascii_lowercase();
    let (sandbox, port) = ports::parse_hostname(&host)?;
    Some(Route::new(PortTraffic, vec![("sandbox", sandbox.into()), ("port", port.into())]))
}

/// Matches the start of a path, and returns the parameters and what is left.
fn strip<'a>(pattern: &'static str, mut segments: &'a [&'a str]) -> Option<(Params, &'a [&'a str])> {
    let mut params = Params::new();
    for expected in pattern.split('/') {
        let segment = *segments.split_off_first()?;
        match expected.strip_prefix('{').and_then(|name| name.strip_suffix('}')) {
            Some(name) if !segment.is_empty() => {
                params.push((name, percent_decode_str(segment).decode_utf8_lossy().into()));
            }
            None if segment == expected => {}
            _ => return None,
        }
    }
    Some((params, segments))
}

fn not_modelled(_: &mut World, request: &Request) -> Outcome {
    Err(Refusal::not_modelled(request.line()))
}
