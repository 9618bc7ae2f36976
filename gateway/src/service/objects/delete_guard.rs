//! Deletes an object whose caller never learns of it, because the call fails or the caller hangs up.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use kube::Api;
use lizard_daemon::{backoff, cluster};
use tokio_util::task::TaskTracker;

use super::kind::Kind;

/// Six tries, over half a minute at least.
const PAUSES: ExponentialBuilder =
    backoff::exponential(Duration::from_secs(2), Duration::from_secs(32)).with_max_times(5);

/// Deletes its object when it is dropped, unless [`Self::keep`] was called.
pub struct DeleteGuard<K: Kind> {
    api: Api<K>,
    name: String,
    /// `None` if the reply to the create was lost.
    uid: Option<String>,
    tasks: TaskTracker,
    is_kept: bool,
}

impl<K: Kind> DeleteGuard<K> {
    pub(super) fn new(api: Api<K>, name: String, uid: Option<String>, tasks: TaskTracker) -> Self {
        Self { api, name, uid, tasks, is_kept: false }
    }

    pub fn keep(mut self) {
        self.is_kept = true;
    }
}

impl<K: Kind> Drop for DeleteGuard<K> {
    fn drop(&mut self) {
        if self.is_kept {
            return;
        }
        let (api, name) = (self.api.clone(), self.name.clone());
        let params = cluster::only_if(self.uid.take(), None);
        self.tasks.spawn(async move {
            let delete = || async {
                match cluster::request(api.delete(&name, &params)).await {
                    Ok(_) | Err(cluster::Error { code: Some(404 | 409), .. }) => Ok(()),
                    Err(error) => {
                        let namespace = api.namespace();
                        tracing::warn!(%error, namespace, name, "cannot delete an unwanted {}", K::NOUN);
                        Err(error)
                    }
                }
            };
            let _ = delete.retry(PAUSES).await;
        });
    }
}
