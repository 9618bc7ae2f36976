//! A condition's message for a caller, who has neither a spec nor annotations to edit.

use lizard_crds::{Condition, Reason, without_advice};

/// What has happened, and what the caller can do about it.
pub fn for_caller(condition: &Condition) -> String {
    use Reason::*;

    let cause = without_advice(&condition.message);
    let advice = match condition.known_reason() {
        Some(reason @ (ClusterMismatch | ProjectMismatch | IntentUnreadable | SpecMismatch | ManifestTooLarge)) => {
            return format!("Its object is stalled with {reason}: ask an administrator of the cluster to see why");
        }
        Some(EgressLimited) => {
            return "Lizard publishes no port of a sandbox that has network limits: create one without".to_owned();
        }
        Some(Lost | Expired | DeadlineExceeded | DeletedByBudget | SnapshotFailed | BootRefused) => "Create another",
        Some(VolumeLost) => "Use another volume",
        Some(SnapshotUnusable) => "Use another snapshot",
        Some(AccountMismatch) => "Use one of the same account",
        _ => return cause.to_owned(),
    };
    format!("{cause}. {advice}")
}
