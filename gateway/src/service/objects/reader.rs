//! Follows objects: through the mirror if their kind has one, and otherwise by a watch of their own.

use std::{any::Any, pin::pin, sync::Arc};

use futures::StreamExt;
use kube::{
    Api, ResourceExt,
    runtime::{WatchStreamExt, watcher::watch_object},
};
use lizard_crds::Sandbox;
use lizard_daemon::cluster;
use tokio::time::{Instant, timeout_at};

use super::{kind::Kind, mirror::Mirror};

#[derive(Clone)]
pub struct Reader {
    pub kube: kube::Client,
    /// `None` on a person's own machine, where there are few calls.
    pub sandboxes: Option<Arc<Mirror<Sandbox>>>,
}

impl Reader {
    pub fn api<K: Kind>(&self, namespace: &str) -> Api<K> {
        Api::namespaced(self.kube.clone(), namespace)
    }

    pub fn mirror<K: Kind>(&self) -> Option<&Mirror<K>> {
        (self.sandboxes.as_deref()? as &dyn Any).downcast_ref()
    }

    /// The object once it passes a test, or as it was last seen at the deadline. `None` once it has gone.
    pub async fn watch_until<K: Kind>(&self, mut object: K, deadline: Instant, test: impl Fn(&K) -> bool) -> Option<K> {
        if let Some(mirror) = self.mirror()
            && let Ok(exists) = mirror.follow(&mut object, deadline, &test).await
        {
            return exists.then_some(object);
        }
        // The watch sends nothing until it is polled, and then begins with a list, so it never goes back in time.
        let api = self.api::<K>(&object.namespace().unwrap_or_default());
        let mut changes = pin!(watch_object(api, &object.name_any()).default_backoff());
        while !test(&object) {
            match timeout_at(deadline, changes.next()).await {
                Ok(Some(Ok(seen))) => object = seen.filter(|seen| seen.uid() == object.uid())?,
                Ok(Some(Err(error))) => tracing::warn!(error = cluster::describe(&error), "a watch failed"),
                Ok(None) | Err(_) => break,
            }
        }
        Some(object)
    }
}
