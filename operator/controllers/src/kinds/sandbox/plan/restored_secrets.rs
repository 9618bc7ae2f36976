//! The Secrets of a restored Sandbox. Backup tools bring them back without an owner, so nothing would ever delete them.

use crate::{
    kinds::sandbox::{
        Action, Observed, Plan,
        desired::has_steps,
        secret::{Purpose, SecretState, is_stamp_of},
    },
    object::OnFailure,
};

/// `None` once this pass has seen to each Secret that the sandbox `id` may have had.
pub fn adopt(observed: &Observed, id: &str) -> Option<Plan> {
    let spec = observed.object.spec.as_ref().ok()?;
    let (purpose, _) = [
        (Purpose::Output, has_steps(spec)),
        (Purpose::UpdateOutput, observed.object.rolls()),
        (Purpose::Desktop, spec.desktop.is_some()),
    ]
    .into_iter()
    .find(|(purpose, may_exist)| *may_exist && !observed.notes.secrets.contains_key(purpose))?;
    Some(Plan::act(Action::AdoptSecret(purpose, id.to_owned()), OnFailure::Retry))
}

/// The name of the Secret with the output of the sandbox `id`, if this pass has found it to be the object's own.
pub fn output_name(observed: &Observed, id: &str) -> Option<String> {
    match observed.notes.secrets.get(&Purpose::Output)? {
        SecretState::Intact(stamp) if is_stamp_of(stamp, id) => Some(Purpose::Output.name(observed.object)),
        _ => None,
    }
}
