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
    /// Take Lizard's URL and token out of the Secret, and leave the route's.
    RemoveLizardToken(String),
    /// Write the route's URL and token into the Secret.
    WriteRoute {
        secret: String,
        url: String,
        /// If not, it gets a new one.
        keeps_token: bool,
        /// The value of the rotate annotation that the token answers.
        rotate: Option<String>,
    },
    RemoveRoute(String),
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
            Self::RemoveLizardToken(_) | Self::WriteRoute { .. } | Self::RemoveRoute(_) => Call::None,
            Self::Publish { .. } | Self::Close { .. } => Call::Upkeep,
        }
    }
}
