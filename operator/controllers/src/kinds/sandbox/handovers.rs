//! The Sandboxes that are being replaced, and so keep their room under the limits and their Volume.
//!
//! Between the old sandbox and the next, neither shows at Lizard. Another Sandbox that took them then would leave this
//! one with its disk deleted and nothing in its place.

use std::collections::HashMap;

use lizard_crds::{Reason, Sandbox, names::condition};
use lizard_runtime::Key;

use crate::{object::Object, ownership::sandbox::Intent};

/// By UID, with the Sandbox's name and the Volume that it had, if it wants that again.
#[derive(Default)]
pub struct Handovers(HashMap<String, (String, Option<Key>)>);

#[derive(Debug, PartialEq)]
pub enum Change {
    Began,
    /// With the Volume that it has kept until now.
    Ended(Option<Key>),
}

impl Handovers {
    /// Takes in a change of the cache.
    pub fn change(&mut self, old: Option<&Object<Sandbox>>, new: Option<&Object<Sandbox>>) -> Option<Change> {
        let object = new.or(old)?;
        let reason = new.and_then(|new| new.cause(condition::RECONCILING)).map(|cause| cause.reason);
        if self.0.contains_key(object.uid()) {
            use Reason::*;
            // What waits for a person, for money or for another object may wait for long, and lets others go first.
            let goes_on = matches!(reason, Some(Replacing | PauseFailed | Queued | CreateUnconfirmed))
                || matches!(reason, Some(LizardBusy | LizardUnavailable | RateLimited | QuotaExceeded));
            return if goes_on { None } else { self.0.remove(object.uid()).map(|(_, volume)| Change::Ended(volume)) };
        }
        // A new leader may find it between two sandboxes.
        let has_a_claim = object.status.sandbox_id.is_some() || old.is_none();
        if reason != Some(Reason::Replacing) || !has_a_claim {
            return None;
        }
        let had = Intent::read(object).ok().flatten().and_then(|intent| intent.detail.volume);
        let volume = object.volume_name().filter(|wanted| had.as_deref() == Some(wanted));
        let volume = volume.map(|name| Key::new(object.namespace(), name));
        self.0.insert(object.uid().to_owned(), (object.name().to_owned(), volume));
        Some(Change::Began)
    }

    /// The name of another Sandbox that keeps the Volume which `object` wants.
    pub fn volume_reserved_by(&self, object: &Object<Sandbox>) -> Option<String> {
        let wanted = Some(Key::new(object.namespace(), object.volume_name()?));
        if self.0.get(object.uid()).is_some_and(|(_, volume)| *volume == wanted) {
            return None;
        }
        self.0.values().find(|(_, volume)| *volume == wanted).map(|(name, _)| name.clone())
    }
}
