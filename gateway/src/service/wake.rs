//! Waking a sandbox for a call, and keeping it awake while calls are open. [`lizard_crds::Activity`] has the rules.

use std::{collections::HashMap, sync::Arc, time::Duration};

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
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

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

/// The sandboxes that have had a call lately, by UID. Each call that is open has a receiver.
type Holds = Arc<Mutex<HashMap<String, watch::Sender<()>>>>;

pub struct Waker {
    reader: Reader,
    metrics: Arc<Metrics>,
    holds: Holds,
}

/// Keeps a sandbox awake until it, and each of its clones, is dropped.
#[derive(Clone)]
pub struct KeepAwake {
    _hold: watch::Receiver<()>,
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
        let uid = sandbox.metadata.uid.as_deref().unwrap_or_default();
        let mut holds = self.holds.lock();
        if let Some(calls) = holds.get(uid) {
            return KeepAwake { _hold: calls.subscribe() };
        }
        let (calls, hold) = watch::channel(());
        holds.insert(uid.to_owned(), calls.clone());
        let (reader, holds, uid) = (self.reader.clone(), self.holds.clone(), uid.to_owned());
        let (namespace, name) = (sandbox.namespace().unwrap_or_default(), sandbox.name_any());
        // One task serves all the calls of a sandbox, so that a short call costs no task and no timer.
        tokio::spawn(async move {
            // Boxed, since it is large and seldom needed.
            renew_during(&calls, &holds, &uid, || Box::pin(renew_for_ever(&reader, &namespace, &name, &uid))).await;
        });
        KeepAwake { _hold: hold }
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

/// Looks every [`SHORT_CALL`] whether any call is open, and runs `renew` until none is. It ends when it finds none.
async fn renew_during<F: Future>(calls: &watch::Sender<()>, holds: &Holds, uid: &str, renew: impl Fn() -> F) {
    loop {
        sleep(SHORT_CALL).await;
        {
            // Under the lock, so that no call joins a hold that has ended.
            let mut holds = holds.lock();
            if calls.is_closed() {
                holds.remove(uid);
                return;
            }
        }
        tokio::select! { () = calls.closed() => {}, _ = renew() => calls.closed().await }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn calls_that_are_open_at_a_look_are_renewed_until_the_last_ends() {
        let (calls, first) = watch::channel(());
        let holds = Holds::new(Mutex::new(HashMap::from([("uid".to_owned(), calls.clone())])));
        let (began, renewed) = (Instant::now(), Mutex::new(Vec::new()));
        let renew = async || {
            loop {
                renewed.lock().push(began.elapsed().as_millis());
                sleep(SHORT_CALL).await;
            }
        };
        let callers = async {
            drop(first);
            for (pause, length) in [(500, 2_000), (200, 100), (200, 1_000)] {
                sleep(Duration::from_millis(pause)).await;
                let _hold = holds.lock()["uid"].subscribe();
                sleep(Duration::from_millis(length)).await;
            }
        };
        tokio::join!(renew_during(&calls, &holds, "uid", renew), callers);
        assert_eq!(*renewed.lock(), [1_000, 2_000, 3_500]);
        assert_eq!((began.elapsed().as_millis(), holds.lock().len()), (5_000, 0));
    }
}
