//! The side effects that the planner of an ExposedPort can ask for.

use lizard_client::SandboxId;
use lizard_crds::ExposedPort;

use crate::{admission::LizardAction, kinds::common::KindPlan, remote::Call};

pub type Plan = KindPlan<ExposedPort, Action>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    ReadSecret(String),
    DeleteSecret(String),
    /// Make this object the Secret's owner, and leave its data.
    AdoptSecret(String),
    /// Publish the port, and write its token into the Secret.
    Publish {
        sandbox_id: SandboxId,
        port: u16,
        secret: String,
    },
    Close {
        sandbox_id: SandboxId,
        port: u16,
    },
}

impl LizardAction for Action {
    fn call(&self) -> Call {
        match self {
            Self::ReadSecret(_) | Self::DeleteSecret(_) | Self::AdoptSecret(_) => Call::None,
            Self::Publish { .. } | Self::Close { .. } => Call::Upkeep,
        }
    }
}
