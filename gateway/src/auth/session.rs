//! SandboxSessions: finding the one that a token opens, and noticing its end.
//!
//! The API server decided who may have a session when it was created.

use std::{pin::pin, time::Duration};

use futures::StreamExt;
use jiff::Timestamp;
use kube::{
    Api, ResourceExt,
    runtime::{WatchStreamExt, watcher::watch_object},
};
use lizard_crds::SandboxSession;
use lizard_daemon::{cluster, time::Moment};
use tokio::time::{sleep, timeout};

use super::error::Error;

/// How long a call runs before its session is watched. Most calls are over by then, and so cost no watch.
const WATCH_DELAY: Duration = Duration::from_millis(500);

/// The session that a token opens, if there is one.
pub(super) async fn find(kube: &kube::Client, token: &str) -> Result<Option<SandboxSession>, cluster::Error> {
    let Some((namespace, name)) = SandboxSession::named_by(token) else { return Ok(None) };
    let session = cluster::request(Api::<SandboxSession>::namespaced(kube.clone(), namespace).get_opt(name)).await?;
    // Hashes are compared, so the time that this takes tells nothing of the token.
    let hash = SandboxSession::hash(token);
    Ok(session.filter(|session| session.spec.token_sha256 == hash && Timestamp::now() < session.end()))
}

/// Waits until a session is over or deleted.
pub async fn ended(api: Api<SandboxSession>, session: SandboxSession) {
    let deleted = async {
        sleep(WATCH_DELAY).await;
        let mut changes = pin!(watch_object(api, &session.name_any()).default_backoff());
        while let Some(change) = changes.next().await {
            match change {
                Ok(Some(seen)) if seen.uid() == session.uid() && seen.end() == session.end() => {}
                Ok(_) => return,
                Err(error) => tracing::warn!(error = cluster::describe(&error), "a watch failed"),
            }
        }
    };
    let _ = timeout(Timestamp::now().wait_until(session.end()), deleted).await;
}

/// The error is the same for every cause, so that it says nothing of what exists.
pub fn over() -> Error {
    let message = "The SandboxSession is over, was deleted, has another token, or is in a namespace that this gateway \
                   does not serve: create another";
    Error::Unauthenticated(message.to_owned())
}

pub fn out_of_reach(session: &SandboxSession) -> Error {
    let name = &session.spec.sandbox_ref.name;
    Error::Forbidden(format!("This session only acts inside the Sandbox {name} that it was made for: create another"))
}
