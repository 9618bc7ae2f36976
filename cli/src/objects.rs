//! Our resources: what their conditions say, making them, and waiting for the operator.

use std::{fmt, pin::pin};

use anyhow::{Result, anyhow, bail};
use futures::{FutureExt, StreamExt};
use kube::{
    ResourceExt,
    api::{DeleteParams, ObjectMeta, PostParams, Preconditions},
    runtime::{WatchStreamExt, watcher},
};
use lizard_crds::{
    Condition, ExposedPort, Lifetime, Reason, Sandbox, SandboxSnapshot, Summary, Volume,
    names::condition::{FINISHED, READY, RECONCILING, STALLED},
};
use serde::Serialize;
use strum::EnumMessage;

use crate::{
    args::hint,
    cleanup::Cleanup,
    cluster::{Cluster, Namespaced, cause, status_of},
    screen::Progress,
};

pub const MANAGER: &str = "kubectl-lizard";
/// A watch is started again after fewer failures in a row than this.
const MOST_FAILURES: u32 = 3;

/// A kind that the operator reports on.
pub trait Reported: Namespaced {
    fn summary(&self) -> Option<&Summary>;

    /// Whether the status describes the present spec.
    fn is_observed(&self) -> bool {
        self.summary().map(|summary| summary.observed_generation) == self.meta().generation
    }

    /// The condition of this type, if it holds for the present spec.
    fn verdict(&self, type_: &str) -> Option<&Condition> {
        self.summary()?.holding(type_).filter(|_| self.is_observed())
    }

    /// Why it is not as its spec asks, if it is not.
    fn trouble(&self) -> Option<&Condition> {
        self.verdict(STALLED).or(self.verdict(RECONCILING))
    }

    fn title(&self) -> String {
        format!("{} {}", Self::kind(&()), self.name_any())
    }

    /// One of our commands for this object. `rest` follows its name.
    fn hint(&self, verb: &str, rest: &str) -> String {
        hint(&format!("{verb} {} {rest}", self.name_any()), self.namespace().as_deref())
    }

    /// An error if waiting for it to be Ready is of no use.
    fn ensure_hopeful(&self) -> Result<()> {
        match self.verdict(FINISHED).or(self.verdict(STALLED)) {
            Some(condition) => Err(self.complaint(condition)),
            None => Ok(()),
        }
    }

    fn complaint(&self, condition: &Condition) -> anyhow::Error {
        let what = format!("{}: {}: {}", self.title(), condition.reason, condition.message);
        Complaint { what, reason: condition.reason.parse().ok(), remedy: self.remedy(condition) }.into()
    }

    fn remedy(&self, condition: &Condition) -> Option<String> {
        Some(match condition.reason.parse().ok()? {
            reason if Self::kind(&()) != "Sandbox" => Reason::get_message(&reason)?.to_owned(),
            Reason::CommandFailed | Reason::SetupFailed | Reason::CommandRestarting | Reason::DeadlineExceeded => {
                format!("Read its output with `{}`.", self.hint("logs", ""))
            }
            Reason::Succeeded | Reason::Expired => format!("`{}` starts it afresh.", self.hint("restart", "")),
            Reason::Paused => format!("`{}` resumes it.", self.hint("resume", "")),
            Reason::PausedAtExpiry => format!("`{}` resumes it.", self.hint("extend", "30m")),
            reason => reason.get_message()?.to_owned(),
        })
    }
}

/// What a condition says against an object.
#[derive(Debug)]
pub struct Complaint {
    what: String,
    pub reason: Option<Reason>,
    pub remedy: Option<String>,
}

impl fmt::Display for Complaint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.what)?;
        self.remedy.iter().try_for_each(|remedy| write!(f, "\n{remedy}"))
    }
}

impl std::error::Error for Complaint {}

#[derive(Debug)]
struct TimedOut(String);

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

macro_rules! reported {
    ($($kind:ty),*) => {$(
        impl Reported for $kind {
            fn summary(&self) -> Option<&Summary> {
                self.status.as_ref().map(|status| &status.summary)
            }
        }
    )*};
}

reported!(Sandbox, Volume, ExposedPort, SandboxSnapshot);

/// As kubectl names an object in what it prints.
pub fn qualified<K: Namespaced>(object: &K) -> String {
    format!("{}.{}/{}", K::kind(&()).to_lowercase(), K::group(&()), object.name_any())
}

pub fn random_word(length: usize) -> String {
    std::iter::repeat_with(|| fastrand::digit(36)).take(length).collect()
}

/// For an object that is to go when its Sandbox does.
pub fn owned_by(sandbox: &Sandbox, name: String) -> ObjectMeta {
    let owner = kube::Resource::owner_ref(sandbox, &());
    ObjectMeta { name: Some(name), owner_references: owner.map(|it| vec![it]), ..Default::default() }
}

impl Cluster {
    pub async fn create<K: Namespaced + Serialize>(&self, object: &K, dry_run: bool) -> Result<K> {
        let (api, params) = (self.api(), PostParams { dry_run, field_manager: Some(MANAGER.to_owned()) });
        self.request(async {
            loop {
                match api.create(&params, object).await {
                    // The API server lost a race to write a ResourceQuota's status, and stored nothing.
                    Err(kube::Error::Api(status)) if status.is_conflict() => {}
                    other => return other,
                }
                tokio::time::sleep(std::time::Duration::from_millis(fastrand::u64(50..500))).await;
            }
        })
        .await
    }

    /// Creates an object that the cleanup deletes. A signal during the request does not lose track of it, and one that
    /// already had the name is never touched.
    pub async fn borrow<K>(&self, object: K, cleanup: &Cleanup, is_promised: bool) -> Result<K>
    where
        K: Namespaced + Serialize,
    {
        let (cluster, name) = (self.clone(), object.name_any());
        let creating =
            async move { cluster.create(&object, false).await.map_err(|it| (status_of(&it), it.to_string())) };
        let (creating, cluster) = (creating.shared(), self.clone());
        let created = creating.clone();
        cleanup.defer(format!("delete {} {name}", K::kind(&())), is_promised, async move {
            let uid = match created.await {
                Ok(object) => object.uid(),
                Err((Some(400..500), _)) => return Ok(()),
                Err(_) => bail!("it is not known whether it was created"),
            };
            let params = DeleteParams::default().preconditions(Preconditions { uid, resource_version: None });
            match cluster.request(cluster.api::<K>().delete(&name, &params)).await {
                Err(error) if !matches!(status_of(&error), Some(404 | 409)) => Err(error),
                _ => Ok(()),
            }
        });
        creating.await.map_err(|(_, message)| anyhow!(message))
    }

    pub async fn ready<K: Reported>(&self, object: K) -> Result<K> {
        self.until(object, "to be ready", |it| it.ensure_hopeful().map(|()| it.verdict(READY).is_some())).await
    }

    /// Waits until an object passes a test, and says meanwhile what the operator is waiting for. `goal` completes
    /// "Waiting for Sandbox web …".
    pub async fn until<K: Reported>(&self, object: K, goal: &str, test: impl Fn(&K) -> Result<bool>) -> Result<K> {
        self.until_within(self.patience, object, goal, test).await
    }

    pub async fn until_within<K: Reported>(
        &self,
        patience: Lifetime,
        mut object: K,
        goal: &str,
        test: impl Fn(&K) -> Result<bool>,
    ) -> Result<K> {
        let title = object.title();
        let progress = Progress::start("");
        let mut changes = pin!(watcher::watch_object(self.api::<K>(), &object.name_any()).default_backoff());
        let mut time_is_up = pin!(async {
            match patience {
                Lifetime::Limited(duration) => tokio::time::sleep(duration.signed().unsigned_abs()).await,
                Lifetime::Unlimited => std::future::pending().await,
            }
        });
        let mut failures = 0;
        loop {
            if object.meta().deletion_timestamp.is_some() {
                bail!("{title} is being deleted");
            }
            if test(&object)? {
                return Ok(object);
            }
            let why = match object.trouble() {
                Some(condition) => format!(": {}", condition.message),
                None if object.is_observed() => String::new(),
                None => ": the operator has yet to see it".to_owned(),
            };
            progress.say(format!("Waiting for {title} {goal}{why}"));
            let change = tokio::select! {
                Some(change) = changes.next() => change,
                () = &mut time_is_up => bail!(TimedOut(format!("waited {patience} for {title} {goal}{why}"))),
            };
            failures = if change.is_ok() { 0 } else { failures + 1 };
            match change {
                Ok(Some(seen)) if seen.uid() == object.uid() => object = seen,
                Ok(_) => bail!("{title} was deleted"),
                Err(watcher::Error::InitialListFailed(error) | watcher::Error::WatchStartFailed(error)) if matches!(&error, kube::Error::Api(status) if matches!(status.code, 401 | 403)) =>
                {
                    return Err(self.explain(error));
                }
                Err(error) if failures >= MOST_FAILURES => bail!("cannot watch {title}: {}", cause(&error)),
                Err(_) => {}
            }
        }
    }
}
