//! The tags of this cluster's forks, for which Lizard takes none. No I/O happens here.
//!
//! With them, a fork is found after a crash or a restore, and swept, like any other sandbox. Without them it is nobody's,
//! and ends at its deadline.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::remote::Tags;

/// Room for some 600, within the 256 KiB that the annotations of a Lease may have.
const MOST_BYTES: usize = 160 << 10;
/// What an entry takes in JSON besides its texts.
const ENTRY_OVERHEAD: usize = 110;

/// By the fork's id.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Forks(BTreeMap<String, RecordedFork>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordedFork {
    #[serde(flatten)]
    pub tags: Tags,
    pub account: String,
    /// When Lizard answered for it.
    pub at: Timestamp,
}

impl Forks {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &RecordedFork)> {
        self.0.iter().map(|(id, fork)| (id.as_str(), fork))
    }

    pub fn tags(&self, id: &str) -> Option<Tags> {
        Some(self.0.get(id)?.tags.clone())
    }

    pub fn record(&mut self, id: &str, fork: RecordedFork) {
        self.0.insert(id.to_owned(), fork);
        self.forget_oldest();
    }

    pub fn forget(&mut self, id: &str) {
        self.0.remove(id);
    }

    /// Takes in what other processes have added and removed, which is how `stored` differs from `before`.
    pub fn merge(&mut self, before: &Self, stored: &Self) {
        self.0.retain(|id, _| stored.0.contains_key(id) || !before.0.contains_key(id));
        let added = stored.0.iter().filter(|(id, _)| !before.0.contains_key(*id));
        self.0.extend(added.map(|(id, fork)| (id.clone(), fork.clone())));
        self.forget_oldest();
    }

    fn forget_oldest(&mut self) {
        while self.iter().map(|(id, fork)| fork.bytes(id)).sum::<usize>() > MOST_BYTES
            && let Some(oldest) = self.iter().min_by_key(|(_, fork)| fork.at).map(|(id, _)| id.to_owned())
        {
            self.forget(&oldest);
        }
    }
}

impl RecordedFork {
    /// A nonce comes from an annotation, so it may be of any length, and need escapes.
    fn bytes(&self, id: &str) -> usize {
        let Tags { cluster, namespace, name, nonce } = &self.tags;
        let texts = [id, cluster, namespace, name, nonce, &self.account];
        let escaped = |byte: u8| if byte.is_ascii_control() || matches!(byte, b'"' | b'\\') { 6 } else { 1 };
        ENTRY_OVERHEAD + texts.into_iter().flat_map(str::bytes).map(escaped).sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::at;

    fn fork(nonce: &str, second: i64) -> RecordedFork {
        let tags = Tags { cluster: "c".into(), namespace: "team".into(), name: "a".into(), nonce: nonce.into() };
        RecordedFork { tags, account: "default".into(), at: at(second) }
    }

    fn forks(ids: &str) -> Forks {
        Forks(ids.chars().map(|id| (id.to_string(), fork("n", 0))).collect())
    }

    #[test]
    fn they_are_stored_in_a_form_that_never_changes() {
        let text = r#"{"x":{"cluster":"c","namespace":"team","name":"a","nonce":"n","account":"default","at":"2027-01-15T08:00:00Z"}}"#;
        assert_eq!(serde_json::to_string(&forks("x")).unwrap(), text);
        assert_eq!(serde_json::from_str::<Forks>(text).unwrap(), forks("x"));
    }

    #[test]
    fn a_merge_keeps_what_either_side_has_added_and_brings_back_nothing_that_either_has_removed() {
        let mut own = forks("abd");
        own.merge(&forks("abc"), &forks("ace"));
        assert_eq!(own, forks("ade"));
    }

    #[test]
    fn the_oldest_give_way_so_that_they_fit_whatever_their_nonces() {
        for nonce in ["n".repeat(2_000), "\u{1}".repeat(2_000)] {
            let mut all = Forks::default();
            for second in 0..100 {
                all.record(&second.to_string(), fork(&nonce, second));
            }
            assert!(serde_json::to_string(&all).unwrap().len() <= MOST_BYTES);
            assert!(all.tags("99").is_some() && all.tags("0").is_none());
        }
    }
}
