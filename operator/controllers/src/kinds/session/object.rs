//! A SandboxSession as the runtime sees it. Its status is an answer that is written once, and has no conditions.

use jiff::Timestamp;
use kube::{Resource, api::ObjectMeta};
use lizard_crds::{
    SandboxSession, SandboxSessionSpec, SandboxSessionStatus,
    names::{FINALIZER, INTENT_ANNOTATION},
};
use lizard_daemon::cluster;
use lizard_runtime::{FinalizerAndIntent, Managed, Notice};
use serde::Deserialize;
use serde_json::Value;

use crate::object::{AsFailure, Cause};

#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = SandboxSession)]
pub struct Session {
    metadata: ObjectMeta,
    /// Read only when it is needed, so that one session that cannot be read does not fail the list of all.
    #[serde(default)]
    spec: Value,
    status: Option<SandboxSessionStatus>,
}

impl Session {
    /// The session without its status, unless it cannot be read.
    pub fn read(&self) -> Option<SandboxSession> {
        let spec = SandboxSessionSpec::deserialize(&self.spec).ok()?;
        Some(SandboxSession { metadata: self.metadata.clone(), spec, status: None })
    }
}

impl Managed for Session {
    type Status = Option<SandboxSessionStatus>;
    type Verdict = SandboxSessionStatus;
    type Cause = Cause;
    type OnFailure = ();
    type Claim = ();

    const FINALIZER: &str = FINALIZER;
    const INTENT_ANNOTATION: &str = INTENT_ANNOTATION;

    fn status(&self) -> &Self::Status {
        &self.status
    }

    /// A session owns nothing at Lizard, and so gets neither.
    fn finalizer_and_intent(&self) -> FinalizerAndIntent {
        FinalizerAndIntent::default()
    }

    fn render(&self, verdict: &SandboxSessionStatus, _: Timestamp) -> Self::Status {
        Some(verdict.clone())
    }

    fn has_kept(&self, _: &Self::Status) -> bool {
        self.status.is_some()
    }

    fn news(&self, _: &SandboxSessionStatus) -> Option<Notice> {
        None
    }

    fn notice(cause: &Cause) -> Notice {
        cause.notice()
    }

    fn verdict_on_failure((): &(), _: &Cause) -> Option<SandboxSessionStatus> {
        None
    }

    fn cause_of(error: &cluster::Error, doing: &str) -> Cause {
        error.failure(doing).cause
    }
}
