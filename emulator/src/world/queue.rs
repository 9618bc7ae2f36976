//! The queues of pauses and of resumes.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;

/// Sandboxes that wait for a pause or for a resume, each with the time at which it was asked for.
#[derive(Default)]
pub(super) struct Queue(VecDeque<(Timestamp, String)>);

impl Queue {
    pub fn next_due(&self, wait: Duration) -> Option<Timestamp> {
        self.0.front()?.0.checked_add(wait).ok()
    }

    /// Forgets an earlier wait of the same sandbox, which meddling may have cut short.
    pub fn join(&mut self, now: Timestamp, id: &str) {
        self.0.retain(|(_, waiting)| waiting != id);
        self.0.push_back((now, id.into()));
    }

    /// Takes out the sandbox that has waited longest.
    pub fn pop(&mut self) -> Option<String> {
        self.0.pop_front().map(|(_, id)| id)
    }
}
