//! The stamp at the end of a sandbox's nonce: `<random>-<lineage>-<term>-<Unix time>`. It is stored at Lizard, so its
//! format may never change.

use jiff::Timestamp;

/// The time for which one process leads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeaderTerm {
    /// Inherited from the last recorded term, so only clusters that were cloned from each other have the same.
    pub lineage: String,
    pub id: String,
    pub began: Timestamp,
}

/// In which term a start was planned, and when.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp<'a> {
    pub lineage: &'a str,
    pub term: &'a str,
    pub at: Timestamp,
}

impl LeaderTerm {
    pub fn stamp(&self, random: &str, now: Timestamp) -> String {
        format!("{random}-{}-{}-{}", self.lineage, self.id, now.as_second())
    }
}

impl<'a> Stamp<'a> {
    /// `None` for a nonce that has no stamp.
    pub fn read(nonce: &'a str) -> Option<Self> {
        let [_random, lineage, term, second] = nonce.split('-').collect::<Vec<_>>()[..] else { return None };
        Some(Self { lineage, term, at: Timestamp::from_second(second.parse().ok()?).ok()? })
    }
}
