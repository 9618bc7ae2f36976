//! A SandboxBatch, as `status` shows it.

use kube::ResourceExt;
use lizard_crds::{SandboxBatch, names::phase};

use super::{model::BatchRow, why::why};

pub fn row(batch: &SandboxBatch) -> BatchRow {
    let status = batch.status.clone().unwrap_or_default();
    BatchRow {
        namespace: batch.namespace().unwrap_or_default(),
        name: batch.name_any(),
        phase: status.phase.unwrap_or_else(|| phase::PENDING.to_owned()),
        total: status.total,
        active: status.active.unwrap_or(0),
        succeeded: status.succeeded.unwrap_or(0),
        failed: status.failed.unwrap_or(0),
        failed_indexes: status.failed_indexes,
        cost: status.estimated_cost.and_then(|cost| cost.parse().ok()),
        why: why(batch).filter(|why| why.reason != phase::RUNNING),
    }
}
