//! What a pass needs of the cluster, and of the process that it runs in.

use futures::future::LocalBoxFuture;
use lizard_daemon::cluster;

use crate::{
    lane::Lane,
    managed::{FinalizerAndIntent, Managed, Notice},
};

/// Why a pass cannot go on from the object that it has.
#[derive(Debug)]
pub enum Interruption {
    /// The object is not as it was planned from.
    Stale,
    /// The object has gone, or this process may act no more.
    Over,
    Failed(cluster::Error),
}

impl From<cluster::Error> for Interruption {
    fn from(error: cluster::Error) -> Self {
        match error.code {
            Some(409) => Self::Stale,
            Some(404) => Self::Over,
            _ => Self::Failed(error),
        }
    }
}

/// Where objects are stored. Each write is [`Interruption::Stale`] unless `object` is the current version, and gives
/// the version that it made.
pub trait Store<O: Managed> {
    /// Whatever has the name of `object` now.
    async fn get(&self, object: &O) -> Result<O, Interruption>;

    async fn write_status(&self, object: &O, status: &O::Status) -> Result<O, Interruption>;

    async fn write_metadata(&self, object: &O, metadata: &FinalizerAndIntent) -> Result<O, Interruption>;

    /// It neither waits nor fails.
    fn publish_event(&self, object: &O, notice: &Notice);
}

/// Whoever gave an object its pass. `T` is the type of topics.
pub trait Scheduler<O, T> {
    /// Replaces what the object is woken for.
    fn subscribe(&self, topics: Vec<T>);

    fn is_leader(&self) -> bool;

    fn is_stopping(&self) -> bool;

    /// Whether other objects may be waiting for this pass to end.
    fn is_busy(&self) -> bool;

    /// Gives up the place of this pass for one in `lane`. Says no if that lane is full.
    fn move_to(&self, lane: Lane) -> bool;

    /// Ends once the cache shows that the object has gone, or passes a test.
    fn until<'a>(&'a self, test: &'a dyn Fn(&O) -> bool) -> LocalBoxFuture<'a, ()>;
}
