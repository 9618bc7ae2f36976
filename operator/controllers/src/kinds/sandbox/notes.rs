//! What a Sandbox's actions have found out, for the later plans of the same pass.

use std::collections::BTreeMap;

use lizard_client::SandboxId;
use lizard_crds::OutputStore;
use lizard_guest::Report;

use super::{
    env::Sources,
    pod::PodState,
    secret::{Purpose, SecretState},
};
use crate::kinds::common::Obstacle;

#[derive(Default)]
pub struct Notes {
    pub sources: Option<Sources>,
    pub pod: Option<PodState>,
    /// With the id of the sandbox that gave it.
    pub report: Option<(SandboxId, Report)>,
    pub secrets: BTreeMap<Purpose, SecretState>,
    /// A replacement may have another store than the sandbox that it replaces.
    pub store_checks: Vec<(OutputStore, Result<(), Obstacle>)>,
    pub has_aborted_uploads: bool,
    /// The new sandbox of an update, once its desktop has been started.
    pub started_desktop: Option<SandboxId>,
    /// Whether removing the owner succeeded, if that was tried.
    pub disowned: Option<bool>,
    /// This field and the next two record a write of ours that the cache may not show yet.
    pub has_made_copy: bool,
    pub deleted_copy: Option<String>,
    pub has_deleted_object: bool,
}

impl Notes {
    /// Whether `store` can be written to, if this pass has checked.
    pub fn check_of(&self, store: &OutputStore) -> Option<&Result<(), Obstacle>> {
        self.store_checks.iter().find(|(checked, _)| checked == store).map(|(_, result)| result)
    }
}
