//! The things that limits count.

use std::{iter::Sum, ops::Index};

use lizard_client::sizes;
use lizard_crds::Limits;
use strum::{Display, EnumIter, IntoEnumIterator};

/// Its text is its field in `limits`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum Resource {
    Running,
    Vcpus,
    #[strum(serialize = "volumeGB")]
    VolumeGb,
    Snapshots,
    #[strum(serialize = "startsPerMinute")]
    StartsPerMinute,
    #[strum(serialize = "startsPerDay")]
    StartsPerDay,
}

impl Resource {
    /// Those that only time gives back.
    pub const STARTS: [Self; 2] = [Self::StartsPerMinute, Self::StartsPerDay];

    pub fn limit(self, limits: &Limits) -> Option<u64> {
        let limit = match self {
            Self::Running => limits.running,
            Self::Vcpus => limits.vcpus,
            Self::VolumeGb => limits.volume_gb,
            Self::Snapshots => limits.snapshots,
            Self::StartsPerMinute => limits.starts_per_minute,
            Self::StartsPerDay => limits.starts_per_day,
        };
        limit.map(|limit| limit.try_into().unwrap_or(0))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amounts([u64; 6]);

impl Amounts {
    pub const SNAPSHOT: Self = Self([0, 0, 0, 1, 0, 0]);
    /// What a create or a fork takes, and a resume does not.
    pub const START: Self = Self([0, 0, 0, 0, 1, 1]);

    /// A size that is not known can start only where vCPUs have no limit.
    pub fn sandbox(size: &str) -> Self {
        Self([1, sizes::vcpus(size).unwrap_or(0), 0, 0, 0, 0])
    }

    pub fn volume(size_gb: i32) -> Self {
        Self([0, 0, size_gb.try_into().unwrap_or(0), 0, 0, 0])
    }

    pub fn has_start(self) -> bool {
        self[Resource::StartsPerMinute] > 0
    }

    /// With these starts in the last minute and the last day, in place of its own.
    pub fn with_starts(mut self, starts: [u64; 2]) -> Self {
        for (resource, count) in Resource::STARTS.into_iter().zip(starts) {
            self.0[resource as usize] = count;
        }
        self
    }

    /// The resources of which it has any.
    pub fn resources(self) -> impl Iterator<Item = Resource> {
        Resource::iter().filter(move |resource| self[*resource] > 0)
    }

    pub fn plus(self, other: Self) -> Self {
        self.zip(other, u64::saturating_add)
    }

    pub fn minus(self, other: Self) -> Self {
        self.zip(other, u64::saturating_sub)
    }

    pub fn at_least(self, other: Self) -> Self {
        self.zip(other, u64::max)
    }

    pub fn times(self, count: u64) -> Self {
        Self(self.0.map(|amount| amount.saturating_mul(count)))
    }

    fn zip(self, other: Self, combine: fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|index| combine(self.0[index], other.0[index])))
    }
}

impl Index<Resource> for Amounts {
    type Output = u64;

    fn index(&self, resource: Resource) -> &u64 {
        &self.0[resource as usize]
    }
}

impl Sum for Amounts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), Self::plus)
    }
}
