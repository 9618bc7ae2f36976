//! What the runtime has to know of an object.

use std::fmt::Debug;

use jiff::Timestamp;
use kube::Resource;
use lizard_daemon::cluster;

/// The operator's part of an object's metadata. The two are written together, before a create is sent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FinalizerAndIntent {
    pub intent: Option<String>,
    pub finalizer: bool,
}

/// A line in the log, and an Event with the same text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub reason: &'static str,
    pub message: String,
    pub is_warning: bool,
}

/// An object that has a controller. Its kind chooses how it speaks of its status and its failures.
pub trait Managed: Resource<DynamicType = ()> + Clone + Debug + 'static {
    /// The status as it is stored.
    type Status: Clone + PartialEq;
    /// What a planner wants the status to say.
    type Verdict: Clone + Debug;
    /// Why something has happened, or has failed.
    type Cause: Clone + Debug + PartialEq;
    /// What a planner wants the status to say if its action fails.
    type OnFailure: Clone + Debug;
    /// What an action needs from a shared quota.
    type Claim: Clone + Debug;

    const FINALIZER: &'static str;
    const INTENT_ANNOTATION: &'static str;

    fn status(&self) -> &Self::Status;

    fn finalizer_and_intent(&self) -> FinalizerAndIntent;

    /// The status that says `verdict`. If the stored status says so already, the two have to be equal at any time.
    fn render(&self, verdict: &Self::Verdict, now: Timestamp) -> Self::Status;

    /// Whether the API server has kept a status that was written. If a webhook rewrites it, writing would never end.
    fn has_kept(&self, written: &Self::Status) -> bool;

    /// What to tell people when the status comes to say `verdict`. `None` if that is no news.
    fn news(&self, verdict: &Self::Verdict) -> Option<Notice>;

    /// Whether what is no warning gets an Event, and not only a line in the log.
    fn has_routine_events(&self) -> bool {
        true
    }

    fn notice(cause: &Self::Cause) -> Notice;

    /// `None` leaves the status as it is.
    fn verdict_on_failure(on_failure: &Self::OnFailure, cause: &Self::Cause) -> Option<Self::Verdict>;

    /// The cause for a request that the API server turned down. `doing` completes "Cannot …".
    fn cause_of(error: &cluster::Error, doing: &str) -> Self::Cause;

    fn name(&self) -> &str {
        self.meta().name.as_deref().unwrap_or_default()
    }

    /// Empty for a kind that is cluster-scoped.
    fn namespace(&self) -> &str {
        self.meta().namespace.as_deref().unwrap_or_default()
    }

    fn uid(&self) -> &str {
        self.meta().uid.as_deref().unwrap_or_default()
    }

    fn resource_version(&self) -> &str {
        self.meta().resource_version.as_deref().unwrap_or_default()
    }

    fn generation(&self) -> i64 {
        self.meta().generation.unwrap_or_default()
    }

    fn finalizers(&self) -> &[String] {
        self.meta().finalizers.as_deref().unwrap_or_default()
    }

    fn is_deleting(&self) -> bool {
        self.meta().deletion_timestamp.is_some()
    }
}
