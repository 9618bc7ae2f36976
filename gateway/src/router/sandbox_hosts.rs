//! The route behind a host `<port>-<sandbox>`, as E2B's `get_host` gives it.
//!
//! Such a host names no namespace, and any namespace can have a Sandbox of that name. A token says which one it is for.
//! Without one, only a name that the gateway has made up counts, and of several Sandboxes with that name the oldest.

use std::{sync::Arc, time::Duration};

use http::HeaderMap;
use kube::ResourceExt;
use lizard_crds::{Sandbox, route};
use tokio::time::{Instant, sleep};

use super::{
    pages::Page,
    table::{Route, Table},
};
use crate::{
    proxy::remove_mentions,
    service::{Error, Hosts},
};

const TOKEN_HEADER: &str = "e2b-traffic-access-token";
/// Where E2B has its own servers. An SDK that sends its calls there is one that cannot be pointed at the sidecar.
const E2B_PORTS: [u16; 2] = [49983, 49999];
/// Visitors can make no more ExposedPorts than this for one sandbox.
const MOST_ROUTES: usize = 16;
/// How long the table may be behind the API server, and how often it is looked at meanwhile.
const LONGEST_LAG: Duration = Duration::from_secs(10);
const LAG_PAUSE: Duration = Duration::from_millis(20);

/// The port and the name in a label of this form. No ExposedPort's own label begins with a number and a dash.
pub fn parse(label: &str) -> Option<(u16, &str)> {
    let (port, name) = label.split_once('-')?;
    Some((port.parse().ok().filter(|port| *port > 0 && !E2B_PORTS.contains(port))?, name))
}

/// The route, and whether the visitor had the token, of which nothing is left in `headers`.
pub async fn admit(
    table: &Table,
    hosts: &Hosts,
    (port, name): (u16, &str),
    headers: &mut HeaderMap,
) -> Result<(Arc<Route>, bool), Page> {
    let token = headers.remove(TOKEN_HEADER).and_then(|token| token.to_str().ok().map(str::to_owned));
    let (sandbox, has_token) =
        find(table, hosts, name, token.as_deref()).await.ok_or_else(Page::needs_traffic_token)?;
    if let (Some(token), true) = (&token, has_token) {
        remove_mentions(headers, token);
    }
    let route = route_of(table, hosts, &sandbox, port).await.map_err(|error| Page::unavailable(error, has_token))?;
    if has_token || route.is_public { Ok((route, has_token)) } else { Err(Page::needs_traffic_token()) }
}

async fn find(table: &Table, hosts: &Hosts, name: &str, token: Option<&str>) -> Option<(Arc<Sandbox>, bool)> {
    let sandboxes = table.sandboxes_named(name);
    if let Some(token) = token {
        for sandbox in &sandboxes {
            if hosts.is_token_of(sandbox, token).await {
                return Some((sandbox.clone(), true));
            }
        }
    }
    let is_made_up = name.strip_prefix("sb-").is_some_and(|random| random.len() == 12);
    let oldest = sandboxes.into_iter().min_by_key(|sandbox| sandbox.creation_timestamp())?;
    (is_made_up && Hosts::asks_to_be_public(&oldest)).then_some((oldest, false))
}

async fn route_of(table: &Table, hosts: &Hosts, sandbox: &Sandbox, port: u16) -> Result<Arc<Route>, Error> {
    let (namespace, port_name) = (sandbox.namespace().unwrap_or_default(), Hosts::port_name(sandbox, port));
    let label = route::label(&namespace, &port_name);
    if table.route(&label).is_none() {
        if table.count_routes(sandbox) >= MOST_ROUTES {
            return Err(Error::Forbidden(format!("It has {MOST_ROUTES} routes: delete one of its ExposedPorts")));
        }
        hosts.expose(sandbox, port).await?;
    }
    let deadline = Instant::now() + LONGEST_LAG;
    loop {
        match table.route(&label) {
            Some(route)
                if route.port.spec.sandbox_ref.name == sandbox.name_any()
                    && route.port.spec.port == i32::from(port) =>
            {
                return Ok(route);
            }
            Some(_) => return Err(Error::Conflict(format!("The ExposedPort {port_name} is for another port"))),
            None if Instant::now() < deadline => sleep(LAG_PAUSE).await,
            None => return Err(Error::Unavailable(format!("The route of {port_name} is not known yet: try again"))),
        }
    }
}
