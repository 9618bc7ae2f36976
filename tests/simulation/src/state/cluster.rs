//! What the API server has stored, and who watches it.

use std::{collections::BTreeMap, rc::Rc};

use jiff::Timestamp;
use kube::runtime::watcher::Event;
use lizard_controllers::{
    kinds::port::{RouteSecret, SecretState},
    object::{Kind, Object},
};
use lizard_crds::{ExposedPort, Sandbox, SandboxBatch, SandboxSnapshot, Volume};
use tokio::sync::mpsc::UnboundedSender;

/// The API server's objects, or a backup of them.
#[derive(Clone, Default)]
pub struct Cluster {
    /// The last `resourceVersion`.
    pub version: u64,
    pub sandboxes: Table<Sandbox>,
    pub volumes: Table<Volume>,
    pub ports: Table<ExposedPort>,
    pub snapshots: Table<SandboxSnapshot>,
    pub batches: Table<SandboxBatch>,
    /// The Secrets of ExposedPorts, by their owner's UID.
    pub port_secrets: BTreeMap<String, SecretState>,
    /// The routes in those Secrets.
    pub port_routes: BTreeMap<String, RouteSecret>,
    /// The Secrets that have the names of a Sandbox's own, by those names.
    pub sandbox_secrets: BTreeMap<String, SandboxSecret>,
}

/// By name.
pub type Table<K> = BTreeMap<String, Rc<Object<K>>>;

#[derive(Clone)]
pub enum SandboxSecret {
    Foreign,
    Written { owner_uid: String, stamp: String, sandbox_id: String },
}

/// Each gets every change of its kind, with the time at which that was made.
pub type Watchers<T> = Vec<UnboundedSender<(Timestamp, T)>>;

#[derive(Default)]
pub struct Watches {
    sandboxes: Watchers<Event<Object<Sandbox>>>,
    volumes: Watchers<Event<Object<Volume>>>,
    ports: Watchers<Event<Object<ExposedPort>>>,
    snapshots: Watchers<Event<Object<SandboxSnapshot>>>,
    batches: Watchers<Event<Object<SandboxBatch>>>,
    /// These get only the name.
    pub secrets: Watchers<String>,
}

/// A kind that the model of the API server has.
pub trait Served: Kind {
    fn table(cluster: &mut Cluster) -> &mut Table<Self>;
    fn watchers(watches: &mut Watches) -> &mut Watchers<Event<Object<Self>>>;
}

macro_rules! served {
    ($($kind:ty => $field:ident),+) => {$(
        impl Served for $kind {
            fn table(cluster: &mut Cluster) -> &mut Table<Self> {
                &mut cluster.$field
            }

            fn watchers(watches: &mut Watches) -> &mut Watchers<Event<Object<Self>>> {
                &mut watches.$field
            }
        }
    )+};
}

served!(Sandbox => sandboxes, Volume => volumes, ExposedPort => ports, SandboxSnapshot => snapshots, SandboxBatch => batches);
