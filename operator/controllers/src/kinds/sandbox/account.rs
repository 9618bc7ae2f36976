//! The things that a Sandbox names, which have to be in its account.

use lizard_crds::{Reason, Sandbox, names::OWN_ACCOUNT};

use super::Neighbours;
use crate::{
    admission::EffectiveSettings,
    object::{Cause, Object},
};

/// Why it cannot start with its volume or from its source, if either exists in another account than that of `settings`.
pub fn mismatch(object: &Object<Sandbox>, neighbours: Neighbours, settings: &EffectiveSettings) -> Option<Cause> {
    let volume = neighbours.volume.filter(|volume| volume.status.volume_id.is_some());
    let snapshot = neighbours.snapshot.filter(|snapshot| snapshot.status.snapshot_id.is_some());
    let original = neighbours.original.filter(|original| original.status.sandbox_id.is_some());
    let named = [
        volume.map(|volume| ("Volume", volume.name(), &volume.status.account)),
        original.map(|original| ("Sandbox", original.name(), &original.status.account)),
        snapshot.map(|snapshot| ("SandboxSnapshot", snapshot.name(), &snapshot.status.account)),
    ];
    let (kind, name, theirs) = named.into_iter().flatten().find(|(.., account)| **account != settings.account)?;
    let [theirs, ours] = [theirs, &settings.account].map(|account| account.as_deref().unwrap_or(OWN_ACCOUNT));
    let message = format!(
        "{kind} {name:?} is in the account {theirs:?}, and Sandbox {:?} in {ours:?}. To use it, delete this Sandbox \
         and apply it anew with accountRef: {{name: {theirs}}}",
        object.name()
    );
    Some(Cause::new(Reason::AccountMismatch, message))
}
