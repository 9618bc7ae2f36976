//! Answers that are kept for a short, fixed time.

use std::{collections::HashMap, hash::Hash, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

/// Past this, answers are asked for again and not kept, so memory has a bound.
const MOST_ENTRIES: usize = 10_000;

pub struct Cache<K, V> {
    keep_for: Duration,
    state: Mutex<State<K, V>>,
}

struct State<K, V> {
    entries: HashMap<K, (Instant, V)>,
    swept: Instant,
}

impl<K: Eq + Hash, V: Clone> Cache<K, V> {
    pub fn new(keep_for: Duration) -> Self {
        Self { keep_for, state: Mutex::new(State { entries: HashMap::new(), swept: Instant::now() }) }
    }

    /// The kept answer, or else that of `ask`. A failure is never kept. Time counts from the question.
    pub async fn get_or<E>(&self, key: K, ask: impl Future<Output = Result<V, E>>) -> Result<V, E> {
        let (asked, is_fresh) = (Instant::now(), |since: &Instant| since.elapsed() < self.keep_for);
        if let Some((_, value)) = self.state.lock().entries.get(&key).filter(|(since, _)| is_fresh(since)) {
            return Ok(value.clone());
        }
        let value = ask.await?;
        let mut state = self.state.lock();
        if !is_fresh(&state.swept) {
            state.entries.retain(|_, (since, _)| is_fresh(since));
            state.swept = Instant::now();
        }
        if state.entries.len() < MOST_ENTRIES {
            state.entries.insert(key, (asked, value.clone()));
        }
        Ok(value)
    }

    pub fn forget(&self, key: &K) {
        self.state.lock().entries.remove(key);
    }
}

#[cfg(test)]
mod tests {
    use std::future::ready;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn use_does_not_prolong_an_answer_and_a_failure_is_not_kept() {
        let cache = Cache::new(Duration::from_secs(5));
        for (wait, fresh, expected) in [(0, Err(0), Err(0)), (0, Ok(1), Ok(1)), (3, Ok(2), Ok(1)), (3, Ok(3), Ok(3))] {
            tokio::time::advance(Duration::from_secs(wait)).await;
            assert_eq!(cache.get_or("key", ready(fresh)).await, expected);
        }
    }
}
