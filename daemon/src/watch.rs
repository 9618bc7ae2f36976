//! Watches that recover by themselves, or say that they cannot.

use std::{fmt::Debug, pin::pin, time::Duration};

use backon::ExponentialBuilder;
use futures::StreamExt;
use kube::{
    Api, Resource,
    runtime::watcher::{self, Event},
};
use serde::de::DeserializeOwned;

use crate::{
    backoff::{self, Pauses},
    cluster,
    health::Probe,
};

/// The server ends each watch after this long, so a connection that died silently is replaced soon after.
const WATCH_SECONDS: u32 = 60;
/// Lists have no deadline of their own.
const LONGEST_PAGE: Duration = Duration::from_secs(90);
/// Even a quiet watch is started anew this often. One whose every reconnect hangs reports no error.
const LONGEST_SILENCE: Duration = Duration::from_secs(30 * 60);
const PAUSES: ExponentialBuilder = backoff::exponential(Duration::from_millis(500), Duration::from_secs(10));

/// Hands every event of `api` to `handle`, for ever.
///
/// A watcher resumes after an error without a word, so whether it has recovered cannot be told. After a second error
/// in a row this lists everything again, and the end of that list is the proof.
pub async fn watch<R>(api: Api<R>, probe: Probe, mut handle: impl FnMut(Event<R>))
where
    R: Resource + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let mut pauses = Pauses::new(PAUSES);
    loop {
        let mut events = pin!(watcher::watcher(api.clone(), watcher::Config::default().timeout(WATCH_SECONDS)));
        let mut listed = false;
        let mut may_resume = false;
        loop {
            let timeout = if listed { LONGEST_SILENCE } else { LONGEST_PAGE };
            let error = match tokio::time::timeout(timeout, events.next()).await {
                Ok(Some(Ok(event))) => {
                    let is_change = matches!(event, Event::Apply(_) | Event::Delete(_));
                    listed = is_change || matches!(event, Event::InitDone);
                    may_resume = listed;
                    handle(event);
                    if listed {
                        probe.working();
                        pauses.reset();
                    }
                    continue;
                }
                Ok(Some(Err(error))) => error,
                _ if listed => break,
                _ => {
                    probe.failing("the list did not arrive", false);
                    break;
                }
            };
            if !may_resume {
                probe.failing(&cluster::describe(&error), is_forbidden(&error));
            }
            tokio::time::sleep(pauses.next_pause()).await;
            if !std::mem::take(&mut may_resume) {
                break;
            }
        }
    }
}

fn is_forbidden(error: &watcher::Error) -> bool {
    use watcher::Error::{InitialListFailed, WatchStartFailed};
    matches!(error, InitialListFailed(kube::Error::Api(status)) | WatchStartFailed(kube::Error::Api(status)) if status.code == 403)
}
