//! Gathers all that the Volume planner may know. It reads only what it is handed.

use jiff::Timestamp;
use lizard_client as lizard;
use lizard_crds::{Sandbox, Volume};
use lizard_daemon::time::Moment;

use crate::{
    admission::EffectiveSettings,
    kinds::common::OpenCreate,
    object::Object,
    ownership::volume::{Intent, Record},
    remote::{Existence, Inventory, Search, Sighting},
};

#[derive(Clone)]
pub struct Observed<'a> {
    pub object: &'a Object<Volume>,
    pub settings: &'a EffectiveSettings,
    pub now: Timestamp,
    /// When the pass began.
    pub began: Timestamp,
    pub record: Record,
    /// The name that its volume has at Lizard.
    pub name: String,
    /// The volume whose id the record has. It is `Gone` if Lizard gives that id another name.
    pub bound: Option<Sighting<lizard::Volume>>,
    /// Any other volume of that name that is not known to be gone.
    pub namesake: Option<Sighting<lizard::Volume>>,
    pub search: Search,
    /// Who Lizard says has it: a Sandbox by name, or else a sandbox by id.
    pub holder: Option<String>,
    /// A Sandbox that has it, or whose open create names it.
    pub user: Option<String>,
    /// Whether another Volume has bound `namesake`, as only one with the same `existingName` can.
    pub is_taken: bool,
}

impl<'a> Observed<'a> {
    /// The creates that `intent` records.
    pub fn open_create(&self, intent: &Intent) -> OpenCreate<'a, Volume> {
        OpenCreate {
            object: self.object,
            noun: "volume",
            attempts: intent.attempts,
            attempted_at: intent.attempted_at,
            window_end: intent.attempted_at.plus(self.settings.create_window),
            is_restored: !intent.is_for(self.object),
            search: self.search,
            began: self.began,
            now: self.now,
        }
    }

    /// Whether an agent made the object, and its volume is the retained one of an earlier Volume.
    pub fn is_inherited(&self) -> bool {
        let id = self.bound.as_ref().or(self.namesake.as_ref()).map(|volume| volume.id.as_str());
        let inherited_id = self.record.intent().and_then(|intent| intent.detail.inherited_id.as_deref());
        let is_on_record = self.object.status.inherited == Some(true) || (id.is_some() && id == inherited_id);
        self.object.is_made_by_agent() && is_on_record
    }

    /// `users` are the Sandboxes whose [`Object::volume_in_use`] is this one.
    pub fn gather(
        object: &'a Object<Volume>,
        settings: &'a EffectiveSettings,
        inventory: &Inventory,
        users: &[impl AsRef<Object<Sandbox>>],
        began: Timestamp,
        now: Timestamp,
    ) -> Self {
        let record = Record::read(object, settings);
        let name = object.remote_name(settings);
        let window_end =
            record.intent().map_or(Timestamp::MIN, |intent| intent.attempted_at.plus(settings.create_window));
        let id = if let Record::Bound { id, .. } = &record { Some(id) } else { None };

        let bound = id.map(|id| inventory.volumes.sighting(id, window_end)).map(|sighting| match &sighting.last {
            Some(volume) if volume.name != name => Sighting { existence: Existence::Gone, last: None, ..sighting },
            _ => sighting,
        });
        let namesakes = inventory.volumes.find(&name, window_end).into_iter();
        let namesake = namesakes
            .filter(|namesake| id.is_none_or(|id| namesake.id != *id) && namesake.live().is_some())
            .max_by_key(|namesake| namesake.heard_at);

        let users = || users.iter().map(AsRef::as_ref);
        let holder = id.and_then(|id| inventory.holder(id)).map(|holder| {
            // A sandbox whose create is still open is known only by its tags.
            let remote = inventory.sandboxes.sighting(&holder, now).last;
            let tags = remote.as_ref().and_then(|remote| remote.tags());
            let has_it = |user: &&Object<Sandbox>| {
                user.status.sandbox_id.as_ref() == Some(&holder)
                    || tags.is_some_and(|tags| user.is_named_by(tags, settings))
            };
            users().find(has_it).map_or(holder.clone(), |user| user.name().to_owned())
        });
        let user = users().next().map(|user| user.name().to_owned());
        Self {
            object,
            settings,
            now,
            began,
            record,
            name,
            bound,
            namesake,
            search: inventory.volume_search(),
            holder,
            user,
            is_taken: false,
        }
    }
}
