//! A transfer's calls into its sandbox. A large file takes hundreds, so each is tried again by itself.

use jiff::SignedDuration;
use lizard_client::State as Power;
use lizard_crds::Reason;
use lizard_daemon::time::{doubled, pace, seconds};
use lizard_guest::{Answer, Collected, Collection, Guest, ScriptError, WorkStep};
use tokio::time::sleep;

use super::limits::Limits;
use crate::{
    kinds::common::Obstacle,
    object::{Cause, State},
    remote::{Account, Call},
    store::StoreError,
};

/// They span some twenty seconds. If a fifth of all calls fail, one in ten million runs out of them.
const TRIES: u32 = 10;
/// A script that has failed this often will not succeed, and its sandbox is not kept for it.
const SCRIPT_TRIES: u32 = 5;
const FIRST_PAUSE: SignedDuration = SignedDuration::from_millis(100);
const LONGEST_PAUSE: SignedDuration = seconds(5);

pub struct Reader<'a> {
    pub guest: &'a Guest,
    pub account: &'a Account,
    pub limits: &'a Limits,
}

/// Why a file was not saved.
pub enum Unsaved {
    /// The sandbox cannot give it, which fails the job.
    ForGood(ScriptError),
    /// The whole transfer is to be tried again.
    ForNow(Obstacle),
}

impl From<StoreError> for Unsaved {
    fn from(error: StoreError) -> Self {
        Self::ForNow(error.obstacle())
    }
}

impl Reader<'_> {
    /// Waits until the guest has packed everything.
    pub async fn collect(&self, collection: &Collection) -> Result<Vec<Collected>, Unsaved> {
        let began = self.account.now();
        loop {
            if let Some(list) = self.call("exec", || self.guest.collect(&self.account.client, collection)).await? {
                return Ok(list);
            }
            sleep(pace(began, self.account.now(), seconds(10)).unsigned_abs()).await;
        }
    }

    pub async fn cut(&self, index: usize, number: u64) -> Result<(), Unsaved> {
        self.call("exec", || self.guest.cut(&self.account.client, index, number)).await
    }

    pub async fn read(&self, index: usize, part: Option<u64>, length: u64) -> Result<Vec<u8>, Unsaved> {
        self.call("read_file", || self.guest.read_collected(&self.account.client, index, part, length as usize)).await
    }

    /// The last 64 KiB that a step has written.
    pub async fn end_of_log(&self, step: WorkStep) -> Result<Vec<u8>, Unsaved> {
        self.call("exec", || self.guest.output(&self.account.client, step)).await
    }

    async fn call<T, F: Future<Output = Answer<T>>>(
        &self,
        operation: &'static str,
        request: impl Fn() -> F,
    ) -> Result<T, Unsaved> {
        let Self { guest: Guest { id, .. }, account, limits } = self;
        let for_now = |cause| Unsaved::ForNow((State::Progressing, cause));
        let (mut tries, mut script_failures) = (0, 0);
        loop {
            let answer = async {
                let _room = limits.for_call().await;
                account.settle(id, account.admit(Call::Upkeep)?.send(operation, request()).await).await
            };
            let cause = match answer.await {
                Ok(Some(Ok(value))) => return Ok(value),
                Ok(Some(Err(error))) => {
                    script_failures += u32::from(error != ScriptError::TimedOut);
                    if script_failures == SCRIPT_TRIES {
                        return Err(Unsaved::ForGood(error));
                    }
                    Cause::new(Reason::LizardBusy, format!("Sandbox {id} {error}"))
                }
                Ok(None) => return Err(for_now(Cause::new(Reason::LizardBusy, format!("Lizard has no sandbox {id}")))),
                Err(failure) => failure.cause,
            };
            tries += 1;
            if tries == TRIES || !self.still_runs() {
                return Err(for_now(cause));
            }
            sleep(doubled(FIRST_PAUSE, tries - 1, LONGEST_PAUSE).unsigned_abs()).await;
        }
    }

    fn still_runs(&self) -> bool {
        let inventory = self.account.inventory();
        inventory.sandboxes.trace(&self.guest.id).is_some_and(|trace| trace.item.sandbox.state == Power::Running)
    }
}
