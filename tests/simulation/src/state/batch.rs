//! What the promises remember of a run's batch.

use std::collections::BTreeSet;

#[derive(Default)]
pub struct BatchAudit {
    /// The indexes of the items that have succeeded. A restore forgets those that its backup does not have.
    pub succeeded: BTreeSet<u32>,
    /// Those whose result has reached the store.
    pub stored: BTreeSet<u32>,
    /// The highest `parallelism` that it has had.
    pub places: usize,
}
