//! The hosts `<port>-<sandbox>.<domain>`, which E2B's SDKs make up without a call.
//!
//! So the router learns of such a port from its first visitor, and has its ExposedPort made then. The visitor's token
//! stands for the rights that this takes: only a caller that has them is given it. It is derived from the account's key,
//! since nobody who can write to a Sandbox may be able to choose it.

use std::{sync::Arc, time::Duration};

use kube::{Api, ResourceExt, api::ObjectMeta};
use lizard_crds::{
    ExposedPort, ExposedPortSpec, Reference, Route, RouteAccess, Sandbox,
    names::PUBLIC_HOSTS_ANNOTATION,
    naming::with_suffix,
    route::{RouterDomain, token_hash},
};
use lizard_daemon::cluster;
use tokio::time::Instant;

use super::{
    accounts::Accounts,
    call::Call,
    conditions::{error_after_waiting, final_error},
    error::Error,
    objects::{Kind, Reader, not_found},
    policies::Policies,
    sandboxes::SandboxInfo,
};
use crate::auth::Verb;

/// What a DNS label leaves after a port and its dash.
const LONGEST_NAME: usize = 57;

pub struct Hosts {
    /// `None` if there is no router.
    pub(super) domain: Option<RouterDomain>,
    reader: Reader,
    accounts: Arc<Accounts>,
    operator_timeout: Duration,
}

impl Hosts {
    pub(super) fn new(reader: Reader, accounts: Arc<Accounts>, operator_timeout: Duration) -> Self {
        Self { domain: None, reader, accounts, operator_timeout }
    }

    /// What follows the label of this sandbox's hosts, with the port if there is one. `None` if it has no hosts.
    pub fn domain_of(&self, sandbox: &SandboxInfo) -> Option<String> {
        let fits_a_label = sandbox.name.len() <= LONGEST_NAME && !sandbox.name.contains('.');
        if fits_a_label { self.domain.as_ref().map(RouterDomain::authority) } else { None }
    }

    /// The token for all of a sandbox's hosts. `None` if it has none, or the caller may not expose its ports.
    pub async fn token_for(&self, call: &Call, sandbox: &SandboxInfo) -> Result<Option<String>, Error> {
        if self.domain_of(sandbox).is_none() {
            return Ok(None);
        }
        match may_expose(call, Some(&sandbox.name)).await {
            Err(Error::Forbidden(_)) => return Ok(None),
            other => other?,
        }
        self.token(sandbox.account.as_deref(), call.namespace(), &sandbox.uid).await.map(Some)
    }

    /// Whether the caller may have a new sandbox whose hosts are open to anyone.
    pub async fn ensure_may_be_public(&self, call: &Call) -> Result<(), Error> {
        let refuse = |why: &str| Err(Error::Forbidden(format!("The sandbox cannot take public traffic, since {why}")));
        if self.domain.is_none() {
            return refuse("there is no router here: ask an administrator to turn it on, or ask for no public traffic");
        }
        if !Policies::read(&call.objects).await?.allows_public_routes() {
            return refuse(
                "that takes a SandboxPolicy with allowed.publicRoutes: ask for one, or send the sandbox's traffic token",
            );
        }
        may_expose(call, None).await
    }

    pub async fn is_token_of(&self, sandbox: &Sandbox, token: &str) -> bool {
        let account = sandbox.status.as_ref().and_then(|status| status.account.as_deref());
        let own =
            self.token(account, &sandbox.namespace().unwrap_or_default(), &sandbox.uid().unwrap_or_default()).await;
        // A comparison of hashes tells nothing of the token, however long it takes.
        own.is_ok_and(|own| token_hash(&own) == token_hash(token))
    }

    /// Whether a Sandbox asks that its hosts be open to anyone. The operator decides whether each is.
    pub fn asks_to_be_public(sandbox: &Sandbox) -> bool {
        sandbox.annotations().get(PUBLIC_HOSTS_ANNOTATION).is_some_and(|value| value == "true")
    }

    /// The name of the ExposedPort behind a host.
    pub fn port_name(sandbox: &Sandbox, port: u16) -> String {
        with_suffix(&sandbox.name_any(), &format!("host-{port}"))
    }

    /// Makes that ExposedPort, which ends with its Sandbox, and waits until it has its route.
    pub async fn expose(&self, sandbox: &Sandbox, port: u16) -> Result<(), Error> {
        let api = Api::<ExposedPort>::namespaced(self.reader.kube.clone(), &sandbox.namespace().unwrap_or_default());
        let name = Self::port_name(sandbox, port);
        let access = if Self::asks_to_be_public(sandbox) { RouteAccess::Public } else { RouteAccess::Token };
        let object = ExposedPort {
            metadata: ObjectMeta {
                name: Some(name.clone()),
                owner_references: sandbox.as_owner().map(|owner| vec![owner]),
                ..ObjectMeta::default()
            },
            spec: ExposedPortSpec {
                sandbox_ref: Reference { name: sandbox.name_any() },
                port: port.into(),
                secret_name: None,
                route: Some(Route { access: Some(access) }),
            },
            status: None,
        };
        let (object, is_new) = match cluster::create(&api, &Default::default(), &object).await {
            Err(error) if error.code == Some(409) => (cluster::request(api.get(&name)).await?, false),
            created => (created?, true),
        };
        let has_route = |port: &ExposedPort| port.status.as_ref().is_some_and(|status| status.route_url.is_some());
        let is_settled = |port: &ExposedPort| has_route(port) || final_error(port).is_some();
        let object = self.reader.watch_until(object, Instant::now() + self.operator_timeout, is_settled).await;
        let object = object.ok_or_else(|| not_found::<ExposedPort>(&name))?;
        if has_route(&object) {
            return Ok(());
        }
        if is_new {
            cluster::request(api.delete(&name, &cluster::only_if(object.uid(), None))).await?;
        }
        Err(error_after_waiting(&object))
    }

    async fn token(&self, account: Option<&str>, namespace: &str, uid: &str) -> Result<String, Error> {
        Ok(self.accounts.connect(account, namespace).await?.derive_token(&format!("hosts of the Sandbox {uid}")))
    }
}

/// As for Lizard's own expose, whose token opens the same ports.
async fn may_expose(call: &Call, sandbox: Option<&str>) -> Result<(), Error> {
    call.authorize::<ExposedPort>(Verb::Create, None).await?;
    call.authorize::<Sandbox>(Verb::Exec, sandbox).await
}
