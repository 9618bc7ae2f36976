//! Gathers all that the ExposedPort planner may know. It reads only what it is handed.

use lizard_client::State as Power;
use lizard_crds::{ExposedPort, ExposedPortSpec, Reason, Sandbox, naming::with_suffix, route};

use super::{RouteSecret, SecretState};
use crate::{
    admission::EffectiveSettings,
    kinds::sandbox::desired::{allowed_hosts, has_steps},
    object::{Cause, Object},
    ownership::sandbox::Record,
    remote::{Existence, Inventory},
};

#[derive(Clone)]
pub struct Observed<'a> {
    pub object: &'a Object<ExposedPort>,
    pub target: Target,
    pub peers: Peers,
    /// `None` until it has been read in this pass.
    pub secret: Option<SecretState>,
    /// Whether this pass has published the port.
    pub has_published: bool,
    /// What its account has against publishing it, if anything.
    pub obstacle: Option<Cause>,
    pub route: RouteFacts,
    pub sandbox_can_sleep: bool,
}

/// The Sandbox that the port names. An id comes only from that object's own binding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// Nothing can be published at Lizard. The text completes "Sandbox x …".
    Absent(&'static str),
    Limited,
    /// It may have a sandbox, but it is not known yet whether that is its own.
    Unverified,
    /// It has a sandbox, which takes no new port now.
    Unavailable {
        id: String,
        why: &'static str,
    },
    /// Lizard may bring its ports back when it resumes, so none is closed until then.
    Paused,
    /// As `Paused`, but a request to a route wakes it. It may also be falling asleep, or waking.
    Sleeping,
    Running {
        id: String,
        /// Whether it has steps and is not Ready, so that its URL would not answer.
        is_booting: bool,
    },
}

/// The other ExposedPorts that hold the same port of the same Sandbox, by having the finalizer.
///
/// One that publishes and one that closes must not pass each other. Each therefore acts only once the cache shows its
/// own finalizer or deletion: the cache is ordered, so the later of the two then sees the earlier.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Peers {
    pub cache_has_caught_up: bool,
    pub one_stays: bool,
    /// The name of one that is being deleted.
    pub one_leaves: Option<String>,
}

/// What the planner may know of the route.
#[derive(Clone, Debug, Default)]
pub struct RouteFacts {
    /// The URL that it is to have. `None` if the port has no route, or the operator no router.
    pub url: Option<String>,
    /// Why it cannot be as the spec asks.
    pub obstacle: Option<Cause>,
    /// It says nothing until the Secret has been read.
    pub secret: RouteSecret,
}

impl RouteFacts {
    pub fn of(object: &Object<ExposedPort>, settings: &EffectiveSettings, secret: RouteSecret) -> Self {
        let wanted = object.spec.as_ref().ok().and_then(|spec| spec.route.as_ref());
        let (url, obstacle) = match (wanted, &settings.router_domain) {
            (None, _) => (None, None),
            (Some(_), None) => {
                let message = "spec.route needs the router, and the operator has no --router-domain: ask a cluster admin \
                               to set the chart's router.enabled and router.domain";
                (None, Some(Cause::new(Reason::NoRouter, message)))
            }
            (Some(wanted), Some(domain)) => {
                let obstacle = if wanted.is_public() { settings.rules.judge_public_route().err() } else { None };
                (Some(domain.url(&route::label(object.namespace(), object.name()))), obstacle)
            }
        };
        Self { url, obstacle, secret }
    }
}

impl Target {
    pub fn of(sandbox: Option<&Object<Sandbox>>, settings: &EffectiveSettings, inventory: &Inventory) -> Self {
        let Some(sandbox) = sandbox else { return Self::Absent("does not exist") };
        let network =
            sandbox.spec.as_ref().ok().and_then(|spec| spec.network.as_ref()).or(sandbox.status.network.as_ref());
        let (id, is_leaving) = match Record::read(sandbox, settings) {
            Record::Finished { .. } => return Self::Absent("has finished"),
            _ if sandbox.is_released() => return Self::Absent("is being deleted"),
            _ if allowed_hosts(network).is_some() => return Self::Limited,
            // It has been replaced by one in another account since this pass was given its own.
            Record::Bound { .. } if sandbox.status.account != settings.account => return Self::Unverified,
            Record::Bound { id, intent } => (id, intent.detail.cancelled),
            Record::Inherited { .. } => return Self::Unverified,
            Record::Barred(barrier) if barrier.made_here => return Self::Unverified,
            Record::Unbound | Record::Creating(_) | Record::Barred(_) => return Self::Absent("has not started"),
        };
        let is_booting = !sandbox.status.is_serving() && sandbox.spec.as_ref().is_ok_and(has_steps);
        let is_asleep =
            sandbox.activity().is_asleep() && !sandbox.spec.as_ref().is_ok_and(|spec| spec.paused == Some(true));
        let sighting = inventory.sandboxes.sighting(&id, jiff::Timestamp::MAX);
        match sighting.last.map(|remote| remote.sandbox.state) {
            _ if sighting.existence == Existence::Gone => Self::Absent("has finished"),
            _ if sandbox.is_deleting() => Self::Unavailable { id, why: "is being deleted" },
            _ if is_leaving => Self::Unavailable { id, why: "is being replaced" },
            _ if is_asleep => Self::Sleeping,
            Some(Power::Pausing | Power::Paused | Power::Resuming) => Self::Paused,
            None if sandbox.status.pause_time.is_some() => Self::Paused,
            None | Some(Power::Running) => Self::Running { id, is_booting },
            Some(_) => Self::Unavailable { id, why: "is not running" },
        }
    }
}

impl Peers {
    /// `cached` are the cached ExposedPorts for which [`Object::names_same_port`] holds, this one included.
    pub fn of(object: &Object<ExposedPort>, cached: &[impl AsRef<Object<ExposedPort>>]) -> Self {
        let holders = || cached.iter().map(AsRef::as_ref).filter(|port| port.has_finalizer());
        let others = || holders().filter(|port| port.uid() != object.uid());
        Self {
            cache_has_caught_up: holders()
                .any(|port| port.uid() == object.uid() && port.is_deleting() == object.is_deleting()),
            one_stays: others().any(|port| !port.is_deleting()),
            one_leaves: others().find(|port| port.is_deleting()).map(|port| port.name().to_owned()),
        }
    }
}

impl Object<ExposedPort> {
    pub fn sandbox_name(&self) -> Option<&str> {
        self.spec.as_ref().ok().map(|spec| spec.sandbox_ref.name.as_str())
    }

    pub fn secret_name(&self, spec: &ExposedPortSpec) -> String {
        spec.secret_name.clone().unwrap_or_else(|| with_suffix(self.name(), "port"))
    }

    pub fn names_same_port(&self, other: &Self) -> bool {
        matches!((&self.spec, &other.spec), (Ok(a), Ok(b)) if a.port == b.port && a.sandbox_ref == b.sandbox_ref)
    }
}
