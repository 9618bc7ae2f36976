//! The way to a port of a sandbox, for the router's visitors. They have no identity in the cluster, so the router checks
//! their token before it comes here.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use jiff::Timestamp;
use kube::{Api, ResourceExt, core::DeserializeGuard};
use lizard_client::SandboxId;
use lizard_crds::{
    ExposedPort, HasStatus, Reason, Sandbox, SandboxStatus,
    names::condition::{PAUSED, STALLED},
};
use lizard_daemon::{cluster, time::Moment};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{
    accounts::Accounts,
    conditions,
    error::Error,
    objects::{Kind, Reader, is_plain_name, not_found},
    sandboxes::SandboxState,
    wake::Waker,
};
use crate::{cache::Cache, proxy::PortServer, upstream::Account};

/// Lizard's host and token for a port never change, so this only frees the memory.
const TIME_TO_LIVE: Duration = Duration::from_secs(3600);

/// The wait for one Sandbox, which all of its visitors share.
type Wait = Shared<BoxFuture<'static, Result<Arc<Sandbox>, Error>>>;

pub struct Traffic {
    reader: Reader,
    accounts: Arc<Accounts>,
    waker: Arc<Waker>,
    operator_timeout: Duration,
    /// By the Sandbox's namespace and name.
    waits: Arc<Mutex<HashMap<(String, String), Wait>>>,
    servers: Cache<Publication, Arc<PortServer>>,
}

/// A port is published once for each boot, since a resume may have closed it.
#[derive(PartialEq, Eq, Hash)]
struct Publication {
    sandbox_id: SandboxId,
    resume_time: Option<Timestamp>,
    port_uid: Option<String>,
}

impl Traffic {
    pub(super) fn new(reader: Reader, accounts: Arc<Accounts>, waker: Arc<Waker>, operator_timeout: Duration) -> Self {
        Self { reader, accounts, waker, operator_timeout, waits: Arc::default(), servers: Cache::new(TIME_TO_LIVE) }
    }

    /// Whether its server is ready for requests.
    pub fn is_serving(sandbox: &Sandbox) -> bool {
        // An edit that is refused takes `Ready` away from a sandbox that serves on.
        let is_held_up = match sandbox.reason() {
            Some(Reason::UpdateFailed) => false,
            Some(Reason::BudgetSpent | Reason::LedgerUnavailable) => true,
            _ => sandbox.condition(STALLED).is_some(),
        };
        let serves = |status: &SandboxStatus| status.is_serving() || (is_held_up && status.waking.is_none());
        SandboxState::of(sandbox) == SandboxState::Running && sandbox.status.as_ref().is_some_and(serves)
    }

    /// Why it does not start or wake now, if it waits for room.
    pub fn refusal(sandbox: &Sandbox) -> Option<Error> {
        let waits_for_room = matches!(sandbox.reason(), Some(Reason::Queued | Reason::QuotaExceeded));
        if waits_for_room { conditions::final_or_quota_error(sandbox) } else { None }
    }

    /// The Sandbox once it serves, and will not fall asleep in the next moment. `sandbox` has to be from a watch.
    ///
    /// The wake goes on if this is dropped, and however many wait for it, it writes to the object once.
    pub async fn wake(&self, sandbox: Arc<Sandbox>) -> Result<Arc<Sandbox>, Error> {
        if Self::is_serving(&sandbox) && sandbox.activity().admits_calls(Timestamp::now()) {
            return Ok(sandbox);
        }
        let key = (sandbox.namespace().unwrap_or_default(), sandbox.name_any());
        let wait = self.waits.lock().entry(key.clone()).or_insert_with(|| self.begin_wait(key)).clone();
        wait.await
    }

    fn begin_wait(&self, key: (String, String)) -> Wait {
        let (reader, waker, waits) = (self.reader.clone(), self.waker.clone(), self.waits.clone());
        let deadline = Instant::now() + self.operator_timeout;
        let task = tokio::spawn(async move {
            let result = until_serving(&reader, &waker, &key, deadline).await;
            waits.lock().remove(&key);
            result.map(Arc::new)
        });
        let stopping = || Err(Error::Unavailable("The gateway is stopping: try again".to_owned()));
        task.map(move |result| result.unwrap_or_else(|_| stopping())).boxed().shared()
    }

    /// The server behind `port`, in a sandbox that [`Self::wake`] has returned. Its host comes from Lizard alone.
    pub async fn server(&self, sandbox: &Sandbox, port: &ExposedPort) -> Result<Arc<PortServer>, Error> {
        let (Some(status), Some(id)) = (&sandbox.status, sandbox.lizard_id().filter(|id| is_plain_name(id))) else {
            return Err(Error::upstream(format!("Sandbox {} has no usable id at Lizard", sandbox.name_any())));
        };
        let id = SandboxId::from(id);
        let key = Publication { sandbox_id: id.clone(), resume_time: status.resume_time, port_uid: port.uid() };
        let load = async {
            let account =
                self.accounts.connect(status.account.as_deref(), &port.namespace().unwrap_or_default()).await?;
            if let Some(started_at) = status.start_time {
                let age = started_at.wait_until(Timestamp::now());
                account.wait_until_visible(&id, age, Instant::now() + self.operator_timeout).await;
            }
            // Boxed, since it is large and seldom needed.
            Box::pin(self.publish(&account, &id, port)).await
        };
        self.servers.get_or_load(key, load).await
    }

    /// Publishing again changes nothing and gives the token, so the gateway needs no right to read the port's Secret.
    async fn publish(&self, account: &Account, id: &SandboxId, port: &ExposedPort) -> Result<Arc<PortServer>, Error> {
        let number = u16::try_from(port.spec.port).map_err(|_| port.gone())?;
        let exposure = account.client().expose_port(id, number).await.map_err(Error::from_own_call)?;
        // The operator may have closed the port just before. If the API server cannot say, the watch is believed.
        if let Ok(false) = self.is_wanted(port).await {
            account.client().unexpose_port(id, number).await.map_err(Error::from_own_call)?;
            return Err(port.gone());
        }
        let server = account.port_server(exposure);
        server.map(Arc::new).ok_or_else(|| Error::upstream(format!("Lizard gave no usable URL for port {number}")))
    }

    /// Whether `port`, or another ExposedPort that names the same, is not being deleted.
    async fn is_wanted(&self, port: &ExposedPort) -> Result<bool, cluster::Error> {
        let api = Api::<DeserializeGuard<ExposedPort>>::namespaced(
            self.reader.kube.clone(),
            &port.namespace().unwrap_or_default(),
        );
        let wants = |other: DeserializeGuard<ExposedPort>| {
            other.0.is_ok_and(|other| {
                other.spec.sandbox_ref == port.spec.sandbox_ref
                    && other.spec.port == port.spec.port
                    && !other.is_deleting()
            })
        };
        Ok(cluster::request(api.get_opt(&port.name_any())).await?.is_some_and(wants)
            || cluster::request(api.list(&Default::default())).await?.into_iter().any(wants))
    }
}

async fn until_serving(
    reader: &Reader,
    waker: &Waker,
    (namespace, name): &(String, String),
    deadline: Instant,
) -> Result<Sandbox, Error> {
    use SandboxState::*;

    let is_on_its_way = |sandbox: &Sandbox| {
        matches!(SandboxState::of(sandbox), Starting | Resuming | Running) && !Traffic::is_serving(sandbox)
    };
    let mut sandbox =
        cluster::request(reader.api(namespace).get_opt(name)).await?.ok_or_else(|| not_found::<Sandbox>(name))?;
    loop {
        sandbox = waker.wake(sandbox, deadline).await?;
        if !is_on_its_way(&sandbox) || Instant::now() >= deadline {
            break;
        }
        let keep_awake = waker.keep_awake(&sandbox);
        let arrival = reader.watch_until(sandbox, deadline, |seen| !is_on_its_way(seen));
        sandbox = keep_awake.until(arrival).await.ok_or_else(|| not_found::<Sandbox>(name))?;
    }
    match (SandboxState::of(&sandbox), sandbox.current_condition(PAUSED)) {
        _ if Traffic::is_serving(&sandbox) => Ok(sandbox),
        (Deleted, _) => Err(Error::NotFound(format!("Sandbox {name} has ended"))),
        (_, Some(paused)) if sandbox.reason() == Some(Reason::BudgetSpent) => {
            Err(Error::limit_reached(&paused.message))
        }
        (Paused | Pausing, _) => Err(Error::Conflict(format!("Sandbox {name} is paused: resume it"))),
        _ => Err(conditions::error_after_waiting(&sandbox)),
    }
}
