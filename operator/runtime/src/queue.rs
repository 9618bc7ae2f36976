//! When each object gets a pass: once it is woken or its timer fires, and never two at once.
//!
//! kube's own scheduler polls every waiting pass whenever one moves, which in a burst costs the square of its size.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use tokio::{
    sync::mpsc::UnboundedReceiver,
    time::{Instant, sleep_until},
};

use crate::topics::Key;

/// Runs `pass` for each key that is woken. A pass says how long its object may rest, or `None` if that has gone.
pub async fn serve<F>(mut woken: UnboundedReceiver<Key>, pass: impl Fn(Arc<Key>) -> F)
where
    F: Future<Output = Option<Duration>>,
{
    let (mut schedule, mut passes) = (Schedule::default(), FuturesUnordered::new());
    loop {
        let next_timer = schedule.timers.first().map(|(due, _)| *due);
        let key = tokio::select! {
            Some(key) = woken.recv() => schedule.wake(Arc::new(key)),
            Some((key, rest)) = passes.next() => schedule.finish(key, rest),
            () = sleep_until(next_timer.unwrap_or_else(Instant::now)), if next_timer.is_some() => schedule.fire(),
            else => return,
        };
        passes.extend(key.map(|key| pass(key.clone()).map(|rest| (key, rest))));
    }
}

enum QueueState {
    Resting(Instant),
    InPass { is_woken: bool },
}

/// Each method gives the key whose pass is to begin now, if there is one.
#[derive(Default)]
struct Schedule {
    states: HashMap<Arc<Key>, QueueState>,
    timers: BTreeSet<(Instant, Arc<Key>)>,
}

impl Schedule {
    fn wake(&mut self, key: Arc<Key>) -> Option<Arc<Key>> {
        let key = self.states.get_key_value(&key).map_or(key, |(known, _)| known.clone());
        let is_woken = matches!(self.states.get(&key), Some(QueueState::InPass { .. }));
        if let Some(QueueState::Resting(due)) = self.states.insert(key.clone(), QueueState::InPass { is_woken }) {
            self.timers.remove(&(due, key.clone()));
        }
        (!is_woken).then_some(key)
    }

    fn fire(&mut self) -> Option<Arc<Key>> {
        let (_, key) = self.timers.pop_first()?;
        self.wake(key)
    }

    fn finish(&mut self, key: Arc<Key>, rest: Option<Duration>) -> Option<Arc<Key>> {
        if let Some(QueueState::InPass { is_woken: true }) = self.states.remove(&key) {
            return self.wake(key);
        }
        let due = Instant::now() + rest?;
        self.timers.insert((due, key.clone()));
        self.states.insert(key, QueueState::Resting(due));
        None
    }
}

#[cfg(test)]
mod tests {
    use parking_lot::Mutex;
    use tokio::{sync::mpsc, time::sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn wakes_during_a_pass_fold_into_one_more_and_a_wake_replaces_the_timer() {
        let ((wake, woken), start, passes) = (mpsc::unbounded_channel(), Instant::now(), Mutex::new(Vec::new()));
        let pass = async |key: Arc<Key>| {
            let second = start.elapsed().as_secs();
            passes.lock().push(format!("{}@{second}", key.name));
            sleep(Duration::from_secs(10)).await;
            (key.name == "a" && second < 150).then_some(Duration::from_secs(100))
        };
        let users = async move {
            for (second, name) in [(0, "a"), (1, "a"), (2, "b"), (3, "a"), (50, "a"), (500, "b")] {
                sleep_until(start + Duration::from_secs(second)).await;
                wake.send(Key::new("n", name)).unwrap();
            }
        };
        // It returns only once no timer is left.
        tokio::join!(serve(woken, pass), users);
        assert_eq!(passes.lock().join(" "), "a@0 b@2 a@10 a@50 a@160 b@500");
    }
}
