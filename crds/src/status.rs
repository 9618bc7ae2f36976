//! Reading what the operator has reported on an object. Every program here reads a status through this module.

use kube::Resource;

use crate::{Condition, ConditionStatus, ExposedPort, Reason, Sandbox, SandboxBatch, SandboxSnapshot, Summary, Volume};

impl Summary {
    /// The condition of this type, if it is present and `True`. It may describe an earlier spec.
    pub fn holding(&self, condition_type: &str) -> Option<&Condition> {
        self.conditions
            .iter()
            .find(|condition| condition.type_ == condition_type && condition.status == ConditionStatus::True)
    }

    /// Whether the status describes the spec with this `metadata.generation`.
    pub fn describes(&self, generation: i64) -> bool {
        self.observed_generation == generation
    }

    /// The reason that all of the conditions share.
    pub fn reason(&self) -> Option<Reason> {
        self.conditions.first()?.known_reason()
    }
}

impl Condition {
    /// The reason, unless it is one that only a newer operator knows.
    pub fn known_reason(&self) -> Option<Reason> {
        self.reason.parse().ok()
    }
}

/// An object whose status has a phase and a [`Summary`].
pub trait HasStatus: Resource {
    /// `None` if the object has no status.
    fn summary(&self) -> Option<&Summary>;

    /// One of [`crate::names::phase`], or a value of a newer operator.
    fn phase(&self) -> Option<&str>;

    /// Whether the status describes the present spec.
    fn is_observed(&self) -> bool {
        match (self.summary(), self.meta().generation) {
            (Some(summary), Some(generation)) => summary.describes(generation),
            _ => false,
        }
    }

    /// The condition of this type, if it is `True`. It may describe an earlier spec.
    fn condition(&self, condition_type: &str) -> Option<&Condition> {
        self.summary()?.holding(condition_type)
    }

    /// The condition of this type, if it is `True` and describes the present spec.
    fn current_condition(&self, condition_type: &str) -> Option<&Condition> {
        if self.is_observed() { self.condition(condition_type) } else { None }
    }

    /// The reason that all of the conditions share.
    fn reason(&self) -> Option<Reason> {
        self.summary()?.reason()
    }
}

macro_rules! has_status {
    ($($kind:ty),+) => {$(
        impl HasStatus for $kind {
            fn summary(&self) -> Option<&Summary> {
                Some(&self.status.as_ref()?.summary)
            }

            fn phase(&self) -> Option<&str> {
                self.status.as_ref()?.phase.as_deref()
            }
        }
    )+};
}

has_status!(Sandbox, Volume, ExposedPort, SandboxSnapshot, SandboxBatch);
