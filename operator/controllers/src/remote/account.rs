//! An account: a key, a project and a URL, with its own client, request budget and inventory.

mod call;
mod environment;
mod gate;
mod holdings;
mod inventory;
mod known;
mod stock;
mod turns;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use lizard_client::{Credentials, KeyFile};

pub use call::Call;

use environment::EnvironmentCache;
pub use environment::{Choice, ENVIRONMENTS_TOPIC, Isolation};
pub use gate::{Gate, Hold};
pub use holdings::{CLOCK_ALLOWANCE, Holdings, Search};
pub use inventory::Refusal;
use inventory::SharedList;
use jiff::{SignedDuration, Timestamp};
pub use known::{Known, Owner, PowerRequest, Tags};
use lizard_client::{ApiKey, BaseUrl, Class, Client, Deadlines, Error, SetupError};
use lizard_crds::{Reason, names::OWN_ACCOUNT};
use parking_lot::{Mutex, MutexGuard};
pub use stock::{Doubt, Inquiry, Item, RECHECK, Remote, Sighting, Stock, Trace};
use tokio::{sync::Notify, time::Instant};
use tokio_util::sync::CancellationToken;

use crate::{
    metrics::Metrics,
    runner::{Cause, Failure, Topic, Topics},
};

/// The kubelet swaps a mounted Secret by way of symbolic links, which file notifications follow badly.
const KEY_FILE_POLL: Duration = Duration::from_secs(1);

pub struct Account {
    /// That of its LizardAccount, or [`OWN_ACCOUNT`].
    pub name: String,
    pub client: Client,
    pub project: lizard_client::ProjectId,
    /// Cancelled once it has been listed, or there is no point in waiting for that, which is when its passes begin.
    pub warm: CancellationToken,
    /// Hears of each new key, which is worth a list at once.
    pub rekeyed: Notify,
    has_key: AtomicBool,
    gate: Mutex<Gate>,
    holdings: Mutex<Holdings>,
    sandbox_list: SharedList,
    volume_list: SharedList,
    snapshot_list: SharedList,
    can_list: AtomicBool,
    environments: EnvironmentCache,
    /// A sandbox of ours that is first listed after this time is read back, to see that Lizard stores tags.
    tag_check_from: Mutex<Timestamp>,
    topics: Arc<Topics>,
    metrics: Arc<Metrics>,
}

impl Account {
    /// The operator's own account.
    pub fn new(credentials: &Credentials, window: SignedDuration, topics: Arc<Topics>, metrics: Arc<Metrics>) -> Self {
        Self::with(OWN_ACCOUNT, credentials.client.clone(), &credentials.project, window, topics, metrics)
    }

    /// An account that admits no call until [`Self::set_key`].
    pub fn keyless(
        name: &str,
        url: BaseUrl,
        project: &str,
        window: SignedDuration,
        topics: Arc<Topics>,
        metrics: Arc<Metrics>,
    ) -> Result<Self, SetupError> {
        let client = Client::new(url, "never-sent".parse()?, Deadlines::default())?;
        Ok(Self { has_key: false.into(), ..Self::with(name, client, project, window, topics, metrics) })
    }

    fn with(
        name: &str,
        client: Client,
        project: &str,
        window: SignedDuration,
        topics: Arc<Topics>,
        metrics: Arc<Metrics>,
    ) -> Self {
        Self {
            name: name.to_owned(),
            client,
            project: project.into(),
            warm: CancellationToken::new(),
            rekeyed: Notify::new(),
            has_key: true.into(),
            gate: Mutex::default(),
            holdings: Mutex::new(Holdings::new(window)),
            sandbox_list: SharedList::default(),
            volume_list: SharedList::default(),
            snapshot_list: SharedList::default(),
            can_list: AtomicBool::new(false),
            environments: EnvironmentCache::default(),
            tag_check_from: Mutex::new(Timestamp::MIN),
            topics,
            metrics,
        }
    }

    pub fn holdings(&self) -> MutexGuard<'_, Holdings> {
        self.holdings.lock()
    }

    /// Whether the last list worked, and neither the key nor the bill is in the way.
    pub fn is_up(&self) -> bool {
        self.can_list.load(Ordering::Relaxed) && !self.gate.lock().is_locked_out(Timestamp::now())
    }

    /// What Lizard has against the key or the bill, if anything.
    pub fn lockout(&self) -> Option<Cause> {
        self.gate.lock().lockout(Timestamp::now()).cloned()
    }

    pub fn has_key(&self) -> bool {
        self.has_key.load(Ordering::SeqCst)
    }

    pub fn set_key(&self, key: ApiKey) {
        let is_new = self.client.set_key(key);
        if self.has_key.swap(true, Ordering::SeqCst) && is_new {
            tracing::info!("the API key has changed");
            self.gate.lock().probe_now(Timestamp::now());
            self.topics.announce(&Topic::Admission(self.name.clone()));
            self.rekeyed.notify_one();
        }
    }

    /// Until when a create that has been asking `since` then has to wait, if all that is against it is an older refusal.
    pub fn recheck(&self, call: &Call, since: Timestamp) -> Option<Timestamp> {
        self.gate.lock().recheck(call, since, Timestamp::now())
    }

    /// The right to make one call, or the failure to report for having to wait.
    pub fn admit(&self, call: Call) -> Result<Ticket<'_>, Failure> {
        if call != Call::None && !self.has_key() {
            let cause = Cause::new(Reason::WaitingForAccount, "The operator has no API key for this object's account");
            return Err(Failure { cause, may_have_happened: false, retry_at: None });
        }
        let entry = self.gate.lock().enter(call, Timestamp::now())?;
        Ok(Ticket { account: self, entry: Some(entry) })
    }

    /// Uses a new key as soon as the file has one. It never returns.
    pub async fn follow_key_file(&self, file: &KeyFile) {
        let mut was_readable = true;
        loop {
            tokio::time::sleep(KEY_FILE_POLL).await;
            let key = file.read();
            match &key {
                Ok(key) => self.set_key(key.clone()),
                Err(error) if was_readable => tracing::warn!(error = format!("{error:#}"), "keeping the old API key"),
                Err(_) => {}
            }
            was_readable = key.is_ok();
        }
    }
}

impl From<Hold> for Failure {
    fn from(hold: Hold) -> Self {
        Self { cause: hold.cause, may_have_happened: false, retry_at: Some(hold.until) }
    }
}

impl Gate {
    /// What `error` means for the object whose call it ended, now that the gate has heard of it.
    pub fn failure(&self, call: &Call, error: &Error, now: Timestamp) -> Failure {
        let cause = call.explain(error);
        let may_have_happened = error.class == Class::OutcomeUnknown;
        match self.hold(call, now).filter(|hold| hold.cause.reason == cause.reason) {
            // The hold leaves out the text of these, which the caller may see.
            Some(hold) if may_have_happened || error.class == Class::NotFound => {
                Failure { cause, may_have_happened, retry_at: Some(hold.until) }
            }
            Some(hold) => hold.into(),
            None => Failure { cause, may_have_happened, retry_at: None },
        }
    }
}

/// The right to make one call. Every request to Lizard is sent through one, so the gate and the metrics miss none.
pub struct Ticket<'a> {
    pub account: &'a Account,
    entry: Option<gate::Entry>,
}

impl Ticket<'_> {
    pub async fn send<T>(
        mut self,
        operation: &'static str,
        request: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Box<Refusal>> {
        let (account, began, asked_at) = (self.account, Instant::now(), Timestamp::now());
        let answer = request.await;
        account.metrics.count_request(&account.name, operation, answer.as_ref().err(), began.elapsed());
        tracing::debug!(operation, error = answer.as_ref().err().map(ToString::to_string), "called Lizard");

        let entry = self.entry.take().expect("only this method and drop take the entry");
        let (mut gate, now) = (account.gate.lock(), Timestamp::now());
        if gate.leave(&entry, Some(answer.as_ref().map(drop)), now) {
            account.topics.announce(&Topic::Admission(account.name.clone()));
        }
        answer.map_err(|error| Box::new(Refusal { failure: gate.failure(&entry.call, &error, now), error, asked_at }))
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        if let Some(entry) = self.entry.take() {
            self.account.gate.lock().leave(&entry, None, Timestamp::now());
        }
    }
}
