//! The list of routes. What is not on it reaches neither the cluster's objects nor Lizard.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    body::Body,
    extract::Request,
    handler::Handler,
    response::Response,
    routing::{MethodRouter, any},
};
use futures::{FutureExt, future::Either};
use http::{Method, Uri};
use hyper::service::Service as _;
use hyper_util::service::TowerToHyperService;

use super::{
    endpoint::{Refuse, RouterState, Serve},
    guest::{self, GuestRoute},
    port_forward, ports, projects,
    request::segments,
    sandboxes, snapshots, volumes,
};
use crate::{
    proxy::ApiError,
    service::{Operation, Service, is_plain_name, not_a_plain_name},
};

pub struct LizardApi {
    router: TowerToHyperService<Router>,
    state: RouterState,
}

impl LizardApi {
    pub fn new(service: Arc<Service>, stall_timeout: Duration) -> Self {
        let state = RouterState { service, stall_timeout };
        let router = Router::new()
            .merge(sandbox_routes())
            .merge(guest_routes())
            .merge(volume_routes())
            .merge(snapshot_routes())
            .fallback(unlisted())
            .with_state(state.clone());
        Self { router: TowerToHyperService::new(router), state }
    }

    /// Only a path in its plain form reaches the router, so that no escape or dot can make it name something else.
    pub fn answer(&self, mut request: Request<Body>) -> impl Future<Output = Response> + Send + use<> {
        if !segments(request.uri()).all(is_plain_name) {
            let refuse = Refuse(not_a_plain_name("Each part of the path").into());
            return Either::Left(refuse.call(request, self.state.clone()));
        }
        // The SDK joins its URL by concatenation, so a slash at the end of that gives two here.
        if let Some(uri) = without_extra_slashes(request.uri()) {
            *request.uri_mut() = uri;
        }
        Either::Right(self.router.call(request).map(|Ok(response)| response))
    }
}

/// `None` if the path starts with one slash only.
fn without_extra_slashes(uri: &Uri) -> Option<Uri> {
    let rest = uri.path_and_query()?.as_str().strip_prefix("//")?;
    format!("/{}", rest.trim_start_matches('/')).parse().ok()
}

// A project in a path is ignored: the caller's namespace takes its place.
fn sandbox_routes() -> Router<RouterState> {
    let list = Serve(Operation::List, sandboxes::list);
    let kill = Serve(Operation::Kill, sandboxes::kill);
    let terminal = Operation::Guest("terminal");
    let no_schedules = left_out("schedules", "run the agent from a CronJob");
    Router::new()
        .route("/api/projects", only().get(Serve(Operation::Projects, projects::list)))
        .route("/api/projects/{project}/sandboxes", only().get(list.clone()))
        .route("/api/sandboxes", only().get(list).post(Serve(Operation::Create, sandboxes::create)))
        .route("/api/sandboxes/{sandbox}", only().get(Serve(Operation::Get, sandboxes::get)).delete(kill.clone()))
        // To a GET these two paths mean something else at Lizard, but a Sandbox can have either name.
        .route("/api/sandboxes/limits", only().delete(kill.clone()))
        .route("/api/sandboxes/terminal", only().get(Serve(terminal, guest::terminal_by_query)).delete(kill))
        // Not Lizard's form: the API server's proxy drops the query of a WebSocket.
        .route("/api/sandboxes/{sandbox}/terminal", only().get(Serve(terminal, guest::terminal_by_path)))
        .route(
            "/api/sandboxes/{sandbox}/port-forward/{port}",
            only().get(Serve(Operation::Guest("port_forward"), port_forward::open)),
        )
        .route("/api/sandboxes/{sandbox}/timeout", only().post(Serve(Operation::Timeout, sandboxes::set_timeout)))
        // Not Lizard's: `kubectl lizard proxy` has no right to make the Secret with a create's variables.
        .route("/api/sandboxes/{sandbox}/env", only().put(Serve(Operation::SupplyEnv, sandboxes::supply_env)))
        .route("/api/sandboxes/{sandbox}/pause", only().post(Serve(Operation::Pause, sandboxes::pause)))
        .route("/api/sandboxes/{sandbox}/resume", only().post(Serve(Operation::Resume, sandboxes::resume)))
        .route(
            "/api/sandboxes/{sandbox}/expose/{port}",
            only().post(Serve(Operation::Expose, ports::expose)).delete(Serve(Operation::Unexpose, ports::unexpose)),
        )
        .route("/api/sandboxes/{sandbox}/fork", only().post(Serve(Operation::Fork, sandboxes::fork)))
        .route("/api/sandboxes/{sandbox}/schedules", any(no_schedules.clone()))
        .route("/api/sandbox-schedules", any(no_schedules.clone()))
        .route("/api/sandbox-schedules/{*rest}", any(no_schedules))
}

/// The routes that act inside a sandbox, and are streamed to Lizard.
fn guest_routes() -> Router<RouterState> {
    let route = |name, method, path, parameters| GuestRoute { name, method, path, parameters };
    let routes = [
        route("exec", Method::POST, "exec", &[]),
        route("list_processes", Method::GET, "processes", &[]),
        route("signal", Method::POST, "processes/signal", &[]),
        route("logs", Method::GET, "logs", &["tail"]),
        route("write_file", Method::POST, "files", &[]),
        route("read_file", Method::GET, "files", &["path", "user"]),
        route("remove_file", Method::DELETE, "files", &[]),
        route("list_files", Method::GET, "files/list", &["path", "user"]),
        route("stat_file", Method::GET, "files/stat", &["path", "user"]),
        route("move_file", Method::POST, "files/move", &[]),
        route("watch_files", Method::POST, "files/watch", &[]),
        route("read_watch", Method::GET, "files/watch/events", &["watcherId"]),
        route("stop_watch", Method::DELETE, "files/watch", &["watcherId"]),
        route("start_desktop", Method::POST, "desktop", &[]),
        route("get_desktop", Method::GET, "desktop", &[]),
        route("stop_desktop", Method::DELETE, "desktop", &[]),
    ];
    let mut paths = std::collections::BTreeMap::new();
    for route in routes {
        let path = route.path;
        let method = route.method.clone().try_into().expect("axum can route GET, POST and DELETE");
        let operation = Operation::Guest(route.name);
        let handler = move |service, call, request| guest::relay(service, call, request, route);
        let methods = paths.remove(path).unwrap_or_else(only).on(method, Serve(operation, handler));
        paths.insert(path, methods);
    }
    let add = |router: Router<_>, (path, methods)| router.route(&format!("/api/sandboxes/{{sandbox}}/{path}"), methods);
    paths.into_iter().fold(Router::new(), add)
}

fn volume_routes() -> Router<RouterState> {
    Router::new()
        .route(
            "/api/projects/{project}/volumes",
            only()
                .get(Serve(Operation::ListVolumes, volumes::list))
                .post(Serve(Operation::CreateVolume, volumes::create)),
        )
        .route(
            "/api/projects/{project}/volumes/{id}",
            only()
                .get(Serve(Operation::GetVolume, volumes::get))
                .patch(Serve(Operation::ResizeVolume, volumes::resize))
                .delete(Serve(Operation::DeleteVolume, volumes::delete)),
        )
        .route("/api/projects/{project}/volume-limits", only().get(Serve(Operation::VolumeLimits, volumes::limits)))
}

fn snapshot_routes() -> Router<RouterState> {
    let list = Serve(Operation::ListSnapshots, snapshots::list);
    let no_pools = left_out("warm pools and scopes of snapshots", "restore the snapshot as it is");
    Router::new()
        .route("/api/sandboxes/{sandbox}/snapshot", only().post(Serve(Operation::CreateSnapshot, snapshots::create)))
        .route("/api/projects/{project}/snapshots", only().get(list.clone()))
        .route("/api/sandbox-snapshots", only().get(list))
        .route(
            "/api/sandbox-snapshots/{id}",
            only()
                .get(Serve(Operation::GetSnapshot, snapshots::get))
                .delete(Serve(Operation::DeleteSnapshot, snapshots::delete))
                .patch(no_pools.clone()),
        )
        .route("/api/sandbox-snapshots/{id}/pause", only().post(no_pools.clone()))
        .route("/api/sandbox-snapshots/{id}/resume", only().post(no_pools))
}

/// A path that has only the methods that are added to this. axum would otherwise answer 405 to the others, without
/// authentication or audit, and serve a HEAD as a GET.
fn only() -> MethodRouter<RouterState> {
    any(unlisted()).head(unlisted())
}

/// Not 404, which the SDK would take for a sandbox that has gone.
fn unlisted() -> Refuse {
    let message = "The gateway serves only sandboxes, volumes and snapshots. For anything else, such as the account, \
                   its keys and its bills, call Lizard with a key of your own";
    Refuse(ApiError::new(403, message))
}

fn left_out(what: &str, instead: &str) -> Refuse {
    Refuse(ApiError::new(501, format!("The gateway has no {what}: {instead}")))
}

#[cfg(test)]
mod tests {
    use axum::{Json, routing::post};
    use lizard_daemon::cluster::Scope;
    use serde_json::json;

    use super::*;
    use crate::service::{Config, Metrics};

    /// An API server that takes every token for a ServiceAccount's, and grants it nothing.
    fn api_server() -> kube::Client {
        let user = json!({"username": "system:serviceaccount:team:agent"});
        let token =
            json!({"spec": {}, "status": {"authenticated": true, "audiences": ["lizard-gateway"], "user": user}});
        let access = json!({"spec": {}, "status": {"allowed": false}});
        let router: Router = Router::new()
            .route("/apis/authentication.k8s.io/v1/tokenreviews", post(Json(token)))
            .route("/apis/authorization.k8s.io/v1/subjectaccessreviews", post(Json(access)));
        kube::Client::new(router, "team")
    }

    /// The reply to a request such as `GET /api/sandboxes`, and the verb under which it was counted.
    async fn send(request: &str) -> (Response, String) {
        let metrics = Arc::new(Metrics::default());
        let service = Service::new(Config {
            kube: api_server(),
            scopes: vec![Scope::Cluster],
            own_account: None,
            accounts_namespace: None,
            operator_timeout: Duration::ZERO,
            tasks: Default::default(),
            metrics: metrics.clone(),
            mirror: None,
            limits: None,
        });
        let (method, uri) = request.split_once(' ').unwrap();
        let request = Request::builder().method(method).uri(uri).header("x-api-key", "a.b.c");
        let request = request.header("upgrade", "websocket").body(Body::empty()).unwrap();
        let response = LizardApi::new(Arc::new(service), Duration::ZERO).answer(request).await;

        let families = metrics.gather();
        let requests = families.iter().find(|family| family.name() == "lizard_gateway_requests_total").unwrap();
        let verb = requests.get_metric()[0].get_label().iter().find(|label| label.name() == "verb").unwrap();
        (response, verb.value().to_owned())
    }

    #[tokio::test]
    async fn only_listed_routes_in_their_plain_form_pass() {
        for (request, expected) in [
            ("GET /api/sandboxes/a.b", Ok("get")),
            ("GET //api/sandboxes", Ok("list")),
            ("GET /api/projects/any/sandboxes", Ok("list")),
            ("GET /api/sandboxes/terminal?id=a", Ok("terminal")),
            ("GET ///api/sandboxes/terminal?id=a", Ok("terminal")),
            ("DELETE /api/sandboxes/terminal", Ok("kill")),
            ("POST /api/sandboxes/limits/exec", Ok("exec")),
            ("DELETE /api/sandboxes/a/files", Ok("remove_file")),
            ("DELETE /api/sandboxes/a/expose/80", Ok("unexpose")),
            ("PATCH /api/projects/p/volumes/v", Ok("resize_volume")),
            ("GET /api/sandboxes/terminal", Err(400)),
            ("GET /api/sandboxes/terminal?id=a%2Fb", Err(400)),
            ("GET /api/sandboxes/terminal?id=a&sandboxId=b", Err(400)),
            ("GET /api/sandboxes/..", Err(400)),
            ("GET /api/sandboxes/%2e%2e", Err(400)),
            ("GET /api/sandboxes//exec", Err(400)),
            ("GET /api/sandboxes/", Err(400)),
            ("OPTIONS *", Err(400)),
            ("POST /api/sandboxes/a/expose/0", Err(400)),
            ("POST /api/sandboxes/a/expose/65536", Err(400)),
            ("GET /api/sandboxes/a/exec", Err(403)),
            ("HEAD /api/sandboxes/a", Err(403)),
            ("GET /api/sandboxes/limits", Err(403)),
            ("PUT /api/sandboxes/a/proxy", Err(403)),
            ("DELETE /api/projects/p", Err(403)),
            ("POST /api/sandboxes/a/fork", Ok("fork")),
            ("GET /api/sandbox-schedules", Err(501)),
        ] {
            let (response, verb) = send(request).await;
            let routed = if verb == "unlisted" { Err(response.status().as_u16()) } else { Ok(verb.as_str()) };
            assert_eq!(routed, expected, "{request}");
            assert_eq!(response.headers().get("allow"), None, "{request}");
        }
    }
}
