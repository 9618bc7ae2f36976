//! The side effects that the planner of a Volume can ask for.

use lizard_client::{NewVolume, VolumeId};
use lizard_crds::Volume;

use crate::{
    admission::LizardAction,
    kinds::common::{KindPlan, Listing},
    remote::Call,
};

pub type Plan = KindPlan<Volume, Action>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Create(NewVolume),
    /// List the project's volumes.
    Look,
    Get(VolumeId),
    Resize {
        id: VolumeId,
        size_gb: i32,
    },
    Delete(VolumeId),
}

impl LizardAction for Action {
    fn call(&self) -> Call {
        match self {
            Self::Create(new) => Call::CreateVolume { region: new.region.clone() },
            Self::Get(_) | Self::Resize { .. } => Call::Upkeep,
            Self::Delete(id) => Call::Delete(id.to_string()),
            Self::Look => Call::None,
        }
    }
}

impl Listing for Action {
    const LOOK: Self = Self::Look;
}
