//! What a SandboxSnapshot's status and intent, read together, say that it has at Lizard.
//!
//! A snapshot has no tags. Its name has a hash of its object's cluster, namespace and name, and then the nonce. No id is
//! acted on unless Lizard gives it that name, so an annotation can reach only what an object of this name made.

use lizard_crds::{Reason, SandboxSnapshot, names::condition};
use serde::{Deserialize, Serialize};

use super::{Barrier, intent, naming::snapshot_prefix};
use crate::{object::Object, settings::Settings};

/// Lizard may take ten minutes over a snapshot, which is five times the default `--create-window`.
pub const CREATE_WINDOWS: i32 = 5;

pub type Intent = intent::Intent<SnapshotIntent>;

/// A SandboxSnapshot's own part of its intent. It repeats the status, because backups leave that out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SnapshotIntent {
    /// The end of its name, the same for every attempt.
    pub nonce: String,
    /// The Sandbox that the create names, and what that was started with.
    pub sandbox: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<String>,
    #[serde(rename = "snapshotID", default, skip_serializing_if = "Option::is_none")]
    pub snapshot_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Ending>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Failed,
    Lost,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    Unbound,
    /// A create was sent, by this object or by the one that it is a restore of.
    Creating(Intent),
    Bound {
        intent: Intent,
        id: String,
    },
    Over {
        intent: Intent,
        ending: Ending,
    },
    Barred(Barrier),
}

impl Record {
    pub fn read(object: &Object<SandboxSnapshot>, settings: &Settings) -> Self {
        let mut intent = match (Intent::read(object), object.intent_from_status(settings)) {
            // Only we write the status, so it wins over an annotation that tells of another snapshot, or of none.
            (Ok(Some(stored)), Some(shown)) if stored.detail.nonce == shown.detail.nonce => {
                let mut both = stored;
                both.detail.snapshot_id = shown.detail.snapshot_id;
                both.detail.outcome = None;
                both.detail.template = shown.detail.template;
                both.detail.size = shown.detail.size;
                both
            }
            (_, Some(intent)) | (Ok(Some(intent)), None) => intent,
            (Ok(None), None) => return Self::Unbound,
            (Err(barrier), None) => return Self::Barred(barrier),
        };
        if let Some(barrier) = intent.barrier(object, settings) {
            return Self::Barred(barrier);
        }
        let shown = object
            .cause(condition::FINISHED)
            .map(|cause| if cause.reason == Reason::Lost { Ending::Lost } else { Ending::Failed });
        intent.detail.outcome = shown.or(intent.detail.outcome);
        match (intent.detail.outcome, intent.detail.snapshot_id.clone()) {
            (Some(ending), _) => Self::Over { intent, ending },
            (None, Some(id)) => Self::Bound { intent, id },
            (None, None) => Self::Creating(intent),
        }
    }

    pub fn intent(&self) -> Option<&Intent> {
        match self {
            Self::Creating(intent) | Self::Bound { intent, .. } | Self::Over { intent, .. } => Some(intent),
            Self::Unbound | Self::Barred(_) => None,
        }
    }

    /// The id that it binds, or did.
    pub fn id(&self) -> Option<&str> {
        self.intent()?.detail.snapshot_id.as_deref()
    }

    pub fn remote_name(&self, object: &Object<SandboxSnapshot>, settings: &Settings) -> Option<String> {
        Some(object.remote_name(settings, &self.intent()?.detail.nonce))
    }
}

impl Object<SandboxSnapshot> {
    pub fn sandbox_name(&self) -> Option<&str> {
        self.spec.as_ref().ok().map(|spec| spec.sandbox_ref.name.as_str())
    }

    pub fn remote_name(&self, settings: &Settings, nonce: &str) -> String {
        snapshot_prefix(&settings.cluster_id, self.namespace(), self.name()) + nonce
    }

    /// The id in its status, unless that status is a copy of another object's or another cluster's.
    pub fn bound_id(&self, settings: &Settings) -> Option<&str> {
        self.nonce_in_status(settings).and(self.status.snapshot_id.as_deref())
    }

    fn nonce_in_status(&self, settings: &Settings) -> Option<&str> {
        self.status.name.as_ref()?.strip_prefix(&self.remote_name(settings, ""))
    }

    /// An intent in place of one that was lost, as `kubectl replace` loses it.
    fn intent_from_status(&self, settings: &Settings) -> Option<Intent> {
        let detail = SnapshotIntent {
            nonce: self.nonce_in_status(settings)?.to_owned(),
            sandbox: self.sandbox_name().unwrap_or_default().to_owned(),
            template: self.status.template.clone(),
            size: self.status.size.clone(),
            snapshot_id: Some(self.status.snapshot_id.clone()?),
            outcome: None,
        };
        let created = self.meta.creation_timestamp.as_ref().map_or(jiff::Timestamp::UNIX_EPOCH, |time| time.0);
        Some(Intent::new(self, settings, detail, created))
    }
}
