//! Limits, in every fourth run, and budgets: the real census and queue, with the keeper's timing left out.

use std::sync::Arc;

use lizard_controllers::{remote::Call, quota::{NamespaceQuota, Claim, AccountInventory, Objects, QueuePosition, Rules, RemoteUsage, Wait}, testing};
use lizard_crds::names::OWN_ACCOUNT;
use serde_json::json;

use super::{replica::Actor, world::World};

/// With two Sandboxes in the world, this is the one limit that they can meet.
pub const MOST_RUNNING: usize = 1;

pub fn rules(seed: u64) -> Arc<Rules> {
    let policy = json!({"limits": {"running": MOST_RUNNING, "volumeGB": 100, "snapshots": 100}});
    Arc::new(if seed % 4 == 3 { testing::rules(&[policy]) } else { Rules::default() })
}

/// Those of a replica that has just started.
pub fn books(world: &World) -> NamespaceQuota {
    let mut books = NamespaceQuota::default();
    books.set_rules(Rules::clone(&world.settings.rules));
    world.ledger.inspect(|spend| books.open(*spend));
    books
}

impl Actor {
    /// Counts from this replica's own cache and inventory, however old those are.
    pub fn count(&self) {
        let (mut world, replica) = (self.sim.world(), &self.replica);
        let (cache, inventory) = (replica.cache.borrow(), replica.inventory.borrow());
        let (sandboxes, volumes, snapshots) = (&cache.sandboxes, &cache.volumes, &cache.snapshots);
        let mut objects =
            Objects::by_namespace(sandboxes.objects.values(), volumes.objects.values(), snapshots.objects.values());
        let inventories = [AccountInventory { account: OWN_ACCOUNT, inventory: &inventory }];
        let (survey, objects) = (RemoteUsage::new(&world.settings, &inventories, world.now), objects.remove("team"));
        replica.books.borrow_mut().count(&survey, "team", &objects.unwrap_or_default());
        world.ledger = replica.books.borrow().meter.as_ref().map(|meter| meter.spend);
    }

    pub fn reserve(&self, place: QueuePosition, claim: &Claim, call: Call) -> Result<(), Wait> {
        self.count();
        self.replica.books.borrow_mut().reserve(place, claim, call)
    }
}
