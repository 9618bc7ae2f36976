//! A Volume with `existingName`, which binds a volume that was made elsewhere and never makes one.
//!
//! Such a name proves nothing about whose the volume is, so only the status counts as a binding, never the intent.

use std::collections::HashMap;

use lizard_crds::{Reason, Volume, VolumeSpec, VolumeStatus, names::phase};

use super::{
    Action, Observed, Plan,
    binding::{breach, region_obstacle},
};
use crate::{
    kinds::common::PlanExt,
    object::{Cause, Object, OnFailure, State, Status},
    remote::Existence,
};

/// The volume that each Volume has been told to bind, by UID. It covers the time until the cache shows the binding.
#[derive(Default)]
pub struct Adoptions(HashMap<String, String>);

impl Adoptions {
    /// Whether another of `all` has the volume with this id.
    pub fn is_taken(&self, id: &str, object: &Object<Volume>, all: &[impl AsRef<Object<Volume>>]) -> bool {
        let mut others =
            all.iter().map(AsRef::as_ref).filter(|other| other.uid() != object.uid() && !other.is_released());
        others.any(|other| other.status.volume_id.as_ref().or(self.0.get(other.uid())).is_some_and(|held| held == id))
    }

    pub fn note(&mut self, object: &Object<Volume>, plan: &Plan) {
        let planned = plan.verdict.as_ref().map_or(&object.status, |verdict| &verdict.fields);
        match &planned.volume_id {
            Some(id) => self.0.insert(object.uid().to_owned(), id.clone()),
            None => self.0.remove(object.uid()),
        };
    }

    pub fn forget(&mut self, object: &Object<Volume>) {
        self.0.remove(object.uid());
    }
}

fn stall(reason: Reason, message: String) -> Plan {
    Plan::pending(State::Stalled, Cause::new(reason, message))
}

pub fn adopt(observed: &Observed, spec: &VolumeSpec) -> Plan {
    let Observed { name, settings, .. } = observed;
    // The schema refuses it too. Such a name does not tell whether its Volume is another namespace's or cluster's.
    if name.starts_with("k8s-") {
        return stall(
            Reason::InvalidSpec,
            "existingName cannot name a volume that an operator made: apply this Volume anew without it".to_owned(),
        );
    }
    // Before anything is looked up, so that a namespace cannot learn which volumes the project has.
    if let Some(cause) = breach(observed, spec, 0, spec.region.as_deref()) {
        return Plan::pending(State::Stalled, cause);
    }
    if let Some((state, cause)) = settings.access.start_obstacle() {
        return Plan::pending(state, cause);
    }
    let plan = by_last_list(observed, spec);
    // A new list is worth a call only to confirm news. One that waits hears of the periodic list.
    let is_news = plan.verdict.as_ref().is_some_and(|verdict| verdict.is_news(&observed.object.status));
    if is_news && observed.search.at < Some(observed.began) {
        return Plan::act(Action::Look, OnFailure::Report(VolumeStatus::default().in_phase(phase::PENDING)));
    }
    plan
}

fn by_last_list(observed: &Observed, spec: &VolumeSpec) -> Plan {
    let name = &observed.name;
    let Some(found) = observed.namesake.as_ref().filter(|namesake| namesake.existence == Existence::Present) else {
        let message = format!(
            "The project has no volume named {name:?}: apply this Volume anew with the existingName of one that it has"
        );
        return stall(Reason::VolumeNotFound, message);
    };
    let (size_gb, region) =
        found.last.as_ref().map(|volume| (volume.size_gb, volume.region.as_deref())).unwrap_or_default();
    if let Some(cause) =
        region_obstacle(observed, spec).or_else(|| breach(observed, spec, size_gb.unwrap_or(0), region))
    {
        return Plan::pending(State::Stalled, cause);
    }
    if observed.is_taken {
        let message = format!("Waiting for the volume {name:?}, which another Volume in this cluster has bound");
        return Plan::pending(State::Progressing, Cause::new(Reason::VolumeInUse, message));
    }
    let fields = VolumeStatus { volume_id: Some(found.id.to_string()), name: Some(name.clone()), ..Default::default() };
    let cause = Cause::new(Reason::Binding, format!("Found the volume {name:?}, which is {}", found.id));
    Plan::report(State::Progressing, cause, fields.in_phase(phase::PENDING))
}
