//! The list of routes. What is not on it reaches neither the cluster's objects nor Lizard.

use futures::{FutureExt, future::BoxFuture};
use http::request::Parts;
use percent_encoding::percent_decode_str;

use super::{
    context::{Context, Reply},
    create,
    error::E2bError,
    filesystem, headers, interpreter, listing, processes, sandboxes, snapshots, transfer, volumes,
};
use crate::{
    proxy::Upload,
    service::{
        Operation::{self, *},
        is_plain_name, not_a_plain_name,
    },
};

type Handler = fn(Context, Upload) -> BoxFuture<'static, Reply>;

macro_rules! routes {
    ($($route:literal => $operation:expr, $handler:path;)+) => {
        &[$(($route, $operation, |context, body| $handler(context, body).boxed())),+]
    };
}

const ROUTES: &[(&str, Operation, Handler)] = routes! {
    "POST process.Process/Start" => Guest("exec"), processes::start;
    "POST process.Process/Connect" => Guest("attach"), processes::attach;
    "POST process.Process/List" => Guest("list_processes"), processes::list;
    "POST process.Process/SendSignal" => Guest("signal"), processes::signal;
    "POST process.Process/SendInput" => Guest("send_input"), processes::send_input;
    "POST process.Process/StreamInput" => Guest("send_input"), processes::stream_input;
    "POST process.Process/CloseStdin" => Guest("close_input"), processes::close_input;
    "POST process.Process/Update" => Guest("resize_terminal"), processes::resize;
    "GET files" => Guest("read_file"), transfer::download;
    "POST files" => Guest("write_file"), transfer::upload;
    "POST filesystem.Filesystem/Stat" => Guest("stat_file"), filesystem::stat;
    "POST filesystem.Filesystem/ListDir" => Guest("list_files"), filesystem::list;
    "POST filesystem.Filesystem/MakeDir" => Guest("make_folder"), filesystem::make_folder;
    "POST filesystem.Filesystem/Move" => Guest("move_file"), filesystem::rename;
    "POST filesystem.Filesystem/Remove" => Guest("remove_file"), filesystem::remove;
    "POST filesystem.Filesystem/WatchDir" => Guest("watch_files"), filesystem::watch;
    "POST filesystem.Filesystem/CreateWatcher" => Guest("watch_files"), filesystem::create_watcher;
    "POST filesystem.Filesystem/GetWatcherEvents" => Guest("read_watch"), filesystem::read_watcher;
    "POST filesystem.Filesystem/RemoveWatcher" => Guest("stop_watch"), filesystem::remove_watcher;
    "GET health" => Guest("health"), sandboxes::health;
    "POST execute" => Guest("run_code"), interpreter::run_code;
    "POST contexts" => Guest("create_context"), interpreter::create_context;
    "GET contexts" => Guest("list_contexts"), interpreter::list_contexts;
    "DELETE contexts/{id}" => Guest("remove_context"), interpreter::remove_context;
    "POST contexts/{id}/restart" => Guest("restart_context"), interpreter::restart_context;

    "POST sandboxes" => Create, create::create;
    "POST v2/sandboxes" => Create, create::create;
    "GET v2/sandboxes" => List, listing::list;
    "GET sandboxes/{sandbox}" => Get, sandboxes::get;
    "DELETE sandboxes/{sandbox}" => Kill, sandboxes::kill;
    "POST sandboxes/{sandbox}/connect" => Resume, sandboxes::connect;
    "POST v2/sandboxes/{sandbox}/connect" => Resume, sandboxes::connect;
    "POST sandboxes/{sandbox}/fork" => Fork, sandboxes::fork;
    "POST sandboxes/{sandbox}/timeout" => Timeout, sandboxes::set_timeout;
    "POST sandboxes/{sandbox}/pause" => Pause, sandboxes::pause;
    "PUT sandboxes/{sandbox}/paused-retention" => Timeout, sandboxes::set_paused_retention;
    "GET sandboxes/{sandbox}/metrics" => Guest("usage"), sandboxes::metrics;
    "POST sandboxes/{sandbox}/snapshots" => CreateSnapshot, snapshots::create;
    "GET snapshots" => ListSnapshots, snapshots::list;
    "DELETE templates/{id}" => DeleteSnapshot, snapshots::delete;
    "GET templates/aliases/{id}" => GetTemplate, snapshots::template_exists;
    "POST volumes" => CreateVolume, volumes::create;
    "GET volumes" => ListVolumes, volumes::list;
    "GET volumes/{id}" => GetVolume, volumes::get;
    "DELETE volumes/{id}" => DeleteVolume, volumes::delete;
};

/// The first parts of the paths of calls into a sandbox, and of those to the control plane.
const INTO_SANDBOX: [&str; 6] = ["process.Process", "filesystem.Filesystem", "files", "health", "execute", "contexts"];
const CONTROL_PLANE: [&str; 9] =
    ["sandboxes", "v2", "v3", "snapshots", "templates", "default-templates", "volumes", "volumecontent", "secrets"];

pub struct Route {
    pub operation: Operation,
    pub handler: Handler,
    /// It has only letters, digits, `-`, `_` and `.`.
    pub sandbox: Option<String>,
    pub id: String,
}

/// The SDKs join their URLs by concatenation, so a slash at the end of that gives two here.
fn segments(path: &str) -> Vec<&str> {
    path.trim_start_matches('/').split('/').collect()
}

pub fn claims(path: &str) -> bool {
    segments(path).first().is_some_and(|first| INTO_SANDBOX.contains(first) || CONTROL_PLANE.contains(first))
}

pub fn is_into_sandbox(path: &str) -> bool {
    INTO_SANDBOX.contains(&segments(path)[0])
}

pub fn find(head: &Parts) -> Result<Route, E2bError> {
    let segments = segments(head.uri.path());
    // Its path is that of a template with the name "tags".
    if segments == ["templates", "tags"] {
        return Err(not_served(&segments));
    }
    for &(route, operation, handler) in ROUTES {
        let Some(pattern) = route.strip_prefix(head.method.as_str()).and_then(|rest| rest.strip_prefix(' ')) else {
            continue;
        };
        let pairs = || pattern.split('/').zip(segments.iter().copied());
        let is_match = pattern.split('/').count() == segments.len()
            && pairs().all(|(expected, segment)| expected == segment || expected.starts_with('{'));
        if !is_match {
            continue;
        }
        let part = |name| pairs().find(|(expected, _)| *expected == name).map(|(_, segment)| segment);
        let sandbox =
            if is_into_sandbox(head.uri.path()) { headers::sandbox(&head.headers) } else { part("{sandbox}") };
        if sandbox.is_some_and(|sandbox| !is_plain_name(sandbox)) {
            return Err(not_a_plain_name("The id of a sandbox").into());
        }
        let id = percent_decode_str(part("{id}").unwrap_or_default()).decode_utf8_lossy().into_owned();
        return Ok(Route { operation, handler, sandbox: sandbox.map(str::to_owned), id });
    }
    Err(not_served(&segments))
}

/// Never 404, which the SDKs would take for a sandbox, a file or a template that is missing.
fn not_served(segments: &[&str]) -> E2bError {
    match segments {
        ["sandboxes", _, "network"] => E2bError::unsupported(
            "Lizard fixes a sandbox's network when it starts",
            "take a snapshot, and create a sandbox from that with the network that you want",
        ),
        ["templates" | "default-templates", ..] | ["v2" | "v3", "templates", ..] => E2bError::unsupported(
            "Lizard builds no custom images, so templates are neither built, listed nor tagged here",
            "declare a SandboxTemplate with this name, with setup commands or a snapshot, and see those that there are \
             with `kubectl get sandboxtemplates`",
        ),
        ["volumecontent", ..] => E2bError::unsupported(
            "Lizard reaches a volume's files only through a sandbox",
            "mount the volume at /workspace, and use that sandbox's files",
        ),
        ["secrets", ..] => E2bError::unsupported(
            "Lizard stores no secrets for sandboxes",
            "pass them in envs, or name a Kubernetes Secret in the env of a SandboxTemplate",
        ),
        _ => E2bError::new(
            403,
            "The gateway serves only the routes that E2B's SDKs call for sandboxes, snapshots and volumes: check the \
             method and the path",
        ),
    }
}
