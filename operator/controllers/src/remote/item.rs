//! What the index has to know of a thing at Lizard.

use std::{fmt::Debug, ops::Deref};

use jiff::Timestamp;

/// A sandbox, a volume or a snapshot.
pub trait Item: Clone + PartialEq {
    type Id: Clone + Debug + PartialEq + Deref<Target = str> + for<'a> From<&'a str>;

    fn id(&self) -> &str;
    /// What it can be found by before its id is known.
    fn key(&self) -> Option<&str>;
    /// Whether its record says that it is over. Such a row may stay in the list for good.
    fn has_ended(&self) -> bool {
        false
    }
    /// When Lizard will delete it unasked.
    fn ends_by(&self) -> Option<Timestamp> {
        None
    }
    /// Takes in a newer record of the same thing, which may have fewer fields.
    fn absorb(&mut self, newer: Self);
}

impl Item for lizard_client::Volume {
    type Id = lizard_client::VolumeId;

    fn id(&self) -> &str {
        &self.id
    }

    fn key(&self) -> Option<&str> {
        Some(&self.name)
    }

    fn absorb(&mut self, newer: Self) {
        *self = Self { size_gb: newer.size_gb.or(self.size_gb), region: newer.region.or(self.region.take()), ..newer };
    }
}

impl Item for lizard_client::Snapshot {
    type Id = lizard_client::SnapshotId;

    fn id(&self) -> &str {
        &self.id
    }

    fn key(&self) -> Option<&str> {
        Some(&self.name)
    }

    fn absorb(&mut self, newer: Self) {
        self.region = newer.region.or(self.region.take());
        // One that has been built is not built again, whatever a row that lags says.
        if newer.state != lizard_client::SnapshotState::Building {
            self.state = newer.state;
        }
    }
}
