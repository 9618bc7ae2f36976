//! A Sandbox's account, and the things that it names, which have to be in the same.

use lizard_crds::{Reason, Sandbox, names::OWN_ACCOUNT};

use super::Neighbours;
use crate::{
    context::Context,
    runner::{Cause, Object},
    settings::Settings,
    tenancy::{self, Membership},
};

pub fn membership(context: &Context, object: &Object<Sandbox>) -> Membership {
    let (status, named) = (&object.status, object.spec.as_ref().ok().and_then(|spec| spec.account_ref.as_ref()));
    let is_bound = status.sandbox_id.is_some() || status.completion_time.is_some();
    let choose = |earlier: Option<&str>| tenancy::choose(named, earlier, &context.policies.rules(object.namespace()));
    Membership::of(object, status.account.as_deref(), is_bound, choose)
}

/// Why it cannot start with its volume or from its source, if either exists in another account than that of `settings`.
pub fn mismatch(object: &Object<Sandbox>, neighbours: Neighbours, settings: &Settings) -> Option<Cause> {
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
