//! The line that says how far a batch is.

use std::cell::OnceCell;

use lizard_crds::{Duration, HasStatus, Reason, SandboxBatch};
use tokio::time::Instant;

use crate::screen::Progress;

/// Tells the time left from the pace that it has seen itself, which is also right after a retry or a suspension.
#[derive(Default)]
pub struct Meter {
    first: OnceCell<(Instant, u64)>,
}

impl Meter {
    pub fn show(&self, line: &Progress, batch: &SandboxBatch) {
        let [total, succeeded, failed] = counts(batch);
        let done = succeeded + failed;
        let (since, done_then) = *self.first.get_or_init(|| (Instant::now(), done));
        let mut text = tally(batch);
        let condition = batch.summary().and_then(|summary| summary.conditions.first());
        match condition.filter(|condition| condition.known_reason() != Some(Reason::Running)) {
            Some(hindrance) => text += &format!(". {}", hindrance.message),
            None if done > done_then => {
                let left =
                    since.elapsed().as_secs_f64() * total.saturating_sub(done) as f64 / (done - done_then) as f64;
                text += &format!(", about {} left", roughly(left));
            }
            None => {}
        }
        line.count_items(done, total);
        line.say(text);
    }
}

fn counts(batch: &SandboxBatch) -> [u64; 3] {
    let counts = batch.status.as_ref().map(|status| [status.total, status.succeeded, status.failed]);
    counts.unwrap_or_default().map(|count| count.unwrap_or(0).unsigned_abs().into())
}

pub fn tally(batch: &SandboxBatch) -> String {
    let [total, succeeded, failed] = counts(batch);
    let cost = batch.status.as_ref().and_then(|status| status.estimated_cost.as_ref()?.parse().ok()).unwrap_or(0.0_f64);
    format!("{succeeded} of {total} succeeded, {failed} failed, ${cost:.4}")
}

fn roughly(seconds: f64) -> Duration {
    let unit = if seconds < 120.0 { 1.0 } else { 60.0 };
    Duration::from_secs(((seconds / unit).ceil() * unit) as u32)
}
