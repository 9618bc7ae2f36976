//! A sandbox that the intent names by its id. Tenants can write the intent, so only Lizard's tags show whose it is.

use super::step::Step;
use crate::{
    kinds::sandbox::{Action, Observed},
    remote::{Doubt, Existence, Owner, RemoteSandbox, Sighting},
};

pub enum Named<'a> {
    /// It exists, and is the one that this object made with that nonce.
    Ours(&'a RemoteSandbox),
    /// It is gone, or was never this object's.
    Gone,
    /// This is the next step of finding out.
    Unsure(Step),
}

pub fn identify<'a>(observed: &Observed, sighting: &'a Sighting<RemoteSandbox>, nonce: &str) -> Named<'a> {
    let doubt = match (sighting.existence, &sighting.last) {
        (Existence::Gone, _) => return Named::Gone,
        (Existence::Present, Some(remote)) if remote.owner != Owner::Unread => {
            let is_ours = remote
                .tags()
                .is_some_and(|tags| tags.nonce == nonce && observed.object.is_named_by(tags, observed.settings));
            return if is_ours { Named::Ours(remote) } else { Named::Gone };
        }
        (Existence::Unknown(doubt), _) => doubt,
        // An answer without tags is asked for again like a 404 that comes too early.
        (Existence::Present, _) => sighting.heard_at.map_or(Doubt::Unlisted, Doubt::Lagging),
    };
    Named::Unsure(Step::of(doubt.inquiry(observed.occasion.now), Action::Get(sighting.id.clone())))
}
