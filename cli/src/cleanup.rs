//! What has to be undone however a command ends, Ctrl-C included.

use std::{cell::RefCell, time::Duration};

use anyhow::{Result, anyhow};
use futures::{FutureExt, future::LocalBoxFuture};
use tokio::time::timeout;

use crate::screen::{self, Progress};

const LONGEST_STEP: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct Cleanup(RefCell<Vec<Option<Step>>>);

struct Step {
    /// It completes "cannot …".
    what: String,
    /// Whether the command has failed if this does.
    is_required: bool,
    work: LocalBoxFuture<'static, Result<()>>,
}

/// A step that can still be called off.
pub struct Deferred<'a>(&'a Cleanup, usize);

impl Cleanup {
    /// Steps run in the reverse of the order in which they were added.
    pub fn defer(
        &self,
        what: String,
        is_required: bool,
        work: impl Future<Output = Result<()>> + 'static,
    ) -> Deferred<'_> {
        let mut steps = self.0.borrow_mut();
        steps.push(Some(Step { what, is_required, work: work.boxed_local() }));
        Deferred(self, steps.len() - 1)
    }

    /// Says whether every required step succeeded.
    pub async fn run(&self) -> bool {
        let mut is_clean = true;
        for Step { what, is_required, work } in self.0.take().into_iter().flatten().rev() {
            let progress = Progress::on_terminal(&format!("Cleaning up: {what}"));
            let done =
                timeout(LONGEST_STEP, work).await.unwrap_or_else(|_| Err(anyhow!("no answer in {LONGEST_STEP:?}")));
            drop(progress);
            if let Err(error) = done {
                screen::warn(&format!("cannot {what}: {error:#}"));
                is_clean &= !is_required;
            }
        }
        is_clean
    }
}

impl Deferred<'_> {
    pub fn cancel(self) {
        self.0.0.borrow_mut()[self.1] = None;
    }
}
