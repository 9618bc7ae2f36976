//! The ConfigMap from which pods learn whom to trust. Each namespace has a task and a backoff of its own, so one that
//! refuses the ConfigMap holds back no other.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Context as _, ensure};
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, ObjectReference};
use kube::{
    Api, ResourceExt,
    api::{PartialObjectMeta, Patch},
    runtime::watcher::Event,
};
use lizard_crds::Reason;
use lizard_daemon::{
    backoff::Pauses,
    cluster::{self, Scope},
    health::Health,
    leader::Leadership,
};
use lizard_runtime::{Events, Key, QueueId};
use parking_lot::Mutex;
use prometheus::IntGauge;
use tokio::{
    sync::{Notify, Semaphore, watch},
    time::sleep,
};
use tokio_util::task::AbortOnDropHandle;

use super::common::{Bundle, CONFIG_MAP, CertificateMetrics, RETRY_PAUSES, WRITE_SPACING, applying, labels};
use crate::{
    object::Cause,
    topic::{Topic, Topics},
};

const KEY: &str = "ca.crt";
/// A new bundle is due in every namespace at once.
const MOST_AT_ONCE: usize = 8;

pub struct Publisher {
    pub kube: kube::Client,
    pub topics: Arc<Topics>,
    pub events: Events,
    pub leadership: Leadership,
    pub metrics: CertificateMetrics,
    pub bundles: watch::Receiver<Bundle>,
}

/// What the tasks of all namespaces share.
struct Shared {
    publisher: Publisher,
    queue: QueueId,
    permits: Semaphore,
}

/// The task of one namespace, which ends when this is dropped.
struct Worker {
    shared: Arc<Shared>,
    key: Arc<Key>,
    /// Told when the ConfigMap may have changed.
    changed: Arc<Notify>,
    _task: AbortOnDropHandle<()>,
}

impl Publisher {
    pub fn run(self, scopes: &[Scope], health: &Arc<Health>) -> impl Future<Output = ()> + use<> {
        let (queue, mut changes) = self.topics.open_queue();
        let shared = Arc::new(Shared { publisher: self, queue, permits: Semaphore::new(MOST_AT_ONCE) });
        let listed = scopes.iter().filter_map(Scope::namespace);
        let workers: HashMap<_, _> = listed.map(|name| (name.to_owned(), Worker::start(&shared, name))).collect();
        let probe = scopes.contains(&Scope::Cluster).then(|| health.probe("namespaces", &Scope::Cluster));
        async move {
            let workers = Mutex::new(workers);
            let follow_namespaces = async {
                let Some(probe) = probe else { return };
                let api = Api::<PartialObjectMeta<Namespace>>::all(shared.publisher.kube.clone());
                lizard_daemon::watch::watch(api, probe, |event| note_namespace(&shared, &mut workers.lock(), event))
                    .await;
            };
            let follow_config_maps = async {
                while let Some(key) = changes.recv().await {
                    if let Some(worker) = workers.lock().get(key.namespace.as_str()) {
                        worker.changed.notify_one();
                    }
                }
            };
            tokio::join!(follow_namespaces, follow_config_maps);
        }
    }
}

fn note_namespace(
    shared: &Arc<Shared>,
    workers: &mut HashMap<String, Worker>,
    event: Event<PartialObjectMeta<Namespace>>,
) {
    match event {
        Event::Init => workers.clear(),
        Event::Apply(namespace) | Event::InitApply(namespace) if namespace.metadata.deletion_timestamp.is_none() => {
            workers.entry(namespace.name_any()).or_insert_with_key(|name| Worker::start(shared, name));
        }
        // Nothing can be created in a namespace that is being deleted.
        Event::Apply(namespace) | Event::InitApply(namespace) | Event::Delete(namespace) => {
            workers.remove(&namespace.name_any());
        }
        Event::InitDone => {}
    }
}

impl Worker {
    fn start(shared: &Arc<Shared>, namespace: &str) -> Self {
        let key = Arc::new(Key::new(namespace, CONFIG_MAP));
        let changed = Arc::new(Notify::new());
        shared.publisher.topics.subscribe(shared.queue, key.clone(), vec![Topic::ConfigMap(Key::clone(&key))]);
        let task = tokio::spawn(shared.clone().serve(namespace.to_owned(), changed.clone()));
        Self { shared: shared.clone(), key, changed, _task: AbortOnDropHandle::new(task) }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.shared.publisher.topics.subscribe(self.shared.queue, self.key.clone(), Vec::new());
    }
}

impl Shared {
    async fn serve(self: Arc<Self>, namespace: String, changed: Arc<Notify>) {
        let mut bundles = self.publisher.bundles.clone();
        let mut pauses = Pauses::new(RETRY_PAUSES);
        let mut failure = None::<Failure>;
        loop {
            let bundle = bundles.borrow_and_update().clone();
            if let Some(bundle) = bundle {
                match self.reconcile(&namespace, &bundle).await {
                    Ok(()) => {
                        pauses.reset();
                        failure = None;
                    }
                    Err(error) => {
                        let message = format!("Pods here cannot get the gateway's current CA: {error:#}");
                        if failure.as_ref().is_none_or(|last| last.message != message) {
                            failure = Some(self.report(&namespace, message));
                        }
                    }
                }
                sleep(WRITE_SPACING).await;
            }
            let pause = if failure.is_some() { pauses.next_pause() } else { WRITE_SPACING };
            tokio::select! {
                () = changed.notified() => {}
                renewed = bundles.changed() => if renewed.is_err() { return },
                () = sleep(pause), if failure.is_some() => {}
            }
        }
    }

    async fn reconcile(&self, namespace: &str, bundle: &str) -> anyhow::Result<()> {
        let _permit = self.permits.acquire().await?;
        let api = Api::<ConfigMap>::namespaced(self.publisher.kube.clone(), namespace);
        let stored = cluster::request(api.get_opt(CONFIG_MAP)).await;
        let stored = stored.with_context(|| format!("cannot read the ConfigMap {CONFIG_MAP}"))?;
        if let Some(stored) = &stored {
            // Whoever made it, as trust-manager may have.
            if stored.data.as_ref().and_then(|data| data.get(KEY)).is_some_and(|published| published == bundle) {
                return Ok(());
            }
            ensure!(
                labels().iter().all(|(key, value)| stored.labels().get(key) == Some(value)),
                "the ConfigMap {CONFIG_MAP} was not made by the operator, and is left as it is: delete or rename it"
            );
        }
        ensure!(self.publisher.leadership.holds(), "this replica has lost the lead");
        let (metadata, params) = applying(CONFIG_MAP, stored.and_then(|stored| stored.resource_version()));
        let data = Some([(KEY.to_owned(), bundle.to_owned())].into());
        let config_map = Patch::Apply(ConfigMap { metadata, data, ..Default::default() });
        let written = cluster::request(api.patch(CONFIG_MAP, &params, &config_map)).await;
        written.with_context(|| format!("cannot write the ConfigMap {CONFIG_MAP}")).map(drop)
    }

    /// The Event is in the namespace whose pods wait, beside the kubelet's `FailedMount`.
    fn report(&self, namespace: &str, message: String) -> Failure {
        tracing::warn!(namespace, error = message, "cannot publish the gateway's CA");
        let regarding = ObjectReference {
            api_version: Some("v1".to_owned()),
            kind: Some("ConfigMap".to_owned()),
            namespace: Some(namespace.to_owned()),
            name: Some(CONFIG_MAP.to_owned()),
            ..Default::default()
        };
        self.publisher.events.publish(regarding, &Cause::new(Reason::KubernetesError, &message).warning());
        let gauge = self.publisher.metrics.unpublished.clone();
        gauge.inc();
        Failure { message, gauge }
    }
}

/// A namespace's last failure, which counts in the gauge until it is dropped.
struct Failure {
    message: String,
    gauge: IntGauge,
}

impl Drop for Failure {
    fn drop(&mut self) {
        self.gauge.dec();
    }
}
