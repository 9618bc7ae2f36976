//! Our resource types, as generic code sees them.

use std::fmt::Debug;

use kube::Resource;
use lizard_crds::{
    ExposedPort, ExposedPortSpec, ExposedPortStatus, LizardAccount, LizardAccountSpec, LizardAccountStatus, Sandbox,
    SandboxBatch, SandboxBatchSpec, SandboxBatchStatus, SandboxPolicy, SandboxPolicySpec, SandboxPolicyStatus,
    SandboxSnapshot, SandboxSnapshotSpec, SandboxSnapshotStatus, SandboxSpec, SandboxStatus, Summary, Volume,
    VolumeSpec, VolumeStatus,
};
use serde::{Serialize, de::DeserializeOwned};

/// One of our resource types.
pub trait Kind: Resource<DynamicType = ()> + Clone + Debug + Send + Sync + 'static {
    type Spec: Clone + Debug + DeserializeOwned + Send + Sync;
    type Status: Status;
}

/// What every kind's status has.
pub trait Status: Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync {
    fn summary(&self) -> &Summary;
    fn with_summary(self, summary: Summary) -> Self;
    fn phase(&self) -> Option<&str>;
    /// The LizardAccount that it names. `None` for the operator's own, and for a kind that records none.
    fn account(&self) -> Option<&str>;
    #[must_use]
    fn in_phase(self, phase: &str) -> Self;
}

macro_rules! impl_status {
    ($($status:ty $(: $account:ident)?),*) => {$(
        impl Status for $status {
            fn summary(&self) -> &Summary {
                &self.summary
            }

            fn with_summary(self, summary: Summary) -> Self {
                Self { summary, ..self }
            }

            fn phase(&self) -> Option<&str> {
                self.phase.as_deref()
            }

            fn account(&self) -> Option<&str> {
                None$(.or(self.$account.as_deref()))?
            }

            fn in_phase(self, phase: &str) -> Self {
                Self { phase: Some(phase.to_owned()), ..self }
            }
        }
    )*};
}

impl_status!(
    SandboxStatus: account,
    VolumeStatus: account,
    LizardAccountStatus,
    ExposedPortStatus,
    SandboxBatchStatus,
    SandboxSnapshotStatus: account
);

impl Status for SandboxPolicyStatus {
    fn summary(&self) -> &Summary {
        &self.summary
    }

    fn with_summary(self, summary: Summary) -> Self {
        Self { summary, ..self }
    }

    fn phase(&self) -> Option<&str> {
        None
    }

    fn account(&self) -> Option<&str> {
        None
    }

    fn in_phase(self, _: &str) -> Self {
        self
    }
}

impl Kind for Sandbox {
    type Spec = SandboxSpec;
    type Status = SandboxStatus;
}

impl Kind for Volume {
    type Spec = VolumeSpec;
    type Status = VolumeStatus;
}

impl Kind for ExposedPort {
    type Spec = ExposedPortSpec;
    type Status = ExposedPortStatus;
}

impl Kind for SandboxSnapshot {
    type Spec = SandboxSnapshotSpec;
    type Status = SandboxSnapshotStatus;
}

impl Kind for SandboxBatch {
    type Spec = SandboxBatchSpec;
    type Status = SandboxBatchStatus;
}

impl Kind for SandboxPolicy {
    type Spec = SandboxPolicySpec;
    type Status = SandboxPolicyStatus;
}

impl Kind for LizardAccount {
    type Spec = LizardAccountSpec;
    type Status = LizardAccountStatus;
}
