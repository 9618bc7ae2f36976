//! Our resources: what their conditions say, making them, and waiting for the operator.

use std::{fmt, pin::pin, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use backon::{ExponentialBuilder, Retryable};
use futures::{FutureExt, StreamExt};
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, ListParams, ObjectMeta, PostParams, Preconditions},
    runtime::{WatchStreamExt, watcher},
};
use lizard_crds::{
    Condition, HasStatus, Lifetime, Reason, Sandbox,
    names::{
        REQUEST_ID_ANNOTATION,
        condition::{FINISHED, READY, RECONCILING, STALLED},
    },
    without_advice,
};
use serde::Serialize;
use tokio::time::Instant;

use crate::{
    args::hint,
    cleanup::{Cleanup, Deferred},
    cluster::{Cluster, Namespaced, Refused, cause, status_of},
    retry,
    screen::Progress,
};

pub const MANAGER: &str = "kubectl-lizard";
/// The request's own deadline ends the tries.
const QUOTA_CONFLICT_PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_max_delay(Duration::from_millis(250))
    .with_jitter()
    .without_max_times();

/// What the plugin tells the user about a kind that the operator reports on.
pub trait Reported: Namespaced + HasStatus {
    /// Why it is not as its spec asks, if it is not.
    fn blocking_condition(&self) -> Option<&Condition> {
        self.current_condition(STALLED).or(self.current_condition(RECONCILING))
    }

    fn title(&self) -> String {
        format!("{} {}", Self::kind(&()), self.name_any())
    }

    /// One of our commands for this object. `rest` follows its name.
    fn hint(&self, verb: &str, rest: &str) -> String {
        hint(&format!("{verb} {} {rest}", self.name_any()), self.namespace().as_deref())
    }

    /// An error if waiting for it to be Ready is of no use.
    fn ensure_can_be_ready(&self) -> Result<()> {
        match self.current_condition(FINISHED).or(self.current_condition(STALLED)) {
            Some(condition) => Err(self.condition_error(condition)),
            None => Ok(()),
        }
    }

    fn condition_error(&self, condition: &Condition) -> anyhow::Error {
        let what = format!("{}: {}: {}", self.title(), condition.reason, condition.message);
        ConditionError { what, reason: condition.known_reason(), remedy: self.remedy(condition) }.into()
    }

    /// What to do. It takes the place of the advice in the condition's message, and is `None` if that advice will do.
    fn remedy(&self, condition: &Condition) -> Option<String> {
        Some(match condition.known_reason()? {
            reason if Self::kind(&()) != "Sandbox" => missing_remedy(condition, reason)?,
            Reason::CommandFailed | Reason::SetupFailed | Reason::CommandRestarting | Reason::DeadlineExceeded => {
                format!("Read its output with `{}`.", self.hint("logs", ""))
            }
            Reason::Succeeded | Reason::Expired | Reason::Lost | Reason::DeletedByBudget => {
                format!("`{}` starts it afresh.", self.hint("restart", ""))
            }
            Reason::Paused => format!("`{}` resumes it.", self.hint("resume", "")),
            Reason::PausedAtExpiry => format!("`{}` resumes it.", self.hint("extend", "30m")),
            reason => missing_remedy(condition, reason)?,
        })
    }
}

/// The reason's usual remedy, unless the message has one, as that of every stall and every ending does.
fn missing_remedy(condition: &Condition, reason: Reason) -> Option<String> {
    use Reason::*;

    let message_has_one = [STALLED, FINISHED].contains(&condition.type_.as_str())
        || matches!(reason, KeyRejected | ProjectNotFound | QuotaExceeded | RegionUnavailable | ResumeFailed)
        || matches!(reason, Queued | BudgetSpent | DuplicateClusterID | WaitingForProbe | WaitingForAccount);
    if message_has_one { None } else { reason.remedy() }
}

/// What a condition says against an object.
#[derive(Debug)]
pub struct ConditionError {
    what: String,
    pub reason: Option<Reason>,
    pub remedy: Option<String>,
}

impl fmt::Display for ConditionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.remedy {
            Some(remedy) => write!(f, "{}\n{remedy}", without_advice(&self.what)),
            None => f.write_str(&self.what),
        }
    }
}

impl std::error::Error for ConditionError {}

#[derive(Debug)]
pub struct TimedOut(String);

impl fmt::Display for TimedOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\nSet --timeout to wait longer", self.0)
    }
}

impl std::error::Error for TimedOut {}

/// Giving up a wait takes nothing back, so its error has to say what stays.
pub fn if_timed_out(error: anyhow::Error, what_stays: &str) -> anyhow::Error {
    if error.is::<TimedOut>() { anyhow!("{error}\n{what_stays}") } else { error }
}

impl<K: Namespaced + HasStatus> Reported for K {}

/// As kubectl names an object in what it prints.
pub fn qualified<K: Namespaced>(object: &K) -> String {
    format!("{}.{}/{}", K::kind(&()).to_lowercase(), K::group(&()), object.name_any())
}

pub fn random_word(length: usize) -> String {
    std::iter::repeat_with(|| fastrand::digit(36)).take(length).collect()
}

/// For an object that is to go when another does.
pub fn owned_by(owner: &impl Namespaced, name: String) -> ObjectMeta {
    let owner = owner.owner_ref(&());
    ObjectMeta { name: Some(name), owner_references: owner.map(|owner| vec![owner]), ..Default::default() }
}

impl Cluster {
    /// The Sandbox of this name, which has to exist.
    pub async fn sandbox(&self, name: &str) -> Result<Sandbox> {
        let found = self.find_sandbox(name).await?;
        found.with_context(|| format!("there is no Sandbox {name} in the namespace {}", self.namespace))
    }

    pub async fn find_sandbox(&self, name: &str) -> Result<Option<Sandbox>> {
        let api = self.api();
        self.repeat(|| api.get_opt(name)).await
    }

    /// The metadata of the Sandboxes that have these labels.
    pub async fn select(&self, selector: &str, everywhere: bool) -> Result<Vec<ObjectMeta>> {
        let api: Api<Sandbox> = if everywhere { Api::all(self.kube.clone()) } else { self.api() };
        let params = ListParams::default().labels(selector);
        Ok(self.repeat(|| api.list_metadata(&params)).await?.into_iter().map(|object| object.metadata).collect())
    }

    /// Creates an object once, even if an answer is lost.
    pub async fn create<K: Namespaced + Serialize>(&self, object: &K, dry_run: bool) -> Result<K> {
        let (api, params) = (self.api(), PostParams { dry_run, field_manager: Some(MANAGER.to_owned()) });
        let (mut object, name, request_id) = (object.clone(), object.name_any(), random_word(12));
        if !dry_run {
            object.annotations_mut().insert(REQUEST_ID_ANNOTATION.to_owned(), request_id.clone());
        }
        // The API server lost a race to write a ResourceQuota's status, and stored nothing.
        let is_conflict = |error: &kube::Error| matches!(error, kube::Error::Api(status) if status.is_conflict());
        let create = || (|| api.create(&params, &object)).retry(QUOTA_CONFLICT_PAUSES).when(is_conflict);
        match self.repeat(create).await {
            Err(taken) if status_of(&taken) == Some(409) => {
                let existing = self.repeat(|| api.get(&name)).await.ok();
                existing.filter(|found| found.annotations().get(REQUEST_ID_ANNOTATION) == Some(&request_id)).ok_or_else(
                    || {
                        let message = format!("{} {name} already exists: choose another name", K::kind(&()));
                        if taken.to_string().ends_with("already exists") {
                            Refused { status: 409, message }.into()
                        } else {
                            taken
                        }
                    },
                )
            }
            created => created,
        }
    }

    /// Deletes this very object, if it is still there.
    pub async fn delete<K: Namespaced>(&self, name: &str, uid: Option<String>) -> Result<()> {
        let api = self.api::<K>();
        let params = DeleteParams::default().preconditions(Preconditions { uid, resource_version: None });
        match self.repeat(|| api.delete(name, &params)).await {
            Err(error) if !matches!(status_of(&error), Some(404 | 409)) => Err(error),
            _ => Ok(()),
        }
    }

    /// Creates an object that the cleanup deletes. A signal during the request does not lose track of it, and one that
    /// already had the name is never touched.
    pub async fn create_temporary<'a, K>(
        &self,
        object: K,
        cleanup: &'a Cleanup,
        is_required: bool,
    ) -> Result<(K, Deferred<'a>)>
    where
        K: Namespaced + Serialize,
    {
        let (cluster, name) = (self.clone(), object.name_any());
        let creating =
            async move { cluster.create(&object, false).await.map_err(|error| (status_of(&error), error.to_string())) };
        let (creating, cluster) = (creating.shared(), self.clone());
        let created = creating.clone();
        let deletion = cleanup.defer(format!("delete {} {name}", K::kind(&())), is_required, async move {
            let uid = match created.await {
                Ok(object) => object.uid(),
                Err((Some(400..500), _)) => return Ok(()),
                Err(_) => bail!("it is not known whether it was created"),
            };
            cluster.delete::<K>(&name, uid).await
        });
        Ok((creating.await.map_err(|(_, message)| anyhow!(message))?, deletion))
    }

    pub async fn ready<K: Reported>(&self, object: K) -> Result<K> {
        self.until(object, "to be ready", |object| {
            object.ensure_can_be_ready().map(|()| object.current_condition(READY).is_some())
        })
        .await
    }

    /// Waits until an object passes a test, and says meanwhile what the operator is waiting for. `goal` completes
    /// "Waiting for Sandbox web …".
    pub async fn until<K: Reported>(&self, object: K, goal: &str, test: impl Fn(&K) -> Result<bool>) -> Result<K> {
        self.until_within(self.wait_limit, object, goal, test).await
    }

    pub async fn until_within<K: Reported>(
        &self,
        wait_limit: Lifetime,
        object: K,
        goal: &str,
        test: impl Fn(&K) -> Result<bool>,
    ) -> Result<K> {
        let title = object.title();
        let test = |object: &K| {
            if let Some(since) = &object.meta().deletion_timestamp {
                bail!("{title} is being deleted, since {:.0}", since.0);
            }
            test(object)
        };
        self.watch(wait_limit, object, goal, test).await?.with_context(|| format!("{title} was deleted"))
    }

    pub async fn until_gone<K: Reported>(&self, object: K) -> Result<()> {
        self.watch(self.wait_limit, object, "to be deleted", |_| Ok(false)).await.map(drop)
    }

    /// The object once it passes the test, or `None` once it has gone.
    async fn watch<K: Reported>(
        &self,
        wait_limit: Lifetime,
        object: K,
        goal: &str,
        test: impl Fn(&K) -> Result<bool>,
    ) -> Result<Option<K>> {
        self.follow(wait_limit, object, goal, test, |progress, _, text| progress.say(text)).await
    }

    /// The same, where `show` fills the line of progress. It is handed each version, and the usual words.
    pub async fn follow<K: Reported>(
        &self,
        wait_limit: Lifetime,
        mut object: K,
        goal: &str,
        test: impl Fn(&K) -> Result<bool>,
        show: impl Fn(&Progress, &K, String),
    ) -> Result<Option<K>> {
        let title = object.title();
        let progress = Progress::start("");
        let mut changes = pin!(watcher::watch_object(self.api::<K>(), &object.name_any()).default_backoff());
        let mut time_is_up = pin!(async {
            match wait_limit {
                Lifetime::Limited(duration) => tokio::time::sleep(duration.signed().unsigned_abs()).await,
                Lifetime::Unlimited => std::future::pending().await,
            }
        });
        let mut failing_since = None;
        loop {
            if test(&object)? {
                return Ok(Some(object));
            }
            let why = match object.blocking_condition() {
                Some(condition) => format!(": {}", condition.message),
                None if object.is_observed() => String::new(),
                None => ": the operator has yet to see it".to_owned(),
            };
            show(&progress, &object, format!("Waiting for {title} {goal}{why}"));
            let change = tokio::select! {
                Some(change) = changes.next() => change,
                () = &mut time_is_up => bail!(TimedOut(format!("waited {wait_limit} for {title} {goal}{why}"))),
            };
            failing_since = if change.is_ok() { None } else { failing_since.or(Some(Instant::now())) };
            match change {
                Ok(Some(seen)) if seen.uid() == object.uid() => object = seen,
                Ok(_) => return Ok(None),
                Err(watcher::Error::InitialListFailed(error) | watcher::Error::WatchStartFailed(error)) if matches!(&error, kube::Error::Api(status) if matches!(status.code, 401 | 403)) =>
                {
                    return Err(self.explain(error));
                }
                Err(error) if failing_since.is_some_and(retry::is_hopeless) => {
                    bail!("cannot watch {title}: {}", cause(&error))
                }
                Err(_) => {}
            }
        }
    }
}
