//! An account: a key, a project and a URL, with its own client, circuit breaker and inventory.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use lizard_client::{ApiKey, BaseUrl, Client, Deadlines, KeyFile, ProjectId, SetupError};
use lizard_crds::Reason;
use lizard_daemon::latch::Latch;
use parking_lot::{Mutex, MutexGuard};
use tokio::{sync::Notify, time::Instant};

use super::{Call, CallPermit, Inventory, Isolation, Reporting, permit::Permits, shared_list::SharedList};
use crate::{
    object::{Cause, Failure},
    topic::Topic,
};

/// The kubelet swaps a mounted Secret by way of symbolic links, which file notifications follow badly.
const KEY_FILE_POLL: Duration = Duration::from_secs(1);

pub struct Account {
    /// That of its LizardAccount, or `default` for the operator's own.
    pub name: String,
    pub client: Client,
    pub project: ProjectId,
    /// Set once the account has been listed, or there is no point in waiting for that. Its passes begin then.
    pub warm: Latch,
    /// Set once it has a key. It keeps the last one from then on.
    pub keyed: Latch,
    /// Hears of each new key, which is worth a list at once.
    pub rekeyed: Notify,
    permits: Arc<Permits>,
    inventory: Mutex<Inventory>,
    pub(super) sandbox_list: SharedList,
    pub(super) volume_list: SharedList,
    pub(super) snapshot_list: SharedList,
    pub(super) can_list: AtomicBool,
    pub(super) environments: EnvironmentCache,
    /// A sandbox of ours that is first listed after this time is read back, to see that Lizard stores tags.
    pub(super) tag_check_from: Mutex<Timestamp>,
    /// What the last such check found.
    pub(super) are_tags_dropped: Mutex<Option<bool>>,
}

#[derive(Default)]
pub(super) struct EnvironmentCache {
    /// With when its reading began.
    pub isolation: Mutex<Option<(Timestamp, Isolation)>>,
    /// When the last reading ended, and how. It is locked while one is under way.
    pub last: tokio::sync::Mutex<Option<(Instant, Result<(), Failure>)>>,
}

impl Account {
    pub fn new(name: &str, client: Client, project: &str, create_window: SignedDuration, reporting: Reporting) -> Self {
        let account = Self::with(name, client, project, create_window, reporting);
        account.keyed.set();
        account
    }

    /// An account that admits no call until [`Self::set_key`].
    pub fn keyless(
        name: &str,
        url: BaseUrl,
        project: &str,
        create_window: SignedDuration,
        reporting: Reporting,
    ) -> Result<Self, SetupError> {
        let client = Client::new(url, "never-sent".parse()?, Deadlines::default())?;
        Ok(Self::with(name, client, project, create_window, reporting))
    }

    fn with(name: &str, client: Client, project: &str, create_window: SignedDuration, reporting: Reporting) -> Self {
        Self {
            name: name.to_owned(),
            client,
            project: project.into(),
            warm: Latch::default(),
            keyed: Latch::default(),
            rekeyed: Notify::new(),
            permits: Arc::new(Permits { account: name.to_owned(), breaker: Mutex::default(), reporting }),
            inventory: Mutex::new(Inventory::new(create_window)),
            sandbox_list: SharedList::default(),
            volume_list: SharedList::default(),
            snapshot_list: SharedList::default(),
            can_list: AtomicBool::new(false),
            environments: EnvironmentCache::default(),
            tag_check_from: Mutex::new(Timestamp::MIN),
            are_tags_dropped: Mutex::default(),
        }
    }

    pub fn inventory(&self) -> MutexGuard<'_, Inventory> {
        self.inventory.lock()
    }

    pub fn now(&self) -> Timestamp {
        self.reporting().clock.now()
    }

    pub(super) fn reporting(&self) -> &Reporting {
        &self.permits.reporting
    }

    /// Whether the last list worked, and neither the key nor the bill is in the way.
    pub fn is_up(&self) -> bool {
        self.can_list.load(Ordering::Relaxed) && !self.permits.breaker.lock().is_locked_out(self.now())
    }

    /// Whether Lizard fails to store our tags, once that has been checked.
    pub fn are_tags_dropped(&self) -> Option<bool> {
        *self.are_tags_dropped.lock()
    }

    /// What Lizard has against the key or the bill, if anything.
    pub fn lockout(&self) -> Option<Cause> {
        self.permits.breaker.lock().lockout(self.now()).cloned()
    }

    pub fn set_key(&self, key: ApiKey) {
        let is_new = self.client.set_key(key);
        if self.keyed.is_set() && is_new {
            tracing::info!("the API key has changed");
            self.permits.breaker.lock().probe_now(self.now());
            self.reporting().topics.announce(&Topic::Admission(self.name.clone()));
            self.rekeyed.notify_one();
        }
        self.keyed.set();
    }

    /// Until when a create that has been asking `since` then has to wait, if all that is against it is an older refusal.
    pub fn recheck(&self, call: &Call, since: Timestamp) -> Option<Timestamp> {
        self.permits.breaker.lock().recheck(call, since, self.now())
    }

    /// The right to make one call, or the failure to report for having to wait.
    pub fn admit(&self, call: Call) -> Result<CallPermit, Failure> {
        if call != Call::None && !self.keyed.is_set() {
            return Err(no_key());
        }
        self.permits.issue(call)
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

/// The failure of a call for which there is no key.
pub fn no_key() -> Failure {
    let message = "The operator has no API key for this object's account";
    Failure::without_effect(Cause::new(Reason::WaitingForAccount, message))
}
