//! Events, published in the background. One that cannot be published is dropped: no pass waits for it or fails on it.
//!
//! kube's recorder is not used, because it keeps the first text of a repeated reason.

use futures::StreamExt;
use jiff::Timestamp;
use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1::Event},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::{Api, api::ObjectMeta};
use lizard_daemon::cluster;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::managed::Notice;

/// A Warning for each object of a burst of 1,000, twice over.
const WARNINGS: Backlog = Backlog { capacity: 2_048, at_once: 4 };
/// One at a time, so that these get a small share of a busy API server, and most of a burst's are dropped. The log and the
/// status say the same.
const ROUTINE: Backlog = Backlog { capacity: 128, at_once: 1 };

/// Where Events of one type wait.
struct Backlog {
    capacity: usize,
    at_once: usize,
}

impl Backlog {
    fn open(self, kube: kube::Client, finish: CancellationToken) -> (mpsc::Sender<Event>, impl Future<Output = ()>) {
        let (queue, mut backlog) = mpsc::channel::<Event>(self.capacity);
        let mut finish = Box::pin(finish.cancelled_owned());
        let events = futures::stream::poll_fn(move |cx| {
            if !backlog.is_closed() && finish.as_mut().poll(cx).is_ready() {
                backlog.close();
            }
            backlog.poll_recv(cx)
        });
        let task = events.for_each_concurrent(self.at_once, move |event| {
            let api = Api::<Event>::namespaced(kube.clone(), event.metadata.namespace.as_deref().unwrap_or_default());
            async move {
                // A namespace that is being deleted refuses every Event, so this is no cause for a warning.
                if let Err(error) = cluster::request(api.create(&Default::default(), &event)).await {
                    tracing::debug!(%error, reason = event.reason, "dropped an Event");
                }
            }
        });
        (queue, task)
    }
}

#[derive(Clone)]
pub struct Events {
    warnings: mpsc::Sender<Event>,
    routine: mpsc::Sender<Event>,
    instance: String,
}

impl Events {
    /// The publisher, and the task that sends for it. Once `finish` is cancelled the task sends the rest and ends.
    pub fn new(
        kube: kube::Client,
        instance: &str,
        finish: CancellationToken,
    ) -> (Self, impl Future<Output = ()> + use<>) {
        let (warnings, send_warnings) = WARNINGS.open(kube.clone(), finish.clone());
        let (routine, send_routine) = ROUTINE.open(kube, finish);
        let task = async {
            tokio::join!(send_warnings, send_routine);
        };
        (Self { warnings, routine, instance: shorten(instance, 128).to_owned() }, task)
    }

    pub fn publish(&self, regarding: ObjectReference, notice: &Notice) {
        let event = Event {
            metadata: ObjectMeta {
                generate_name: Some(format!("{}-", shorten(regarding.name.as_deref().unwrap_or_default(), 50))),
                namespace: regarding.namespace.clone(),
                ..Default::default()
            },
            type_: Some(if notice.is_warning { "Warning" } else { "Normal" }.to_owned()),
            reason: Some(notice.reason.to_string()),
            note: Some(notice.message.clone()),
            action: Some("Reconcile".to_owned()),
            event_time: Some(MicroTime(Timestamp::now())),
            regarding: Some(regarding),
            reporting_controller: Some(cluster::MANAGER.to_owned()),
            reporting_instance: Some(self.instance.clone()),
            ..Default::default()
        };
        let queue = if notice.is_warning { &self.warnings } else { &self.routine };
        if queue.try_send(event).is_err() {
            tracing::debug!(reason = %notice.reason, "dropped an Event, as too many are waiting");
        }
    }
}

/// The beginning of a name, in a form to which more can be added.
fn shorten(name: &str, longest: usize) -> &str {
    name[..name.floor_char_boundary(longest)].trim_end_matches(['.', '-'])
}
