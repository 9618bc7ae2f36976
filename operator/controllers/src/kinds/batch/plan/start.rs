//! A batch's first checkpoint, once all that it names has been read and found sound.

use lizard_crds::{
    Reason, SandboxBatchSpec, SandboxBatchStatus,
    batch::{Checkpoint, MOST_ITEMS, MOST_KEPT_ITEMS},
    names::phase,
};
use lizard_daemon::time::Moment;

use super::writes::next;
use crate::{
    kinds::{
        batch::{Action, Observed, Plan, action::Survey, item},
        common::PlanExt,
    },
    object::{Cause, OnFailure, State, Status},
};

/// Kubernetes' limit for all annotations of an object.
const MOST_ANNOTATION_BYTES: usize = 256 << 10;
/// What a checkpoint may gain, apart from its indexes.
const GROWTH: usize = 2 << 10;

pub fn plan(observed: &Observed, spec: &SandboxBatchSpec) -> Plan {
    match (&observed.notes.obstacle, &observed.notes.survey) {
        (Some((state, cause)), _) => Plan::pending(*state, cause.clone()),
        (None, None) => {
            Plan::act(Action::Survey, OnFailure::Report(SandboxBatchStatus::default().in_phase(phase::PENDING)))
        }
        (None, Some(survey)) => {
            begin(observed, spec, survey).unwrap_or_else(|cause| Plan::pending(State::Stalled, cause))
        }
    }
}

/// How many items the spec has of its own.
pub fn count_of(spec: &SandboxBatchSpec) -> u32 {
    spec.count.map_or(spec.items.len() as u32, i32::unsigned_abs)
}

fn begin(observed: &Observed, spec: &SandboxBatchSpec, survey: &Survey) -> Result<Plan, Cause> {
    let Observed { object, settings, occasion, .. } = *observed;
    let template = survey.template.as_ref().or(spec.template.as_ref());
    let template = template.ok_or_else(|| Cause::new(Reason::InvalidSpec, "Write one of template and templateRef"))?;
    item::check(spec, &template.sandbox)?;
    let total = count_of(spec) + survey.parts.iter().map(|part| part.count).sum::<u32>();
    if total > MOST_ITEMS {
        return Err(Cause::new(Reason::InvalidItems, "A batch has at most 100,000 items: split it"));
    }
    let default = settings.rules.defaults(&settings.defaults).output_store;
    let store = template.sandbox.store(default.as_deref()).cloned();
    if total > MOST_KEPT_ITEMS && store.is_none() {
        let message = format!(
            "It has {total} items, and without a store a batch has at most 1,000: give its template an outputStore, or split it"
        );
        return Err(Cause::new(Reason::InvalidItems, message));
    }

    let first = next(
        observed,
        Checkpoint {
            version: Checkpoint::VERSION,
            cluster: settings.cluster_id.clone(),
            namespace: object.namespace().to_owned(),
            name: object.name().to_owned(),
            run: object.uid().to_owned(),
            start_time: occasion.now.whole(),
            retry: observed.retry(),
            total,
            parts: survey.parts.clone(),
            template: survey.template.clone(),
            store,
            ..Checkpoint::default()
        },
    );
    // Each of two sets of indexes takes at most a sixth of a byte for an item.
    let largest = first.intent.as_ref().map_or(0, String::len) + total as usize / 3 + GROWTH;
    if object.annotation_bytes + largest > MOST_ANNOTATION_BYTES {
        let message = "Its annotations and the copy of its SandboxTemplate leave no room for its results within Kubernetes' \
                       256 KiB. kubectl apply copies the manifest into one: use itemsFrom, and move large files into a ConfigMap";
        return Err(Cause::new(Reason::ManifestTooLarge, message));
    }
    Ok(Plan::record(first))
}
