//! Waking a sandbox for a call, and keeping it awake while calls are open. [`lizard_crds::Activity`] has the rules.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use futures::{Stream, StreamExt};
use jiff::Timestamp;
use kube::ResourceExt;
use lizard_crds::{
    HasStatus, Reason, Sandbox,
    names::{ACTIVE_UNTIL_ANNOTATION, condition::PAUSED},
};
use lizard_daemon::{cluster, time::Moment};
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::{
    conditions,
    error::Error,
    metrics::Metrics,
    objects::{Kind, Reader, merge, not_found},
};

/// Most calls end sooner than this, and so need no watch. With the age of a cached Sandbox it is within
/// [`lizard_crds::Activity::MARGIN`].
const SHORT_CALL: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(500);
/// How long one watch waits for a sandbox to get an idle timeout.
const LONGEST_WATCH: Duration = Duration::from_secs(3600);

/// The holds that exist, by the UID of their Sandbox.
type Holds = Arc<Mutex<HashMap<String, Weak<Renewal>>>>;

pub struct Waker {
    reader: Reader,
    metrics: Arc<Metrics>,
    holds: Holds,
}

/// Keeps a sandbox awake until it, and each of its clones, is dropped.
#[derive(Clone)]
pub struct KeepAwake {
    _renewal: Arc<Renewal>,
}

/// One for each sandbox, however many calls are open.
struct Renewal {
    uid: String,
    holds: Holds,
    _task: AbortOnDropHandle<()>,
}

impl Waker {
    pub(super) fn new(reader: Reader, metrics: Arc<Metrics>) -> Self {
        Self { reader, metrics, holds: Holds::default() }
    }

    /// The Sandbox once it does not sleep, and will not in the next moment. It may still be starting, paused or over.
    ///
    /// `sandbox` has to be fresh from the API server or a watch. The caller checks the right to wake it.
    pub async fn wake(&self, sandbox: Sandbox, deadline: Instant) -> Result<Sandbox, Error> {
        let (was_asleep, began) = (sandbox.activity().is_asleep(), Instant::now());
        let result = wake(&self.reader, sandbox, deadline).await;
        if was_asleep {
            self.metrics.record_wake(result.is_ok(), began.elapsed());
        }
        result
    }

    /// For a call into a Sandbox that [`Self::wake`] returned at most a second ago.
    pub fn keep_awake(&self, sandbox: &Sandbox) -> KeepAwake {
        let uid = sandbox.uid().unwrap_or_default();
        let mut holds = self.holds.lock();
        if let Some(renewal) = holds.get(&uid).and_then(Weak::upgrade) {
            return KeepAwake { _renewal: renewal };
        }
        let (reader, namespace, name) =
            (self.reader.clone(), sandbox.namespace().unwrap_or_default(), sandbox.name_any());
        let renewing = {
            let uid = uid.clone();
            async move {
                sleep(SHORT_CALL).await;
                // Boxed, so that a short call allocates little.
                Box::pin(renew_for_ever(&reader, &namespace, &name, &uid)).await;
            }
        };
        let task = AbortOnDropHandle::new(tokio::spawn(renewing));
        let renewal = Arc::new(Renewal { uid: uid.clone(), holds: self.holds.clone(), _task: task });
        holds.insert(uid, Arc::downgrade(&renewal));
        KeepAwake { _renewal: renewal }
    }
}

impl KeepAwake {
    /// `stream`, which keeps the sandbox awake until it is dropped.
    pub fn during<S: Stream>(self, stream: S) -> impl Stream<Item = S::Item> + use<S> {
        stream.inspect(move |_| {
            let _held = &self;
        })
    }

    /// `future`, which keeps the sandbox awake until it ends or is dropped.
    pub async fn until<T>(self, future: impl Future<Output = T>) -> T {
        let _held = self;
        future.await
    }
}

impl Drop for Renewal {
    fn drop(&mut self) {
        let mut holds = self.holds.lock();
        // A new call may have taken the place already.
        if holds.get(&self.uid).is_some_and(|renewal| renewal.strong_count() == 0) {
            holds.remove(&self.uid);
        }
    }
}

async fn wake(reader: &Reader, mut sandbox: Sandbox, deadline: Instant) -> Result<Sandbox, Error> {
    let name = sandbox.name_any();
    loop {
        let (activity, now) = (sandbox.activity(), Timestamp::now());
        if !can_wake(&sandbox) || activity.admits_calls(now) {
            return Ok(sandbox);
        }
        if Instant::now() >= deadline {
            return Err(conditions::error_after_waiting(&sandbox));
        }
        if let Some(until) = activity.renewal(now) {
            sandbox = write_active_until(reader, &sandbox, until).await?;
            continue;
        }
        if let Some(error) = refusal(&sandbox) {
            return Err(error);
        }
        let until = activity.renewal_time().map_or(deadline, |time| deadline.min(instant_of(time)));
        let has_news = |seen: &Sandbox| seen.activity() != activity || !can_wake(seen) || refusal(seen).is_some();
        sandbox = reader.watch_until(sandbox, until, has_news).await.ok_or_else(|| not_found::<Sandbox>(&name))?;
    }
}

/// No call overrides `paused: true`, or the pause of a budget.
fn can_wake(sandbox: &Sandbox) -> bool {
    let Some(status) = &sandbox.status else { return false };
    let is_paused = sandbox.spec.paused == Some(true) || (status.pause_time.is_some() && status.sleep_time.is_none());
    !is_paused && !sandbox.is_deleting() && status.completion_time.is_none()
}

/// Why there is no point in waiting for the wake, if there is none.
fn refusal(sandbox: &Sandbox) -> Option<Error> {
    use Reason::*;

    // Until then, the conditions are about something else.
    sandbox.status.as_ref().filter(|status| status.pause_time.is_some())?.waking?;
    match (sandbox.reason()?, sandbox.current_condition(PAUSED)) {
        (BudgetSpent, Some(paused)) => Some(Error::limit_reached(&paused.message)),
        // The sandbox wakes as it was before the update.
        (UpdateFailed, _) => None,
        _ => conditions::final_error(sandbox),
    }
}

async fn write_active_until(reader: &Reader, sandbox: &Sandbox, until: Timestamp) -> Result<Sandbox, Error> {
    let api = reader.api(&sandbox.namespace().unwrap_or_default());
    merge(&api, sandbox, json!({}), json!({"annotations": {ACTIVE_UNTIL_ANNOTATION: until}})).await
}

async fn renew_for_ever(reader: &Reader, namespace: &str, name: &str, uid: &str) {
    while let Err(error) = renew(reader, namespace, name, uid).await {
        tracing::warn!(?error, name, "cannot keep a sandbox awake, and will try again");
        sleep(RETRY_PAUSE).await;
    }
}

/// Ends when the Sandbox has gone. It also follows one without an idle timeout, since an edit may give it one.
async fn renew(reader: &Reader, namespace: &str, name: &str, uid: &str) -> Result<(), Error> {
    let mut current = match reader.mirror::<Sandbox>().and_then(|mirror| mirror.peek(namespace, name)) {
        Some(sandbox) if sandbox.metadata.uid.as_deref() == Some(uid) => Some(Sandbox::clone(&sandbox)),
        _ => cluster::request(reader.api(namespace).get_opt(name)).await?,
    };
    while let Some(sandbox) = current.filter(|sandbox| sandbox.metadata.uid.as_deref() == Some(uid)) {
        let activity = sandbox.activity();
        // A sleep at the end of a lifetime cuts the calls that are open, and they must not undo it.
        let due = if activity.is_asleep() { None } else { activity.renewal_time() };
        current = match due.and(activity.renewal(Timestamp::now())) {
            Some(until) => Some(write_active_until(reader, &sandbox, until).await?),
            None => {
                let until = due.map_or_else(|| Instant::now() + LONGEST_WATCH, instant_of);
                reader.watch_until(sandbox, until, |seen| seen.activity() != activity).await
            }
        };
    }
    Ok(())
}

fn instant_of(time: Timestamp) -> Instant {
    Instant::now() + Timestamp::now().wait_until(time).min(LONGEST_WATCH)
}
