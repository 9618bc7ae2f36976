//! What a Sandbox's status and intent, read together, say that it has at Lizard.

use lizard_crds::{
    Activity, Reason, Sandbox, UpdatePolicy,
    names::{RESTART_ANNOTATION, condition},
    naming::fit,
};

use super::{Ending, FailedUpdate, Intent, Outcome, has_hash, spec_hash};
use crate::{
    object::Object,
    ownership::Barrier,
    remote::{Results, Tags},
    settings::Settings,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    /// No create is open.
    Unbound,
    /// A create was sent, or was about to be, and nothing is bound.
    Creating(Intent),
    Bound {
        intent: Intent,
        id: String,
    },
    /// Restored, copied or stripped of its intent. Nothing that it names is touched until Lizard's tags agree.
    Inherited {
        intent: Option<Intent>,
        id: Option<String>,
    },
    Finished {
        intent: Option<Intent>,
        outcome: Outcome,
    },
    Barred(Barrier),
}

impl Record {
    pub fn read(object: &Object<Sandbox>, settings: &Settings) -> Self {
        let id = object.status.sandbox_id.clone();
        // With a binding to go by, an intent that cannot be read is no obstacle: it is written anew.
        let stored = Intent::read(object).or_else(|barrier| if id.is_some() { Ok(None) } else { Err(barrier) });
        let intent = stored.clone().ok().flatten().filter(|intent| intent.attempts > 0);
        // A rolling update switches by writing the status, and its intent follows.
        let has_switched = id.is_some() && intent.as_ref().and_then(Intent::successor_id) == id.as_deref();
        let intent = if has_switched { intent.as_ref().and_then(Intent::after_switch) } else { intent };
        let barrier = intent.as_ref().and_then(|intent| intent.barrier(object, settings));

        // Only we write the status, so an outcome in the annotation never ends something that is bound.
        let recorded =
            if id.is_some() { None } else { intent.as_ref().and_then(|intent| intent.detail.outcome.clone()) };
        if let Some(outcome) = Outcome::of(object).or(recorded) {
            let intent = if barrier.is_some() { None } else { intent };
            return Self::Finished { intent, outcome };
        }
        let barrier = match (barrier, &id, &object.status.project_id) {
            (None, Some(_), Some(project)) => Barrier::of_account(object.status.account.as_deref(), project, settings),
            (barrier, ..) => barrier,
        };
        if let Some(barrier) = stored.err().or(barrier) {
            return Self::Barred(barrier);
        }
        match (intent, id) {
            (None, None) => Self::Unbound,
            (Some(intent), None) if intent.is_for(object) => Self::Creating(intent),
            (Some(intent), Some(id)) if intent.is_for(object) => Self::Bound { intent, id },
            (intent, id) => Self::Inherited { intent, id },
        }
    }

    pub fn intent(&self) -> Option<&Intent> {
        match self {
            Self::Creating(intent) | Self::Bound { intent, .. } => Some(intent),
            Self::Inherited { intent, .. } | Self::Finished { intent, .. } => intent.as_ref(),
            Self::Unbound | Self::Barred(_) => None,
        }
    }

    /// The id that it binds, or would like to.
    pub fn id(&self) -> Option<&str> {
        match self {
            Self::Bound { id, .. } | Self::Inherited { id: Some(id), .. } => Some(id),
            _ => None,
        }
    }

    pub fn barrier(&self) -> Option<&Barrier> {
        if let Self::Barred(barrier) = self { Some(barrier) } else { None }
    }
}

impl Outcome {
    fn of(object: &Object<Sandbox>) -> Option<Self> {
        let status = &object.status;
        let reason = object.cause(condition::FINISHED).map(|cause| cause.reason);
        let result = match reason {
            Some(Reason::Succeeded) => Ending::Succeeded,
            Some(Reason::CommandFailed | Reason::SetupFailed | Reason::OutputNotSaved) => Ending::Failed,
            Some(Reason::Expired | Reason::DeadlineExceeded) => Ending::Expired,
            Some(Reason::DeletedByBudget) => Ending::OverBudget,
            _ => Ending::Lost,
        };
        Some(Self {
            result,
            timed_out: reason == Some(Reason::DeadlineExceeded),
            sandbox_id: status.sandbox_id.clone(),
            start_time: status.start_time,
            completion_time: status.completion_time?,
            region: status.region.clone(),
            step: status.step.clone(),
            exit_code: status.exit_code.and_then(|code| code.try_into().ok()),
            results: Results::of(status),
        })
    }
}

impl Object<Sandbox> {
    /// What its annotation and status say of its use.
    pub fn activity(&self) -> Activity {
        Activity::new(self.meta.annotations.as_ref(), &self.status)
    }

    /// The Volume that its spec names.
    pub fn volume_name(&self) -> Option<&str> {
        self.spec.as_ref().ok()?.volume_ref.as_ref().map(|volume| volume.name.as_str())
    }

    /// Whether Lizard's tags name this cluster and this object's real namespace and name. Nothing is adopted or
    /// deleted on an annotation's word alone.
    pub fn is_named_by(&self, tags: &Tags, settings: &Settings) -> bool {
        tags.cluster == settings.cluster_id && tags.namespace == self.namespace() && tags.name == self.name()
    }

    /// The intent that an earlier start has left for the next. It has no attempt, and so names nothing at Lizard.
    pub fn vacant_intent(&self) -> Option<Intent> {
        Intent::read(self).ok().flatten().filter(|intent| intent.attempts == 0)
    }

    /// The value of the restart annotation. A blank one, as a template renders an unset value, asks for nothing.
    pub fn restart(&self) -> Option<String> {
        self.annotation(RESTART_ANNOTATION).filter(|value| !value.trim().is_empty()).map(|value| fit(value, 255))
    }

    /// Whether the restart annotation has another value than `answered`. Removing it asks for nothing.
    pub fn asks_for_restart(&self, answered: Option<&String>) -> bool {
        self.restart().is_some_and(|value| Some(&value) != answered)
    }

    /// Whether its spec has a replacement start the new sandbox first. The schema keeps a Volume from such a spec.
    pub fn rolls(&self) -> bool {
        self.spec
            .as_ref()
            .is_ok_and(|spec| spec.update_policy == Some(UpdatePolicy::Rolling) && spec.volume_ref.is_none())
    }

    /// Whether the start of `intent` gives way by a rolling update. One that has a sandbox is seen through.
    pub fn is_rolling(&self, intent: &Intent) -> bool {
        self.rolls() || intent.successor_id().is_some()
    }

    /// The failure of the very update that it asks for, if that has failed.
    pub fn failed_update<'a>(&self, intent: &'a Intent) -> Option<&'a FailedUpdate> {
        let failed = intent.detail.failed_update.as_deref()?;
        let is_the_same = self.spec.as_ref().is_ok_and(|spec| spec_hash(spec) == failed.spec_hash)
            && !self.asks_for_restart(failed.restart.as_ref());
        (is_the_same && self.rolls() && self.difference_from(intent).is_some()).then_some(failed)
    }

    /// Why the start of `intent` is to be replaced, if so. The text completes "It …".
    pub fn replacement_asked_for(&self, intent: &Intent) -> Option<&'static str> {
        if self.failed_update(intent).is_some() { None } else { self.difference_from(intent) }
    }

    /// Why the user wants another start than that of `intent`, whether or not one has been tried.
    pub fn difference_from(&self, intent: &Intent) -> Option<&'static str> {
        let spec = self.spec.as_ref().ok()?;
        let start = &intent.detail;
        if self.asks_for_restart(start.restart.as_ref()) {
            return Some("is to restart, as its annotation asks");
        }
        let region = self.status.region.as_ref().or(start.outcome.as_ref().and_then(|outcome| outcome.region.as_ref()));
        let why = match spec.update_policy? {
            UpdatePolicy::Reject => return None,
            UpdatePolicy::Recreate => "was started from an earlier spec, and updatePolicy is Recreate",
            UpdatePolicy::Rolling => "was started from an earlier spec, and updatePolicy is Rolling",
        };
        (!has_hash(spec, &start.defaults, region, &start.spec_hash)).then_some(why)
    }

    /// Whether it answers for the sandbox with this id and these tags, which already name it.
    pub fn claims(&self, settings: &Settings, id: &str, tags: &Tags) -> bool {
        match Record::read(self, settings) {
            _ if self.is_released() => false,
            Record::Barred(_) => true,
            Record::Unbound | Record::Finished { .. } => false,
            record
                if record.intent().is_some_and(|intent| intent.nonces().skip(1).any(|nonce| nonce == tags.nonce)) =>
            {
                true
            }
            record => match record.id() {
                Some(bound) => bound == id,
                None => record.intent().is_some_and(|intent| intent.detail.nonce == tags.nonce),
            },
        }
    }

    /// The id of the sandbox that it has bound and will clean up.
    pub fn bound_id(&self, settings: &Settings) -> Option<String> {
        match Record::read(self, settings) {
            Record::Bound { id, .. } if !self.is_released() => Some(id),
            _ => None,
        }
    }

    pub fn uses_volume(&self, name: &str, settings: &Settings) -> bool {
        // A binding fixes the spec, which spares reading the intent of every Sandbox in the namespace.
        let is_settled = self.status.summary.holding(condition::READY).is_some();
        (!is_settled || self.volume_name() == Some(name)) && self.volume_in_use(settings).as_deref() == Some(name)
    }

    /// The name of the Volume that it has, or that its open create names.
    pub fn volume_in_use(&self, settings: &Settings) -> Option<String> {
        match Record::read(self, settings) {
            _ if self.is_released() => None,
            Record::Creating(intent) | Record::Bound { intent, .. } => intent.detail.volume,
            Record::Inherited { .. } => self.volume_name().map(str::to_owned),
            Record::Unbound | Record::Finished { .. } | Record::Barred(_) => None,
        }
    }
}

/// The names of all Volumes that [`Object::uses_volume`] may hold for, whatever the settings. The cache is indexed by them.
pub fn possible_volumes(sandbox: &Object<Sandbox>) -> Vec<String> {
    let mut names: Vec<_> = sandbox.volume_name().map(str::to_owned).into_iter().collect();
    if sandbox.status.summary.holding(condition::READY).is_none() {
        names.extend(Intent::read(sandbox).ok().flatten().and_then(|intent| intent.detail.volume));
    }
    names
}
