//! The list of routes. What is not on it reaches neither the cluster's objects nor Lizard.

use http::{Method, Uri};

use crate::proxy::Refusal;

/// A string is a sandbox, volume or snapshot as the caller named it. It has only letters, digits, `-`, `_` and `.`.
#[derive(Clone, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Route {
    Projects,
    Create,
    List,
    Get(String),
    Kill(String),
    Timeout(String),
    Pause(String),
    Resume(String),
    Expose(String, u16),
    Unexpose(String, u16),
    Guest(String, &'static GuestRoute),
    Terminal(String),
    CreateVolume,
    ListVolumes,
    VolumeLimits,
    GetVolume(String),
    ResizeVolume(String),
    DeleteVolume(String),
    CreateSnapshot(String),
    ListSnapshots,
    GetSnapshot(String),
    DeleteSnapshot(String),
}

/// A route that acts inside a sandbox, and is streamed to Lizard.
#[derive(Debug, PartialEq, Eq)]
pub struct GuestRoute {
    pub verb: &'static str,
    pub method: Method,
    /// What follows the sandbox's id.
    pub path: &'static str,
    pub parameters: &'static [&'static str],
}

const fn guest(verb: &'static str, method: Method, path: &'static str, parameters: &'static [&str]) -> GuestRoute {
    GuestRoute { verb, method, path, parameters }
}

static GUEST_ROUTES: [GuestRoute; 16] = [
    guest("exec", Method::POST, "exec", &[]),
    guest("list_processes", Method::GET, "processes", &[]),
    guest("signal", Method::POST, "processes/signal", &[]),
    guest("logs", Method::GET, "logs", &["tail"]),
    guest("write_file", Method::POST, "files", &[]),
    guest("read_file", Method::GET, "files", &["path", "user"]),
    guest("remove_file", Method::DELETE, "files", &[]),
    guest("list_files", Method::GET, "files/list", &["path", "user"]),
    guest("stat_file", Method::GET, "files/stat", &["path", "user"]),
    guest("move_file", Method::POST, "files/move", &[]),
    guest("watch_files", Method::POST, "files/watch", &[]),
    guest("read_watch", Method::GET, "files/watch/events", &["watcherId"]),
    guest("stop_watch", Method::DELETE, "files/watch", &["watcherId"]),
    guest("start_desktop", Method::POST, "desktop", &[]),
    guest("get_desktop", Method::GET, "desktop", &[]),
    guest("stop_desktop", Method::DELETE, "desktop", &[]),
];

/// The sandbox that a path is about, even if it is no route.
pub fn sandbox_in(uri: &Uri) -> Option<&str> {
    let (id, _) = uri.path().trim_start_matches('/').strip_prefix("api/sandboxes/")?.split_once('/')?;
    is_plain(id).then_some(id)
}

impl Route {
    pub fn parse(method: &Method, uri: &Uri) -> Result<Self, Refusal> {
        // The SDK joins its URL by concatenation, so a slash at the end of that gives two here.
        let segments: Vec<&str> = uri.path().trim_start_matches('/').split('/').collect();
        if !segments.iter().all(|segment| is_plain(segment)) {
            return Err(not_plain("Each part of the path"));
        }
        let ["api", path @ ..] = &segments[..] else { return Err(unlisted()) };
        // A project in a path is ignored: the caller's namespace takes its place.
        Ok(match (method.as_str(), path) {
            ("GET", ["projects"]) => Self::Projects,
            ("POST", ["sandboxes"]) => Self::Create,
            ("GET", ["sandboxes"] | ["projects", _, "sandboxes"]) => Self::List,
            ("GET", ["sandboxes", "limits"]) => return Err(unlisted()),
            ("GET", ["sandboxes", "terminal"]) => {
                let id = parameters(uri, &["id"])?.pop().map(|(_, id)| id);
                Self::Terminal(id.filter(|id| is_plain(id)).ok_or_else(|| not_plain("The parameter id"))?)
            }
            (_, ["sandboxes", id, rest @ ..]) => Self::of_sandbox(method, (*id).to_owned(), rest)?,
            ("POST", ["projects", _, "volumes"]) => Self::CreateVolume,
            ("GET", ["projects", _, "volumes"]) => Self::ListVolumes,
            ("GET", ["projects", _, "volume-limits"]) => Self::VolumeLimits,
            ("GET", ["projects", _, "volumes", id]) => Self::GetVolume((*id).to_owned()),
            ("PATCH", ["projects", _, "volumes", id]) => Self::ResizeVolume((*id).to_owned()),
            ("DELETE", ["projects", _, "volumes", id]) => Self::DeleteVolume((*id).to_owned()),
            ("GET", ["sandbox-snapshots"] | ["projects", _, "snapshots"]) => Self::ListSnapshots,
            ("GET", ["sandbox-snapshots", id]) => Self::GetSnapshot((*id).to_owned()),
            ("DELETE", ["sandbox-snapshots", id]) => Self::DeleteSnapshot((*id).to_owned()),
            ("PATCH", ["sandbox-snapshots", _]) | ("POST", ["sandbox-snapshots", _, "pause" | "resume"]) => {
                return Err(left_out("warm pools and scopes of snapshots", "restore the snapshot as it is"));
            }
            (_, ["sandbox-schedules", ..]) => return Err(no_schedules()),
            _ => return Err(unlisted()),
        })
    }

    fn of_sandbox(method: &Method, id: String, path: &[&str]) -> Result<Self, Refusal> {
        let port = |text: &str| {
            text.parse().ok().filter(|port| *port > 0).ok_or_else(|| Refusal::new(400, "Write a port from 1 to 65535"))
        };
        Ok(match (method.as_str(), path) {
            ("GET", []) => Self::Get(id),
            ("DELETE", []) => Self::Kill(id),
            // Not Lizard's form: the API server's proxy drops the query of a WebSocket.
            ("GET", ["terminal"]) => Self::Terminal(id),
            ("POST", ["timeout"]) => Self::Timeout(id),
            ("POST", ["pause"]) => Self::Pause(id),
            ("POST", ["resume"]) => Self::Resume(id),
            ("POST", ["snapshot"]) => Self::CreateSnapshot(id),
            ("POST", ["expose", number]) => Self::Expose(id, port(number)?),
            ("DELETE", ["expose", number]) => Self::Unexpose(id, port(number)?),
            ("POST", ["fork"]) => return Err(left_out("forks", "take a snapshot, and restore it once for each copy")),
            (_, ["schedules"]) => return Err(no_schedules()),
            _ => {
                let path = path.join("/");
                let route = GUEST_ROUTES.iter().find(|route| route.method == method && route.path == path);
                Self::Guest(id, route.ok_or_else(unlisted)?)
            }
        })
    }

    /// Its name in the audit log and in metrics.
    pub fn verb(&self) -> &'static str {
        if let Self::Guest(_, route) = self { route.verb } else { self.into() }
    }

    /// The sandbox that it names.
    pub fn sandbox(&self) -> Option<&str> {
        match self {
            Self::Get(id) | Self::Kill(id) | Self::Timeout(id) | Self::Pause(id) | Self::Resume(id) => Some(id),
            Self::Expose(id, _) | Self::Unexpose(id, _) | Self::Guest(id, _) => Some(id),
            Self::Terminal(id) | Self::CreateSnapshot(id) => Some(id),
            _ => None,
        }
    }
}

/// The query, decoded, if it has only these parameters.
pub fn parameters(uri: &Uri, allowed: &[&str]) -> Result<Vec<(String, String)>, Refusal> {
    let pairs: Vec<_> = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
    match pairs.iter().find(|(name, _)| !allowed.contains(&name.as_str())) {
        Some((name, _)) => Err(Refusal::new(400, format!("This route takes no parameter {name:?}: leave it out"))),
        None => Ok(pairs),
    }
}

/// Whether it can stand in a URL or a log line as it is.
pub fn is_plain(text: &str) -> bool {
    text.len() <= 253
        && !matches!(text, "" | "." | "..")
        && text.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_.".contains(&it))
}

pub fn not_plain(what: &str) -> Refusal {
    Refusal::new(400, format!("{what} must be a name of 1 to 253 letters, digits, '-', '_' and '.'"))
}

/// Not 404, which the SDK would take for a sandbox that has gone.
pub fn unlisted() -> Refusal {
    let message = "The gateway serves only sandboxes, volumes and snapshots. For anything else, such as the account, \
                   its keys and its bills, call Lizard with a key of your own";
    Refusal::new(403, message)
}

fn left_out(what: &str, instead: &str) -> Refusal {
    Refusal::new(501, format!("The gateway has no {what}: {instead}"))
}

fn no_schedules() -> Refusal {
    left_out("schedules", "run the agent from a CronJob")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_listed_routes_in_their_plain_form_pass() {
        for (request, expected) in [
            ("GET /api/sandboxes/a.b", Ok("get")),
            ("GET //api/sandboxes", Ok("list")),
            ("GET /api/projects/any/sandboxes", Ok("list")),
            ("GET /api/sandboxes/terminal?id=a", Ok("terminal")),
            ("DELETE /api/sandboxes/a/files", Ok("remove_file")),
            ("DELETE /api/sandboxes/a/expose/80", Ok("unexpose")),
            ("PATCH /api/projects/p/volumes/v", Ok("resize_volume")),
            ("GET /api/sandboxes/terminal", Err(400)),
            ("GET /api/sandboxes/terminal?id=a%2Fb", Err(400)),
            ("GET /api/sandboxes/terminal?id=a&sandboxId=b", Err(400)),
            ("GET /api/sandboxes/..", Err(400)),
            ("GET /api/sandboxes/%2e%2e", Err(400)),
            ("GET /api/sandboxes//exec", Err(400)),
            ("POST /api/sandboxes/a/expose/0", Err(400)),
            ("POST /api/sandboxes/a/expose/65536", Err(400)),
            ("GET /api/sandboxes/a/exec", Err(403)),
            ("GET /api/sandboxes/limits", Err(403)),
            ("PUT /api/sandboxes/a/proxy", Err(403)),
            ("DELETE /api/projects/p", Err(403)),
            ("POST /api/sandboxes/a/fork", Err(501)),
            ("GET /api/sandbox-schedules", Err(501)),
        ] {
            let (method, uri) = request.split_once(' ').unwrap();
            let route = Route::parse(&method.parse().unwrap(), &uri.parse().unwrap());
            assert_eq!(route.map(|it| it.verb()).map_err(|it| it.status), expected, "{request}");
        }
    }
}
