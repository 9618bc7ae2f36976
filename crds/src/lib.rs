//! The resources of `sandbox.lizard.build/v1alpha1`.
//!
//! ```text
//!                         SandboxSnapshot
//!                    sandboxRef |   ^ source
//!                               v   |
//! ExposedPort --sandboxRef--> Sandbox --volumeRef--> Volume
//!      |                         |
//!      v owns                    v reads at start
//!    Secret               Secrets, ConfigMaps
//! ```
//!
//! A Sandbox and a Volume may also name a LizardAccount, which is cluster-scoped. A SandboxTemplate is a Sandbox to copy.
//! A SandboxBatch makes a Sandbox for each of its items.
//!
//! Doc comments on fields are the text of `kubectl explain`, so they address users. `./dev generate` writes the YAML
//! beside this crate, and a test fails when it is out of date.

#![deny(missing_docs)]
#![allow(clippy::duplicated_attributes, reason = "it takes the keys of two `printcolumn`s for repeats")]

mod account;
mod activity;
mod advice;
pub mod batch;
mod common;
mod definitions;
mod duration;
mod ending;
mod env;
pub mod envelope;
pub mod generated;
pub mod handover;
mod immutability;
mod last_error;
pub mod names;
pub mod naming;
mod network;
mod output_folder;
pub mod outputs;
mod pod_fields;
mod policy;
mod port;
mod reason;
pub mod route;
mod sandbox;
mod sandbox_status;
mod session;
mod snapshot;
pub mod spec_policy;
mod status;
mod template;
mod update;
mod volume;
mod work;

pub use account::{
    AccountReference, KeyReference, LabelOperator, LabelRequirement, LizardAccount, LizardAccountSpec,
    LizardAccountStatus, NamespaceSelector,
};
pub use activity::Activity;
pub use advice::without_advice;
pub use batch::{SandboxBatch, SandboxBatchSpec, SandboxBatchStatus};
pub use common::{Condition, ConditionStatus, Reference, Summary};
pub use definitions::{definitions, manifests, to_yaml};
pub use duration::{Duration, InvalidDuration, Lifetime};
pub use env::{EnvFrom, EnvSource, EnvValueFrom, EnvVar, KeySelector};
pub use last_error::LastError;
pub use network::{Egress, Network};
pub use output_folder::OutputFolder;
pub use outputs::{Output, OutputStore, SavedOutput};
pub use policy::{
    Allowed, Budget, Limits, OnExceeded, Period, PolicyDefaults, SandboxPolicy, SandboxPolicySpec, SandboxPolicyStatus,
    Used,
};
pub use port::{ExposedPort, ExposedPortSpec, ExposedPortStatus, Route, RouteAccess};
pub use reason::Reason;
pub use sandbox::{OnExpiry, RestartPolicy, Sandbox, SandboxSpec, UpdatePolicy};
pub use sandbox_status::SandboxStatus;
pub use session::{PinnedReference, SandboxSession, SandboxSessionSpec, SandboxSessionStatus};
pub use snapshot::{SandboxSnapshot, SandboxSnapshotSpec, SandboxSnapshotStatus};
pub use status::HasStatus;
pub use template::{SandboxTemplate, SandboxTemplateSpec, TemplateMetadata};
pub use update::UpdateStatus;
pub use volume::{DeletionPolicy, Volume, VolumeSpec, VolumeStatus};
pub use work::{Desktop, File, ReadinessProbe, Source};
