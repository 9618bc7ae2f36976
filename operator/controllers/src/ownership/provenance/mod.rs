//! Which cluster started a sandbox, for when two live clusters have one id: a copied values file, or a clone of etcd.
//!
//! Each leader draws a term, stamps its nonces with it, and records it in its own cluster. A sandbox with our tags, a
//! stamp that is not on record and no object here was started somewhere else:
//!
//! - If that was before this leader began, it may be left over from a cluster that this one is a restore of. It counts
//!   as a sign of another cluster for as long as it runs.
//! - If it was since, it is proof, which is recorded and counts for `--deadline-horizon`.
//!
//! The sweeper deletes only what is on record. On a sign or a proof, each kind's `guard` holds back the deletions that could take
//! something from the other cluster. Only `store` does I/O.

mod evidence;
mod forks;
mod history;
mod other_cluster;
mod stamp;
mod store;

pub use self::{
    evidence::{Provenance, Survey},
    forks::{Forks, RecordedFork},
    history::History,
    other_cluster::OtherCluster,
    stamp::LeaderTerm,
    store::{HistoryStore, read_history},
};
