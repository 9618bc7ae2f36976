//! A Sandbox that is created with its finalizer and intent, as an item of a batch is. That saves the write before its create.
//!
//! The start is planned and admitted like any other. The write is left out only if it would change nothing but the time.

use jiff::SignedDuration;
use lizard_crds::{Sandbox, SandboxSnapshot, names::OWN_ACCOUNT};
use lizard_daemon::time::{Moment, seconds};
use lizard_runtime::FinalizerAndIntent;

use super::{environment, start};
use crate::{
    admission::EffectiveSettings,
    kinds::{
        common::Occasion,
        sandbox::{Action, Neighbours, Notes, Observed, Plan},
    },
    object::Object,
    ownership::sandbox::Intent,
    remote::Inventory,
    settings::AccountAccess,
};

/// The create window counts from the intent's time, so the create has to follow it closely. This is also less than
/// another replica waits before it sends a create of its own.
const LONGEST_VALID: SignedDuration = seconds(3);

/// The intent that the first start of `object` is likely to have. `settings` are those of the operator's own account.
///
/// There is none where something else has to be written first, as the grant of a LizardAccount or a budget's claim is,
/// or where an intent would hold on to a volume.
pub fn prepare_start(
    object: &Object<Sandbox>,
    snapshot: Option<&Object<SandboxSnapshot>>,
    settings: &EffectiveSettings,
    occasion: Occasion,
) -> Option<Intent> {
    let spec = object.spec.as_ref().ok()?;
    let account = spec.account_ref.as_ref().map(|reference| reference.name.clone()).or(settings.rules.account());
    let is_own = account.is_none_or(|name| name == OWN_ACCOUNT) && settings.access == AccountAccess::Open;
    if !is_own || settings.rules.has_budget() || spec.volume_ref.is_some() || object.original_name().is_some() {
        return None;
    }
    let (inventory, notes) = (Inventory::new(settings.create_window), Notes::default());
    let neighbours = Neighbours { snapshot, ..Neighbours::default() };
    let observed = Observed::gather(object, settings, &inventory, neighbours, &notes, occasion);
    if spec.source.is_some() && observed.disk().is_none() {
        return None;
    }
    let mut intent = start::intent(&observed, spec, None);
    let environment = environment::choose(spec, settings).ok()??;
    intent.detail.environment = if environment.needs_confirmation { environment.name } else { None };
    if settings.rules.govern() {
        intent.detail.size = start::sandbox_request(&observed, spec, &intent).size.map(str::to_owned);
    }
    Some(intent)
}

/// For an `intent` that is known to have made nothing.
pub fn plan(observed: &Observed, intent: &Intent) -> Plan {
    let Observed { object, settings, occasion, .. } = *observed;
    let valid_until = intent.attempted_at.plus(LONGEST_VALID.min(settings.create_window / 10));
    if object.is_deleting() || occasion.now >= valid_until {
        // From here on it is a Sandbox like any other, and the next leader counts nothing for it.
        return Plan::record(FinalizerAndIntent::default());
    }
    let mut unattempted = intent.clone();
    unattempted.attempts = 0;
    let mut plan = start::attempt(observed, Some(&unattempted));
    if let Some(attempt) = plan.attempt.as_mut().filter(|attempt| matches!(attempt.action, Action::Create(_))) {
        attempt.undo = Some(FinalizerAndIntent::default());
        let only_later = unattempted.with_another_attempt(occasion.now).held();
        if object.has_finalizer() && plan.metadata == Some(only_later) {
            plan.metadata = None;
        }
    }
    plan.until(valid_until)
}
