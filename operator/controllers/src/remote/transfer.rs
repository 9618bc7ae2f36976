//! How far the saving of a job's results is. It runs beside the passes, and leaves its state in the inventory.

use jiff::Timestamp;
use lizard_crds::{OutputStore, SandboxStatus, SavedOutput};
use serde::{Deserialize, Serialize};

use crate::object::{Cause, State};

/// Forgetting it, as a restart does, costs doing it again.
#[derive(Clone, Debug, PartialEq)]
pub struct Transfer {
    /// When the boot began that it reads from. What was packed in one boot need not have reached the disk of the next.
    pub boot: Timestamp,
    /// How many tries have failed, in any boot.
    pub failures: u32,
    pub state: TransferState,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TransferState {
    Running,
    Saved(Results),
    Failed { obstacle: (State, Cause), at: Timestamp },
}

impl Transfer {
    pub fn end(&mut self, outcome: Result<Results, (State, Cause)>, at: Timestamp) {
        self.failures = self.failures.saturating_add(outcome.is_err().into());
        self.state = outcome.map_or_else(|obstacle| TransferState::Failed { obstacle, at }, TransferState::Saved);
    }
}

/// The fields of the status that say what was saved. The intent stores them too, so fields may only be added.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Results {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub store: Option<Box<OutputStore>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<SavedOutput>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log: Option<Box<SavedOutput>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Results {
    /// `None` if the status has none of them.
    pub fn of(status: &SandboxStatus) -> Option<Box<Self>> {
        let results = Self {
            store: status.output_store.clone(),
            outputs: status.outputs.clone(),
            log: status.log.clone(),
            error: status.output_error.clone(),
        };
        (results != Self::default()).then(|| Box::new(results))
    }

    pub fn write_to(self, status: SandboxStatus) -> SandboxStatus {
        let Self { store, outputs, log, error } = self;
        SandboxStatus { output_store: store, outputs, log, output_error: error, ..status }
    }
}
