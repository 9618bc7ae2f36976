//! The intent annotation: the record of a create, written before the create is sent.
//!
//! It is how an object finds what it made after a crash or a restore. It is a hint and grants nothing, since tenants
//! can write annotations and manifests get copied: what it names is checked against Lizard before it is touched.

use jiff::Timestamp;
use lizard_crds::{
    Reason,
    names::{ABANDON_ANNOTATION, INTENT_ANNOTATION},
};
use lizard_runtime::FinalizerAndIntent;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    object::{Cause, Kind, Object},
    settings::{AccountAccess, Settings},
};

/// Fields may be added within a version. Any other change needs a new one, and a migration.
const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Intent<T> {
    version: u32,
    pub cluster: String,
    namespace: String,
    name: String,
    uid: String,
    /// The name of a LizardAccount. `None` is the operator's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    pub project: String,
    /// How many creates were sent and not refused. Each may have made something.
    pub attempts: u32,
    /// When the last of them was about to be sent.
    pub attempted_at: Timestamp,
    #[serde(flatten)]
    pub detail: T,
}

impl<T: Clone + Serialize + DeserializeOwned> Intent<T> {
    /// The intent of a first attempt.
    pub fn new<K: Kind>(object: &Object<K>, settings: &Settings, detail: T, now: Timestamp) -> Self {
        Self {
            version: VERSION,
            cluster: settings.cluster_id.clone(),
            namespace: object.namespace().to_owned(),
            name: object.name().to_owned(),
            uid: object.uid().to_owned(),
            account: settings.account.clone(),
            project: settings.project.clone(),
            attempts: 1,
            attempted_at: now,
            detail,
        }
    }

    /// The object's intent. One that names another object came with a copied manifest, and counts as none.
    pub fn read<K: Kind>(object: &Object<K>) -> Result<Option<Self>, Barrier> {
        let Some(text) = &object.intent else { return Ok(None) };
        let intent = serde_json::from_str(text).ok().filter(|intent: &Self| intent.version == VERSION);
        let intent = intent.ok_or_else(Barrier::unreadable)?;
        Ok((intent.namespace == object.namespace() && intent.name == object.name()).then_some(intent))
    }

    /// Whether it was written for this very object, and not for one that this is a restore of. An item of a batch is
    /// created with its intent, which therefore has the batch's UID.
    pub fn is_for<K: Kind>(&self, object: &Object<K>) -> bool {
        let mut owners = object.meta.owner_references.iter().flatten();
        self.uid == object.uid() || owners.any(|owner| owner.kind == "SandboxBatch" && owner.uid == self.uid)
    }

    pub fn taken_over_by<K: Kind>(&self, object: &Object<K>) -> Self {
        Self { uid: object.uid().to_owned(), ..self.clone() }
    }

    pub fn with_another_attempt(&self, now: Timestamp) -> Self {
        Self { attempts: self.attempts.saturating_add(1), attempted_at: now, ..self.clone() }
    }

    /// Why this operator must not act on it, if so.
    pub fn barrier<K: Kind>(&self, object: &Object<K>, settings: &Settings) -> Option<Barrier> {
        if self.cluster != settings.cluster_id {
            return Some(Barrier { made_here: self.is_for(object), ..Barrier::other_cluster(&self.cluster, settings) });
        }
        let barrier = Barrier::of_account(self.account.as_deref(), &self.project, settings)?;
        Some(Barrier { made_here: barrier.made_here && self.is_for(object), ..barrier })
    }

    /// This intent, with the finalizer.
    pub fn held(&self) -> FinalizerAndIntent {
        FinalizerAndIntent {
            intent: Some(serde_json::to_string(self).expect("an intent is plain data")),
            finalizer: true,
        }
    }

    /// This intent, without the finalizer.
    pub fn released(&self) -> FinalizerAndIntent {
        FinalizerAndIntent { finalizer: false, ..self.held() }
    }
}

/// Why an object's record cannot be acted on.
#[derive(Clone, Debug, PartialEq)]
pub struct Barrier {
    pub cause: Cause,
    /// Whether this very object made something, so that letting it go would leak that.
    pub made_here: bool,
}

impl Barrier {
    fn unreadable() -> Self {
        let message = format!(
            "The annotation {INTENT_ANNOTATION} is damaged, or from a newer operator. Unless the operator was \
             downgraded, remove the annotation to start afresh"
        );
        Self { cause: Cause::new(Reason::IntentUnreadable, message), made_here: false }
    }

    pub fn other_cluster(cluster: &str, settings: &Settings) -> Self {
        let message = format!(
            "It was started under the cluster id {cluster:?}, and this operator has {:?}. If that cluster is gone, run \
             the operator with --cluster-id={cluster} to take over. If this is a clone, annotate the object \
             {ABANDON_ANNOTATION}=true, delete it, and apply its original manifest",
            settings.cluster_id
        );
        Self { cause: Cause::new(Reason::ClusterMismatch, message), made_here: false }
    }

    /// For something that was made in this account and project. Only that account's own settings can tell, so those of
    /// any other read the record as it stands.
    pub fn of_account(account: Option<&str>, project: &str, settings: &Settings) -> Option<Self> {
        let remedy = match (&settings.access, account) {
            _ if account != settings.account.as_deref() => return None,
            (AccountAccess::Cut { cause, may_own }, _) => {
                return Some(Self { cause: cause.clone(), made_here: *may_own });
            }
            _ if project == settings.project => return None,
            (_, None) => format!("the operator now has {:?}. Set LIZARD_PROJECT_ID back", settings.project),
            (_, Some(name)) => format!("LizardAccount {name:?} now has {:?}. Apply it as it was", settings.project),
        };
        let message =
            format!("It was started in the Lizard project {project:?}, but {remedy} until this object is deleted");
        Some(Self { cause: Cause::new(Reason::ProjectMismatch, message), made_here: true })
    }
}
