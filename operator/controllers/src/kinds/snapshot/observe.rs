//! Gathers all that the SandboxSnapshot planner may know. It reads only what it is handed.

use jiff::Timestamp;
use lizard_client as lizard;
use lizard_crds::{Sandbox, SandboxSnapshot, names::condition};
use lizard_daemon::time::Moment;

use crate::{
    admission::EffectiveSettings,
    kinds::common::{Occasion, OpenCreate},
    object::Object,
    ownership::{
        sandbox::Record as SandboxRecord,
        snapshot::{CREATE_WINDOWS, Intent, Record},
    },
    remote::{Existence, Inventory, Search, Sighting},
};

#[derive(Clone)]
pub struct Observed<'a> {
    pub object: &'a Object<SandboxSnapshot>,
    pub settings: &'a EffectiveSettings,
    pub occasion: Occasion,
    pub record: Record,
    /// Until when its last create may yet make something.
    pub window_end: Timestamp,
    /// The snapshot whose id the record has. It is `Gone` if Lizard gives that id another name.
    pub bound: Option<Sighting<lizard::Snapshot>>,
    /// The others that have its name.
    pub others: Vec<Sighting<lizard::Snapshot>>,
    pub search: Search,
    /// The sandbox to copy, or the text that completes "Sandbox x …".
    pub original: Result<Original, &'static str>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Original {
    pub id: String,
    pub template: Option<String>,
    pub size: Option<String>,
}

impl<'a> Observed<'a> {
    /// The creates that `intent` records.
    pub fn open_create(&self, intent: &Intent) -> OpenCreate<'a, SandboxSnapshot> {
        OpenCreate {
            object: self.object,
            noun: "snapshot",
            attempts: intent.attempts,
            attempted_at: intent.attempted_at,
            window_end: self.window_end,
            is_restored: !intent.is_for(self.object),
            search: self.search,
            began: self.occasion.began,
            now: self.occasion.now,
        }
    }

    pub fn gather(
        object: &'a Object<SandboxSnapshot>,
        settings: &'a EffectiveSettings,
        inventory: &Inventory,
        sandbox: Option<&Object<Sandbox>>,
        occasion: Occasion,
    ) -> Self {
        let record = Record::read(object, settings);
        let name = record.remote_name(object, settings);
        let window = settings.create_window;
        let attempted_at = record.intent().map_or(Timestamp::MIN, |intent| intent.attempted_at);
        // Once Lizard has answered for it, which may take minutes, it is no slower to show than anything else.
        let answered_at = record.id().and_then(|id| inventory.snapshots.sighting(id, attempted_at).heard_at);
        let believable_from = answered_at.unwrap_or(attempted_at).plus(window);

        let bound = record.id().map(|id| inventory.snapshots.sighting(id, believable_from)).map(|sighting| {
            match &sighting.last {
                Some(snapshot) if Some(&snapshot.name) != name.as_ref() => {
                    Sighting { existence: Existence::Gone, last: None, ..sighting }
                }
                _ => sighting,
            }
        });
        let mut others = name.map_or_else(Vec::new, |name| inventory.snapshots.find(&name, believable_from));
        others.retain(|other| Some(other.id.as_str()) != record.id());
        Self {
            object,
            settings,
            occasion,
            record,
            window_end: attempted_at.plus(window.saturating_mul(CREATE_WINDOWS)),
            bound,
            others,
            search: inventory.snapshot_search(),
            original: sandbox.ok_or("does not exist").and_then(|sandbox| Original::of(sandbox, settings)),
        }
    }
}

impl Original {
    fn of(sandbox: &Object<Sandbox>, settings: &EffectiveSettings) -> Result<Self, &'static str> {
        let status = &sandbox.status;
        // A `Ready` from before an edit or a restart is that of a disk which is about to go.
        let is_current = !sandbox.is_edited() && !sandbox.asks_for_restart(status.observed_restart.as_ref());
        match SandboxRecord::read(sandbox, settings) {
            _ if sandbox.is_deleting() => Err("is being deleted"),
            SandboxRecord::Finished { .. } => Err("has finished"),
            _ if status.sandbox_id.is_some() && status.account != settings.account => Err("is in another account"),
            _ if status.sleep_time.is_some() => Err("is asleep"),
            _ if status.summary.holding(condition::PAUSED).is_some() => Err("is paused"),
            SandboxRecord::Bound { id, .. } if is_current && status.summary.holding(condition::READY).is_some() => {
                Ok(Self { id, template: status.template.clone(), size: status.size.clone() })
            }
            _ => Err("is not Ready"),
        }
    }
}
