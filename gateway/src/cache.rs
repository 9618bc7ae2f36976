//! Answers that are kept for a short, fixed time, and loaded once for callers that ask together.
//!
//! moka holds the entries, bounds their number and evicts them. An entry is a load, finished or not, because moka's own
//! `try_get_with` does not fit here. It would count the time from the answer and not from the question, which lets a
//! revoked right linger. It would give one caller's error to the others. And it panics in a waiter after 200 loaders
//! have hung up.

use std::{
    hash::Hash,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use tokio::{sync::watch, time::Instant};

const MOST_ENTRIES: u64 = 10_000;

pub struct Cache<K, V> {
    time_to_live: Duration,
    loads: moka::future::Cache<K, Load<V>>,
}

/// Why a value is loaded.
#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    Miss,
    Renewal,
}

#[derive(Clone)]
struct Load<V> {
    started: Instant,
    /// `None` until the load succeeds. The channel closes when the load ends, in whatever way.
    value: watch::Receiver<Option<V>>,
    /// The share of its time to live after which use renews it. It is random, so that loads that came together part.
    renewal_share: f32,
    is_renewed: Arc<AtomicBool>,
}

impl<V> Load<V> {
    fn new(started: Instant, value: watch::Receiver<Option<V>>) -> Self {
        Self { started, value, renewal_share: 0.6 + 0.3 * fastrand::f32(), is_renewed: Arc::default() }
    }

    fn loaded(&self) -> Option<V>
    where
        V: Clone,
    {
        self.value.borrow().clone()
    }

    fn has_failed(&self) -> bool {
        let has_ended = self.value.has_changed().is_err();
        has_ended && self.value.borrow().is_none()
    }
}

impl<K: Eq + Hash + Send + Sync + 'static, V: Clone + Send + Sync + 'static> Cache<K, V> {
    pub fn new(time_to_live: Duration) -> Self {
        let loads = moka::future::Cache::builder().max_capacity(MOST_ENTRIES).time_to_live(time_to_live).build();
        Self { time_to_live, loads }
    }

    /// The value of a load that started less than the time to live ago, or else that of `load`. A failure is neither
    /// kept nor shared: callers that waited for a load that failed, or was dropped, each run their own.
    pub async fn get_or_load<E>(&self, key: K, load: impl Future<Output = Result<V, E>>) -> Result<V, E> {
        let is_usable = |earlier: &Load<V>| earlier.started.elapsed() < self.time_to_live && !earlier.has_failed();
        let mut earlier = match self.loads.get(&key).await {
            Some(earlier) if is_usable(&earlier) => earlier,
            _ => {
                let (sender, value) = watch::channel(None);
                let ours = async { Load::new(Instant::now(), value) };
                let entry = self.loads.entry(key).or_insert_with_if(ours, |earlier| !is_usable(earlier)).await;
                if entry.is_fresh() {
                    let value = load.await?;
                    sender.send_replace(Some(value.clone()));
                    return Ok(value);
                }
                entry.into_value()
            }
        };
        let shared = earlier.value.wait_for(Option::is_some).await.ok().and_then(|value| value.clone());
        match shared {
            Some(value) => Ok(value),
            None => load.await,
        }
    }

    /// Like [`Self::get_or_load`], but a value that is used late in its life is loaded again in the background, so that a
    /// steady caller never waits. If that fails, the value runs out as it would have.
    pub async fn get_or_renew<E, F>(&self, key: K, load: impl Fn(Occasion) -> F) -> Result<V, E>
    where
        F: Future<Output = Result<V, E>> + Send + 'static,
    {
        let earlier = self.loads.get(&key).await.filter(|earlier| earlier.started.elapsed() < self.time_to_live);
        let Some((value, earlier)) = earlier.and_then(|earlier| Some((earlier.loaded()?, earlier))) else {
            // Boxed, since it is large and seldom needed.
            return Box::pin(self.get_or_load(key, load(Occasion::Miss))).await;
        };
        let is_due = earlier.started.elapsed() >= self.time_to_live.mul_f32(earlier.renewal_share);
        if is_due && !earlier.is_renewed.swap(true, Ordering::Relaxed) {
            let (loads, started, renewal) = (self.loads.clone(), Instant::now(), load(Occasion::Renewal));
            tokio::spawn(async move {
                let Some(value) = renewal.await.ok() else { return };
                loads.insert(key, Load::new(started, watch::channel(Some(value)).1)).await;
            });
        }
        Ok(value)
    }

    /// Whether a load has succeeded, and its value has not been evicted yet.
    pub async fn has(&self, key: &K) -> bool {
        self.loads.get(key).await.is_some_and(|load| load.value.borrow().is_some())
    }

    /// Has the next caller load anew, even if a load is under way.
    pub async fn invalidate(&self, key: &K) {
        self.loads.invalidate(key).await;
    }
}

#[cfg(test)]
mod tests {
    use std::future::ready;

    use futures::FutureExt;
    use tokio::time::{advance, sleep, timeout};

    use super::*;

    type Loaded = Result<u8, &'static str>;

    const SECOND: Duration = Duration::from_secs(1);

    async fn after(seconds: u32, result: Loaded) -> Loaded {
        sleep(seconds * SECOND).await;
        result
    }

    /// The result for a caller that comes after a second, and whose own load would give 2.
    async fn second_caller(cache: &Cache<(), u8>) -> Loaded {
        sleep(SECOND).await;
        cache.get_or_load((), ready(Ok(2))).await
    }

    #[tokio::test(start_paused = true)]
    async fn use_does_not_prolong_an_answer_and_a_failure_is_not_kept() {
        let cache = Cache::new(5 * SECOND);
        for (wait, fresh, expected) in [(0, Err(0), Err(0)), (0, Ok(1), Ok(1)), (3, Ok(2), Ok(1)), (3, Ok(3), Ok(3))] {
            advance(wait * SECOND).await;
            assert_eq!(cache.get_or_load("key", ready(fresh)).await, expected);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_steady_caller_waits_only_once_and_a_failed_renewal_prolongs_nothing() {
        let (cache, began, tick) = (Cache::new(5 * SECOND), Instant::now(), SECOND / 10);
        let quickly = |result: Loaded| async move { sleep(tick).map(|()| result).await };
        for _ in 0..200 {
            assert_eq!(cache.get_or_renew((), |_| quickly(Ok(1))).await, Ok(1));
            sleep(tick).await;
        }
        assert_eq!(began.elapsed(), 201 * tick);
        while cache.get_or_renew((), |_| ready(Err::<u8, _>("revoked"))).await.is_ok() {
            assert!(began.elapsed() < 201 * tick + 5 * SECOND);
            sleep(tick).await;
        }
    }

    #[tokio::test(start_paused = true)]
    async fn time_counts_from_the_question() {
        let cache = Cache::new(5 * SECOND);
        assert_eq!(cache.get_or_load((), after(4, Ok(1))).await, Ok(1));
        assert_eq!(second_caller(&cache).await, Ok(2));
    }

    #[tokio::test(start_paused = true)]
    async fn callers_share_a_load_that_succeeds_and_no_other() {
        for (first_load, first_hangs_up_after, expected) in
            [(Ok(1), 9, Ok(1)), (Err("no"), 9, Ok(2)), (Ok(1), 2, Ok(2))]
        {
            let cache = Cache::new(5 * SECOND);
            let first = timeout(first_hangs_up_after * SECOND, cache.get_or_load((), after(3, first_load)));
            assert_eq!(tokio::join!(first, second_caller(&cache)).1, expected);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_load_that_was_under_way_at_an_invalidation_is_not_used() {
        let cache = Cache::new(5 * SECOND);
        let invalidation = async {
            sleep(SECOND).await;
            cache.invalidate(&()).await;
        };
        assert_eq!(tokio::join!(cache.get_or_load((), after(3, Ok(1))), invalidation).0, Ok(1));
        assert_eq!(second_caller(&cache).await, Ok(2));
    }
}
