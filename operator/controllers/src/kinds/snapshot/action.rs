//! The side effects that the planner of a SandboxSnapshot can ask for.

use lizard_client::{SandboxId, SnapshotId};
use lizard_crds::SandboxSnapshot;

use crate::{
    admission::LizardAction,
    kinds::common::{KindPlan, Listing},
    remote::Call,
};

pub type Plan = KindPlan<SandboxSnapshot, Action>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Create {
        sandbox_id: SandboxId,
        name: String,
    },
    /// List the project's snapshots.
    Look,
    Get(SnapshotId),
    Delete(SnapshotId),
}

impl LizardAction for Action {
    fn call(&self) -> Call {
        match self {
            Self::Create { .. } => Call::Lengthy,
            Self::Get(_) => Call::Upkeep,
            Self::Delete(id) => Call::Delete(id.to_string()),
            Self::Look => Call::None,
        }
    }
}

impl Listing for Action {
    const LOOK: Self = Self::Look;
}
