//! What each object owns at Lizard and in the cluster, and how that is proved: intents, names, tags and this cluster's history.
//!
//! Much of this is stored, and has to stay readable. Kinds learn of each other only through these records.

mod bindings;
pub mod intent;
pub mod item;
pub mod naming;
pub mod owned;
pub mod provenance;
pub mod sandbox;
pub mod snapshot;
mod tagged;
pub mod volume;

pub use self::{bindings::Bindings, intent::Barrier, tagged::TaggedSandbox};
