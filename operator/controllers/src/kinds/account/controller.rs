//! The controller of one LizardAccount: its key, its resync, its finalizer and its status.
//!
//! The finalizer is there only while the account is in use, so an idle one can be deleted without the operator. An object
//! names the account in its status and then waits for `is_held`. To let go, the keeper clears `is_held` and then asks
//! the API server for such objects. So whichever comes second sees the first.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use jiff::Timestamp;
use kube::{Api, ResourceExt, api::Patch};
use lizard_client::{ApiKey, DEFAULT_URL};
use lizard_crds::{
    KeyReference, LizardAccount, LizardAccountStatus, Reason,
    names::{FINALIZER, phase},
};
use lizard_daemon::cluster::{self, Scope};
use parking_lot::Mutex;
use serde_json::json;
use tokio::{sync::Notify, time::Instant};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::users;
use crate::{
    account::Account,
    context::Context,
    resync::{self, Schedule},
    runner::{Cause, State, Status, Topic, Verdict},
};

/// Each round looks through the caches, so a burst of objects must not cause one each.
const ROUND_SPACING: Duration = Duration::from_millis(100);
const RETRY: Duration = Duration::from_secs(2);

/// A LizardAccount, and what its keeper tells passes of it.
pub struct Declared {
    pub account: Arc<Account>,
    /// Whether its Secret has a key now. If not, the account goes on with the last, for what exists.
    pub has_key: AtomicBool,
    pub is_held: AtomicBool,
    /// Whether it is this operator's business. One that watches a few namespaces leaves the others' accounts alone.
    pub is_served: AtomicBool,
    pub wake: Notify,
    pub gone: CancellationToken,
    object: Mutex<Arc<LizardAccount>>,
    is_key_stale: AtomicBool,
    /// How the last resync ended.
    listed: Mutex<Option<Result<(), Cause>>>,
}

impl Declared {
    pub fn new(context: &Context, object: LizardAccount) -> anyhow::Result<Self> {
        let url = object.spec.api_url.as_deref().unwrap_or(DEFAULT_URL).parse()?;
        let (name, project, window) = (object.name_any(), &object.spec.project_id, context.settings.create_window);
        let account = Account::keyless(&name, url, project, window, context.topics.clone(), context.metrics.clone())?;
        Ok(Self {
            account: Arc::new(account),
            has_key: false.into(),
            is_held: false.into(),
            is_served: false.into(),
            wake: Notify::new(),
            gone: CancellationToken::new(),
            object: Mutex::new(Arc::new(object)),
            is_key_stale: true.into(),
            listed: Mutex::default(),
        })
    }

    pub fn object(&self) -> Arc<LizardAccount> {
        self.object.lock().clone()
    }

    /// Says whether the objects that name it have to look again.
    pub fn update(&self, new: LizardAccount) -> bool {
        let generation = new.metadata.generation;
        let is_edited = std::mem::replace(&mut *self.object.lock(), Arc::new(new)).metadata.generation != generation;
        self.is_key_stale.fetch_or(is_edited, SeqCst);
        self.wake.notify_one();
        is_edited
    }

    pub fn doubt_key(&self) {
        self.is_key_stale.store(true, SeqCst);
        self.wake.notify_one();
    }
}

pub async fn read_key(
    kube: &kube::Client,
    home: &str,
    KeyReference { name, key }: &KeyReference,
) -> Result<Result<ApiKey, String>, cluster::Error> {
    cluster::read_key(kube, home, name, key).await
}

/// Returns once the account has gone.
pub async fn run(context: Arc<Context>, declared: Arc<Declared>, home: String, schedule: Schedule) {
    let (context, declared) = (&*context, &*declared);
    let got_key = CancellationToken::new();
    let resync = async {
        got_key.cancelled().await;
        let tell = |listed| {
            *declared.listed.lock() = Some(listed);
            declared.wake.notify_one();
        };
        resync::run(context, &declared.account, &schedule, tell).await;
    };
    let keep = async {
        context.started.cancelled().await;
        let (home, schedule) = (home.as_str(), &schedule);
        let mut keeper = Keeper {
            context,
            declared,
            home,
            schedule,
            lack: None,
            key: None,
            copied: None,
            may_hold: true,
            written: None,
        };
        loop {
            let round = keeper.round().await;
            if declared.account.has_key() { &got_key } else { &declared.account.warm }.cancel();
            let rest = match round {
                // After a conflict the watch brings the newer version, or the news that there is none.
                Ok(()) | Err(cluster::Error { code: Some(404 | 409), .. }) => schedule.interval,
                Err(error) => {
                    tracing::warn!(%error, "cannot read or write what the LizardAccount needs");
                    RETRY
                }
            };
            tokio::time::sleep(ROUND_SPACING).await;
            let _ = tokio::time::timeout(rest, declared.wake.notified()).await;
        }
    };
    let span = tracing::error_span!("keeper", account = declared.account.name);
    declared.gone.run_until_cancelled(futures::future::join(resync, keep).instrument(span)).await;
    // It may have lost its finalizer to a person, and so have gone while in use.
    if declared.is_served.load(SeqCst) && context.leadership.holds() {
        context.accounts.key_copies.set(&declared.object().uid().unwrap_or_default(), None).await;
    }
}

struct Keeper<'a> {
    context: &'a Context,
    declared: &'a Declared,
    home: &'a str,
    schedule: &'a Schedule,
    /// What is wrong with the Secret.
    lack: Option<String>,
    /// The last key that the account had.
    key: Option<ApiKey>,
    /// What its entry among the copies of keys holds, once that is known. The entry's name is the account's UID.
    copied: Option<Option<ApiKey>>,
    /// Whether a finalizer on the account may be ours.
    may_hold: bool,
    /// The last status that we wrote, for which generation, and when.
    written: Option<(Verdict<LizardAccountStatus>, i64, Instant)>,
}

impl Keeper<'_> {
    async fn round(&mut self) -> Result<(), cluster::Error> {
        let Self { context, declared, .. } = *self;
        // Before the object is read, so that an edit of `secretRef` in between leaves the key in doubt.
        let is_key_stale = declared.is_key_stale.swap(false, SeqCst);
        let object = declared.object();
        if is_key_stale {
            self.take_key(&object).await.inspect_err(|_| declared.is_key_stale.store(true, SeqCst))?;
        }

        let is_used = users::any_in_cache(context, &declared.account.name);
        let is_watched = |scope: &Scope| scope.namespace().is_none_or(|it| context.accounts.selects(&object, it));
        if is_used || declared.account.has_key() || self.schedule.rules.scopes.iter().any(is_watched) {
            declared.is_served.store(true, SeqCst);
        }
        if !declared.is_served.load(SeqCst) || !context.leadership.holds() {
            return Ok(());
        }
        let is_deleting = object.metadata.deletion_timestamp.is_some();
        let has_finalizer = object.finalizers().iter().any(|it| it == FINALIZER);
        let is_in_place = has_finalizer && declared.is_held.load(SeqCst);
        if is_used && self.key.is_some() {
            self.copy_key(&object, self.key.clone()).await;
        }
        if !is_used {
            declared.is_held.store(false, SeqCst);
            let is_due = has_finalizer && (self.may_hold || is_deleting);
            if is_due && !users::any_in_cluster(context, &self.schedule.rules.scopes, &declared.account.name).await? {
                self.copy_key(&object, None).await;
                self.set_finalizer(&object, false).await?;
                self.may_hold = false;
            }
        } else if !is_deleting && !is_in_place {
            // Even if the cache shows it: that may be a version from before we let go, which this write would tell.
            self.may_hold = true;
            self.set_finalizer(&object, true).await?;
            self.publish(&declared.is_held, true);
        }

        let listed =
            declared.listed.lock().clone().map(|it| it.and_then(|()| declared.account.lockout().map_or(Ok(()), Err)));
        let findings = Findings { is_deleting, is_used, lack: self.lack.as_deref(), listed };
        match findings.verdict(&object.name_any(), &object.spec.project_id) {
            Some(verdict) => self.write_status(&object, verdict).await,
            None => Ok(()),
        }
    }

    async fn take_key(&mut self, object: &LizardAccount) -> Result<(), cluster::Error> {
        let key = read_key(&self.context.kube, self.home, &object.spec.secret_ref).await?;
        self.lack = key.map(|key| self.key = Some(key)).err();
        if self.key.is_none() && object.finalizers().iter().any(|finalizer| finalizer == FINALIZER) {
            self.key = match self.context.accounts.key_copies.get(&object.uid().unwrap_or_default()).await {
                Err(cluster::Error { code: Some(403), .. }) => None,
                copy => copy?,
            };
        }
        if let Some(key) = &self.key {
            self.declared.account.set_key(key.clone());
        }
        self.publish(&self.declared.has_key, self.lack.is_none());
        Ok(())
    }

    /// A failure holds nothing back, and is tried again in the next round.
    async fn copy_key(&mut self, object: &LizardAccount, key: Option<ApiKey>) {
        let (copies, entry) = (&self.context.accounts.key_copies, object.uid().unwrap_or_default());
        if self.copied.as_ref() != Some(&key) && copies.set(&entry, key.as_ref()).await {
            self.copied = Some(key);
        }
    }

    fn publish(&self, flag: &AtomicBool, value: bool) {
        if flag.swap(value, SeqCst) != value {
            self.context.topics.announce(&Topic::Account(self.declared.account.name.clone()));
        }
    }

    async fn set_finalizer(&self, object: &LizardAccount, is_wanted: bool) -> Result<(), cluster::Error> {
        let others = object.finalizers().iter().map(String::as_str).filter(|it| *it != FINALIZER);
        let finalizers: Vec<_> = others.chain(is_wanted.then_some(FINALIZER)).collect();
        let metadata = json!({"resourceVersion": object.resource_version(), "finalizers": finalizers});
        let patch = Patch::Merge(json!({"metadata": metadata}));
        cluster::request(self.api().patch(&object.name_any(), &cluster::patch_params(), &patch)).await.map(drop)
    }

    async fn write_status(
        &mut self,
        object: &LizardAccount,
        mut verdict: Verdict<LizardAccountStatus>,
    ) -> Result<(), cluster::Error> {
        let (before, generation) = (object.status.clone().unwrap_or_default(), object.metadata.generation.unwrap_or(0));
        // Lizard's words for the same trouble may differ each time.
        if !verdict.is_news(&before) && verdict.cause.reason != Reason::WaitingForSecret {
            verdict.cause.message.clone_from(&before.summary.conditions[0].message);
        }
        let status = verdict.render(&before, generation, Timestamp::now());
        // Should two operators serve one account and disagree, this keeps them to a write for each interval.
        let is_repeat = self.written.as_ref().is_some_and(|(last, its_generation, at)| {
            (last, *its_generation) == (&verdict, generation) && at.elapsed() < self.schedule.interval
        });
        if status == before || is_repeat {
            return Ok(());
        }
        let patch = Patch::Merge(json!({"metadata": {"resourceVersion": object.resource_version()}, "status": status}));
        cluster::request(self.api().patch_status(&object.name_any(), &cluster::patch_params(), &patch)).await?;
        tracing::info!(reason = %verdict.cause.reason, "{}", verdict.cause.message);
        self.written = Some((verdict, generation, Instant::now()));
        Ok(())
    }

    fn api(&self) -> Api<LizardAccount> {
        Api::all(self.context.kube.clone())
    }
}

struct Findings<'a> {
    is_deleting: bool,
    is_used: bool,
    lack: Option<&'a str>,
    listed: Option<Result<(), Cause>>,
}

impl Findings<'_> {
    /// `None` while there is nothing to tell yet, or any more.
    fn verdict(self, name: &str, project: &str) -> Option<Verdict<LizardAccountStatus>> {
        let trouble = self.lack.map(|lack| Err(Cause::new(Reason::WaitingForSecret, lack))).or(self.listed);
        let (state, cause) = match trouble {
            _ if self.is_deleting && !self.is_used => return None,
            // What keeps cleanup from working matters more than that cleanup is awaited.
            Some(Err(cause)) => (State::Progressing, cause),
            _ if self.is_deleting => {
                let message = format!(
                    "Waiting for the objects that use it. `kubectl get lsb,lvol,lsnap -A --field-selector \
                     status.account={name}` lists them"
                );
                (State::Progressing, Cause::new(Reason::AccountInUse, message))
            }
            Some(Ok(())) => {
                (State::Ready, Cause::new(Reason::Available, format!("Lizard accepts the key for project {project}")))
            }
            None => return None,
        };
        let phase = match state {
            _ if self.is_deleting => phase::TERMINATING,
            State::Ready => phase::AVAILABLE,
            _ => phase::PENDING,
        };
        Some(Verdict { state, cause, fields: LizardAccountStatus::default().in_phase(phase) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_status_names_what_is_most_in_the_way() {
        let (fine, rejected) = (|| Some(Ok(())), || Some(Err(Cause::new(Reason::KeyRejected, ""))));
        for (is_deleting, is_used, lack, listed, expected) in [
            (false, false, None, None, None),
            (false, false, None, fine(), Some((phase::AVAILABLE, Reason::Available))),
            (false, true, None, rejected(), Some((phase::PENDING, Reason::KeyRejected))),
            (false, true, Some("gone"), fine(), Some((phase::PENDING, Reason::WaitingForSecret))),
            (true, true, None, None, Some((phase::TERMINATING, Reason::AccountInUse))),
            (true, true, None, rejected(), Some((phase::TERMINATING, Reason::KeyRejected))),
            (true, false, None, fine(), None),
        ] {
            let verdict = Findings { is_deleting, is_used, lack, listed }.verdict("a", "p");
            assert_eq!(verdict.as_ref().map(|it| (it.fields.phase().unwrap(), it.cause.reason)), expected);
        }
    }
}
