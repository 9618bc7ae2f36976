//! The side effects that the planner of a Sandbox can ask for.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use lizard_client::{NewSandbox, SandboxId};
use lizard_crds::{Desktop, OutputStore, Sandbox, names::tag};
use lizard_guest::{Guest, InspectOptions, Work, WorkStep};

use super::{Job, env::Source, fork::NewFork, secret::Purpose};
use crate::{
    admission::LizardAction,
    kinds::common::{KindPlan, Listing},
    remote::{Call, PowerRequest},
};

pub type Plan = KindPlan<Sandbox, Action>;

#[derive(Clone, Debug)]
pub enum Action {
    /// Read the Secrets and ConfigMaps. For a create, it waits for the account as that would, so that a queue
    /// does not read them over and over.
    ReadSources {
        sources: BTreeSet<Source>,
        create: Call,
    },
    /// Find out what the project would give to a sandbox, and make the empty environment if it is missing.
    ReadEnvironments,
    /// Read the Pod that owns it.
    ReadPod,
    /// Remove that Pod from its owners.
    Disown,
    Create(Box<NewSandbox>),
    Fork(Box<NewFork>),
    /// List the project, and read the tags of what is new.
    Look,
    Get(SandboxId),
    SetDeadline {
        id: SandboxId,
        deadline: Timestamp,
    },
    Pause {
        id: SandboxId,
        request: PowerRequest,
    },
    Resume {
        id: SandboxId,
        request: PowerRequest,
        namespace: String,
        size: String,
        region: Option<String>,
    },
    /// Ask the guest how far its work is, which also launches that after a resume.
    Inspect {
        guest: Guest,
        options: InspectOptions,
        manner: Manner,
    },
    /// Upload the work, and inspect.
    Install {
        guest: Guest,
        options: InspectOptions,
        work: Work,
    },
    /// Ask the guest whether a process that keeps it awake still runs.
    CheckProcesses(Guest),
    ReadSecret(Purpose),
    /// Write that Secret with no values, to see whether the cluster takes it.
    ReserveSecret(Purpose),
    /// Take back that Secret after a restore, if it was written for the sandbox with this id.
    AdoptSecret(Purpose, String),
    /// Copy a step's output into its Secret, with `stamp` to say which it is.
    SaveOutput {
        guest: Guest,
        step: WorkStep,
        stamp: String,
    },
    /// Begin to save a job's outputs and its log. The inventory says how far that is.
    SaveResults(Box<Job>),
    /// Find out whether the store can be written to. An answer that is no older than `max_age` will do.
    CheckStore {
        store: OutputStore,
        max_age: Duration,
    },
    /// Throw away what the store has of outputs that will never be whole.
    AbortUploads,
    /// Start the desktop, and write its URLs into their Secret.
    StartDesktop {
        guest: Guest,
        screen: Desktop,
        stamp: String,
    },
    /// Start the desktop in the new sandbox of an update, and write no Secret.
    StartUpdateDesktop {
        id: SandboxId,
        screen: Desktop,
    },
    /// Copy a step's output from the new sandbox of an update that has failed.
    SaveUpdateOutput {
        guest: Guest,
        step: WorkStep,
        stamp: String,
        /// If so, a failure counts as there being no output, so that the sandbox can be deleted.
        is_last_try: bool,
    },
    /// Create the SandboxSnapshot for a copy of the Sandbox with this name.
    MakeCopy(String),
    /// Delete it again, by its UID.
    DeleteCopy(String),
    Delete(SandboxId),
    /// Delete the Sandbox object itself.
    DeleteObject,
}

/// How to inspect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    Plainly,
    /// Give up soon, and report nothing then.
    Briefly,
    /// If the job still runs, have the object woken as soon as it exits.
    AwaitingExit,
}

impl Action {
    /// Whether it makes a sandbox.
    pub fn is_start(&self) -> bool {
        matches!(self, Self::Create(_) | Self::Fork(_))
    }
}

impl LizardAction for Action {
    fn call(&self) -> Call {
        match self {
            Self::ReadSources { create, .. } => create.clone(),
            Self::Create(new) => Call::Start {
                namespace: new.tags.get(tag::NAMESPACE).cloned().unwrap_or_default(),
                size: new.size.clone(),
                region: new.region.clone(),
                volume_id: new.volume_id.clone().map(Into::into),
                has_disk: new.snapshot_id.is_some(),
            },
            Self::Fork(new) => Call::Start {
                namespace: new.tags.namespace.to_string(),
                size: new.size.clone(),
                region: new.region.clone(),
                volume_id: None,
                has_disk: true,
            },
            Self::Resume { namespace, size, region, .. } => Call::Start {
                namespace: namespace.clone(),
                size: size.clone(),
                region: region.clone(),
                volume_id: None,
                has_disk: true,
            },
            Self::Get(_) | Self::SetDeadline { .. } | Self::Pause { .. } | Self::CheckProcesses(_) => Call::Upkeep,
            Self::Inspect { .. } | Self::Install { .. } | Self::SaveOutput { .. } | Self::StartDesktop { .. } => {
                Call::Upkeep
            }
            Self::StartUpdateDesktop { .. } | Self::SaveUpdateOutput { .. } => Call::Upkeep,
            Self::Delete(id) => Call::Delete(id.to_string()),
            // A list is shared, and admitted by whoever takes it.
            Self::Look | Self::ReadEnvironments => Call::None,
            // Each call of a transfer is admitted by itself.
            Self::SaveResults(_) | Self::CheckStore { .. } | Self::AbortUploads => Call::None,
            Self::ReadPod | Self::Disown | Self::AdoptSecret(..) | Self::DeleteObject => Call::None,
            Self::ReadSecret(_) | Self::ReserveSecret(_) | Self::MakeCopy(_) | Self::DeleteCopy(_) => Call::None,
        }
    }
}

impl Listing for Action {
    const LOOK: Self = Self::Look;
}
