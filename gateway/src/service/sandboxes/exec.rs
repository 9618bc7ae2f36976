//! The way into a running sandbox, for a caller that may exec in it. This is the gateway's hot path: with warm caches
//! it sends the API server nothing.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use lizard_client::SandboxId;
use lizard_crds::Sandbox;
use lizard_daemon::time::Moment;

use super::{state::SandboxState, wait::find_running};
use crate::{
    auth::Verb,
    cache::Cache,
    service::{
        accounts::Accounts,
        call::Call,
        error::Error,
        objects::{Kind, is_plain_name},
        wake::KeepAwake,
    },
    upstream::Account,
};

/// How long a Sandbox that the API server has said runs is believed to, while the mirror cannot confirm it.
const TIME_TO_LIVE: Duration = Duration::from_secs(1);

/// Where a running sandbox is at Lizard. Both fields come from its status, and never from the caller.
pub struct Connection<'a> {
    pub account: Arc<Account>,
    /// It needs no escaping in a URL.
    pub id: SandboxId,
    /// Whatever goes on after the answer has begun, such as a stream, has to hold a clone of this.
    pub keep_awake: KeepAwake,
    /// If so, each command is given the variable [`lizard_guest::KEEPS_AWAKE`], by which the operator knows it.
    pub can_sleep: bool,
    connector: &'a Connector,
    call: &'a Call,
    name_or_id: &'a str,
}

impl Connection<'_> {
    /// The error for a request on this connection that Lizard turned down. If the Sandbox has changed since it was
    /// read, the object has a better reason than Lizard.
    pub async fn explain(&self, error: lizard_client::Error) -> Error {
        let error = Error::from_relayed_call(error);
        if !matches!(error, Error::Refused { lizard_status: 404 | 409, .. }) {
            return error;
        }
        let Self { connector, call, name_or_id, .. } = self;
        connector.invalidate(call, name_or_id).await;
        match connector.find(call, name_or_id).await {
            Ok(sandbox) if sandbox.lizard_id() == Some(self.id.as_str()) => {
                // Lizard ends a sandbox whose lifetime is over, even before the operator says so.
                if sandbox.describe_ending(Timestamp::now()).is_some() { sandbox.gone() } else { error }
            }
            Ok(_) => Error::Unavailable(format!(
                "Sandbox {name_or_id} has just been replaced, and nothing was done: try again"
            )),
            Err(Error::Throttled { .. }) => error,
            Err(better_reason) => better_reason,
        }
    }
}

pub struct Connector {
    accounts: Arc<Accounts>,
    running: Cache<CacheKey, Arc<Sandbox>>,
}

/// All that decides which Sandbox a call finds. Callers share a cached one only if this is the same.
#[derive(PartialEq, Eq, Hash)]
struct CacheKey {
    namespace: String,
    name_or_id: String,
    /// For a session, which finds no Sandbox but the one with this UID.
    uid: Option<String>,
}

impl CacheKey {
    fn new(call: &Call, name_or_id: &str) -> Self {
        let uid = call.caller.session.as_ref().map(|session| session.spec.sandbox_ref.uid.clone());
        Self { namespace: call.namespace().to_owned(), name_or_id: name_or_id.to_owned(), uid }
    }
}

impl Connector {
    pub(super) fn new(accounts: Arc<Accounts>) -> Self {
        Self { accounts, running: Cache::new(TIME_TO_LIVE) }
    }

    pub(super) async fn connect<'a>(&'a self, call: &'a Call, name_or_id: &'a str) -> Result<Connection<'a>, Error> {
        let sandbox = self.find(call, name_or_id).await?;
        let (Some(status), Some(id)) = (&sandbox.status, sandbox.lizard_id().filter(|id| is_plain_name(id))) else {
            return Err(Error::upstream(format!("Sandbox {name_or_id} has no usable id at Lizard")));
        };
        let (id, can_sleep) = (SandboxId::from(id), sandbox.activity().can_sleep());
        let keep_awake = call.waker.keep_awake(&sandbox);
        let account = self.accounts.connect(status.account.as_deref(), call.namespace()).await?;
        if let Some(started_at) = status.start_time {
            let age = started_at.wait_until(Timestamp::now());
            account.wait_until_visible(&id, age, call.objects.deadline()).await;
        }
        Ok(Connection { account, id, keep_awake, can_sleep, connector: self, call, name_or_id })
    }

    /// Has the next call read the object again.
    pub(super) async fn invalidate(&self, call: &Call, name_or_id: &str) {
        self.running.invalidate(&CacheKey::new(call, name_or_id)).await;
    }

    /// A cached sandbox may have been another caller's to find, so the rights are checked outside the cache too.
    async fn find(&self, call: &Call, name_or_id: &str) -> Result<Arc<Sandbox>, Error> {
        call.authorize::<Sandbox>(Verb::Exec, Some(name_or_id)).await?;
        let mirrored = call.objects.mirror().and_then(|mirror| mirror.peek(call.namespace(), name_or_id));
        let sandbox = match mirrored {
            Some(sandbox) if takes_call_at_once(&sandbox, call) => sandbox,
            _ => {
                let load = async { find_running(call, Verb::Exec, name_or_id).await.map(Arc::new) };
                // Boxed, since it is large and seldom needed.
                Box::pin(self.running.get_or_load(CacheKey::new(call, name_or_id), load)).await?
            }
        };
        if let Some(name) = sandbox.metadata.name.as_deref().filter(|name| *name != name_or_id) {
            call.audit.set_object(Sandbox::NOUN, name);
            call.authorize::<Sandbox>(Verb::Exec, Some(name)).await?;
        }
        Ok(sandbox)
    }
}

/// Any other call has to wait, to wake the sandbox or to be refused, and goes by what the API server says.
fn takes_call_at_once(sandbox: &Sandbox, call: &Call) -> bool {
    let session_uid = call.caller.session.as_ref().map(|session| &session.spec.sandbox_ref.uid);
    SandboxState::of(sandbox) == SandboxState::Running
        && sandbox.metadata.deletion_timestamp.is_none()
        && sandbox.activity().admits_calls(Timestamp::now())
        && session_uid.is_none_or(|uid| sandbox.metadata.uid.as_ref() == Some(uid))
}
