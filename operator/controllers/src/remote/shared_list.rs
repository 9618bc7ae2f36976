//! A list that many passes may ask for at once. However many ask, Lizard sees at most two a second.

use std::time::Duration;

use lizard_daemon::latch::Latch;
use tokio::{sync::Mutex, time::Instant};

use crate::object::Failure;

const LIST_SPACING: Duration = Duration::from_millis(500);

/// Runs one list at a time, and gives its result to everyone who asked before it began.
#[derive(Default)]
pub(super) struct SharedList {
    last: Mutex<Option<(Instant, Result<(), Failure>)>>,
    pub first_done: Latch,
}

impl SharedList {
    pub async fn run(&self, list: impl Future<Output = Result<(), Failure>>) -> Result<(), Failure> {
        let asked = Instant::now();
        let mut last = self.last.lock().await;
        match &*last {
            Some((began, result)) if *began > asked => return result.clone(),
            Some((began, _)) => tokio::time::sleep_until(*began + LIST_SPACING).await,
            None => {}
        }
        let began = Instant::now();
        let result = list.await;
        self.first_done.set();
        last.insert((began, result)).1.clone()
    }
}
