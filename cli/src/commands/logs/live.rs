//! What every reader of a running sandbox's logs does: wait for its steps, and hold a lease on their output.

use std::time::Duration;

use anyhow::{Context, Result};
use kube::ResourceExt;
use lizard_crds::{Sandbox, names::INTENT_ANNOTATION};
use lizard_guest::{Call, LogReader, WorkFolder};
use serde_json::Value;

use crate::{
    cleanup::{Cleanup, Deferred},
    cluster::Cluster,
    commands::readiness::{ensure_will_run, is_ending, is_up},
    gateway::Session,
};

/// A lease lasts three minutes.
const BETWEEN_RENEWALS: Duration = Duration::from_secs(45);

/// Waits until the sandbox is at one of its steps, or past them all.
pub async fn await_steps(cluster: &Cluster, sandbox: Sandbox) -> Result<Sandbox> {
    let has_begun = |sandbox: &Sandbox| {
        let is_at_work = sandbox.status.as_ref().is_some_and(|status| status.step.is_some() && is_up(status));
        Ok(is_at_work || is_ending(sandbox) || ensure_will_run(sandbox).map(|()| false)?)
    };
    cluster.until(sandbox, "to start its steps", has_begun).await
}

pub fn log_reader(sandbox: &Sandbox) -> Result<LogReader> {
    let intent = sandbox.annotations().get(INTENT_ANNOTATION).and_then(|text| serde_json::from_str::<Value>(text).ok());
    let nonce = intent.as_ref().and_then(|intent| intent["nonce"].as_str());
    let nonce = nonce.context("the Sandbox has lost the annotation that says where its logs are")?;
    Ok(LogReader::new(WorkFolder::of_start(nonce)))
}

/// Keeps the lease alive even while `reading` is stuck on our own output, as in `| less`.
pub async fn while_renewing<T>(session: &Session, reader: &LogReader, reading: impl Future<Output = T>) -> T {
    let renew = async {
        loop {
            tokio::time::sleep(BETWEEN_RENEWALS).await;
            // The reading meets the same trouble, and reports it.
            let _ = session.run_once(&reader.renew()).await;
        }
    };
    tokio::select! {
        read = reading => read,
        never = renew => never,
    }
}

/// Has the cleanup end a reader's lease. A lease that stays runs out by itself, so a failure is no news.
pub fn defer_release<'a>(session: &Session, release: Call<()>, cleanup: &'a Cleanup) -> Deferred<'a> {
    let session = session.clone();
    cleanup.defer("tell the sandbox that nobody reads its output".to_owned(), false, async move {
        if !session.is_out_of_reach() {
            let _ = session.run(release).await;
        }
        Ok(())
    })
}
