//! The things that a Sandbox names, which have to be in its account.

use lizard_crds::{Reason, Sandbox, names::OWN_ACCOUNT};

use super::Neighbours;
use crate::{
    admission::EffectiveSettings,
    object::{Cause, Object},
};

/// Why it cannot start with its volume or from its source, if either exists in another account than that of `settings`.
pub fn mismatch(object: &Object<Sandbox>, neighbours: Neighbours, settings: &EffectiveSettings) -> Option<Cause> {
    let volume = neighbours.volume.filter(|it| it.status.volume_id.is_some());
    let snapshot = neighbours.snapshot.filter(|it| it.status.snapshot_id.is_some());
    let original = neighbours.original.filter(|it| it.status.sandbox_id.is_some());
    let named = [
        volume.map(|it| ("Volume", it.name(), &it.status.account)),
        original.map(|it| ("Sandbox", it.name(), &it.status.account)),
        snapshot.map(|it| ("SandboxSnapshot", it.name(), &it.status.account)),
    ];
    let (kind, name, theirs) = named.into_iter().flatten().find(|(.., account)| **account != settings.account)?;
    let [theirs, ours] = [theirs, &settings.account].map(|it| it.as_deref().unwrap_or(OWN_ACCOUNT));
    let message = format!(
        "{kind} {name:?} is in the account {theirs:?}, and Sandbox {:?} in {ours:?}. Name one in the same account, or \
         delete this Sandbox and apply it anew with accountRef: {{name: {theirs}}}",
        object.name()
    );
    Some(Cause::new(Reason::AccountMismatch, message))
}
