//! What a Volume's status and intent, read together, say that it has at Lizard.
//!
//! A volume has no tags. Its name is what makes it this object's: no id is acted on unless Lizard gives it that name.

use lizard_crds::{
    Volume,
    names::{CREATED_BY_ANNOTATION, condition},
};
use serde::{Deserialize, Serialize};

use super::{Barrier, intent, naming::volume_name};
use crate::{object::Object, settings::Settings};

pub type Intent = intent::Intent<VolumeIntent>;

/// A Volume's own part of its intent. It repeats the status, because backups leave that out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct VolumeIntent {
    #[serde(rename = "volumeID", default, skip_serializing_if = "Option::is_none")]
    pub volume_id: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lost: bool,
    /// For an agent's Volume: the volume that had its name before its first create.
    #[serde(rename = "inheritedID", default, skip_serializing_if = "Option::is_none")]
    pub inherited_id: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    Unbound,
    /// A create was sent, by this object or by the one that it is a restore of.
    Creating(Intent),
    Bound {
        intent: Option<Intent>,
        id: String,
    },
    Lost(Option<Intent>),
    Barred(Barrier),
}

impl Record {
    pub fn read(object: &Object<Volume>, settings: &Settings) -> Self {
        let in_status = object.bound_id(settings).map(str::to_owned);
        let intent = match Intent::read(object) {
            // A name that a user chose proves nothing, and neither does an annotation.
            _ if in_status.is_none() && object.existing_name().is_some() => None,
            Ok(intent) => intent,
            Err(_) if in_status.is_some() => None,
            Err(barrier) => return Self::Barred(barrier),
        };
        if let Some(barrier) = intent.as_ref().and_then(|intent| intent.barrier(object, settings)) {
            return Self::Barred(barrier);
        }
        let detail = intent.as_ref().map(|intent| intent.detail.clone()).unwrap_or_default();
        if object.cause(condition::FINISHED).is_some() || (detail.lost && in_status.is_none()) {
            return Self::Lost(intent);
        }
        match (in_status.or(detail.volume_id), intent) {
            (Some(id), intent) => Self::Bound { intent, id },
            (None, Some(intent)) => Self::Creating(intent),
            (None, None) => Self::Unbound,
        }
    }

    pub fn intent(&self) -> Option<&Intent> {
        match self {
            Self::Creating(intent) => Some(intent),
            Self::Bound { intent, .. } | Self::Lost(intent) => intent.as_ref(),
            Self::Unbound | Self::Barred(_) => None,
        }
    }
}

impl Object<Volume> {
    pub fn remote_name(&self, settings: &Settings) -> String {
        let derived = || volume_name(&settings.cluster_id, self.namespace(), self.name());
        self.existing_name().map_or_else(derived, str::to_owned)
    }

    /// If so, its maker may delete the object, but must not destroy data that it did not make.
    pub fn is_made_by_agent(&self) -> bool {
        self.annotation(CREATED_BY_ANNOTATION).is_some()
    }

    pub fn existing_name(&self) -> Option<&str> {
        self.spec.as_ref().ok()?.existing_name.as_deref()
    }

    /// The id in its status, unless that status is a copy of another object's or another cluster's.
    pub fn bound_id(&self, settings: &Settings) -> Option<&str> {
        let id = self.status.volume_id.as_deref()?;
        let has_its_name = self.status.name.as_ref() == Some(&self.remote_name(settings));
        has_its_name.then_some(id)
    }
}
