//! The operator's record of a batch, and the mark by which a Sandbox belongs to one. Both are stored, so fields may only
//! be added.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};

use super::{Indexes, MOST_ITEMS, SandboxBatch};
use crate::{
    OutputStore, SandboxTemplateSpec,
    names::{BATCH_LABEL, INDEX_LABEL, ITEM_ANNOTATION},
    naming::{digest, shorten},
};

/// All that a batch knows, apart from the Sandboxes of the items that have no result yet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Checkpoint {
    /// Always [`Self::VERSION`].
    pub version: u32,
    /// The id of the cluster that started it.
    pub cluster: String,
    /// Of the object that it was written on. On any other it is a copy, and counts as none.
    pub namespace: String,
    /// The same.
    pub name: String,
    /// The UID that the batch started with. It ties the Sandboxes to the batch, and outlives a restore.
    pub run: String,
    /// Of two checkpoints, the newer has the higher one.
    pub sequence: u32,
    /// When it was written.
    pub at: Timestamp,
    /// When the batch started.
    pub start_time: Timestamp,
    /// When the batch finished.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub completion_time: Option<Timestamp>,
    /// How often the items that had failed were run again.
    pub round: u32,
    /// The value of the annotation `retry-failed` that this round answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry: Option<String>,
    /// How many items there are.
    pub total: u32,
    /// The items that have a result.
    pub done: Indexes,
    /// Those of them that have failed.
    pub failed: Indexes,
    /// What their tries have cost, in US dollars.
    #[serde(rename = "costUSD")]
    pub cost: f64,
    /// One for each file of `itemsFrom`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Part>,
    /// The copy of `templateRef`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template: Option<SandboxTemplateSpec>,
    /// Where its results are. Without one they are in its Sandboxes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub store: Option<OutputStore>,
}

/// One file of items, as it was when the batch started.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    /// How many items it has.
    pub count: u32,
    /// Of those items, however the file was saved.
    pub hash: String,
}

impl Checkpoint {
    /// Fields may be added within a version. Any other change needs a new one, and a migration.
    pub const VERSION: u32 = 1;

    /// `None` if it is damaged, or from a newer operator.
    pub fn parse(text: &str) -> Option<Self> {
        let read: Self = serde_json::from_str(text).ok()?;
        let in_parts: u64 = read.parts.iter().map(|part| u64::from(part.count)).sum();
        let is_sound = read.total <= MOST_ITEMS
            && read.done.end() <= read.total
            && read.failed.without(&read.done).count() == 0
            && (read.parts.is_empty() || in_parts == u64::from(read.total))
            && (0.0..1e15).contains(&read.cost);
        (read.version == Self::VERSION && is_sound).then_some(read)
    }

    /// How many items have succeeded.
    pub fn succeeded(&self) -> u32 {
        self.done.count() - self.failed.count()
    }

    /// The position of the part that has an item, and that of the item in it.
    pub fn locate(&self, index: u32) -> Option<(usize, usize)> {
        let mut first = 0;
        for (position, part) in self.parts.iter().enumerate() {
            if index < first + part.count {
                return Some((position, (index - first) as usize));
            }
            first += part.count;
        }
        None
    }
}

impl SandboxBatch {
    /// What its status has recorded. `None` until it has started.
    pub fn checkpoint(&self) -> Option<Checkpoint> {
        Checkpoint::parse(self.status.as_ref()?.checkpoint.as_deref()?)
    }
}

/// Which try of which item a Sandbox is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ItemAttempt {
    /// That of the batch's checkpoint.
    pub run: String,
    /// The same.
    pub round: u32,
    /// From 0.
    pub index: u32,
    /// From 1, in each round.
    pub attempt: u32,
    /// The item's name.
    pub name: String,
}

impl ItemAttempt {
    /// `None` for a Sandbox that is no item.
    pub fn of(sandbox: &ObjectMeta) -> Option<Self> {
        serde_json::from_str(sandbox.annotations.as_ref()?.get(ITEM_ANNOTATION)?).ok()
    }

    /// The name of its Sandbox. Since a try can have no other, a create that is repeated makes nothing.
    pub fn sandbox_name(&self, batch: &str) -> String {
        let hash = digest(&[&self.run, &self.round.to_string(), &self.attempt.to_string()], 8);
        format!("{}-{}-{hash}", shorten(batch, 63), self.index)
    }

    /// Gives a Sandbox its name, its labels and its annotation.
    pub fn mark(&self, batch: &str, sandbox: &mut ObjectMeta) {
        let labels = [(BATCH_LABEL, batch.to_owned()), (INDEX_LABEL, self.index.to_string())];
        let text = serde_json::to_string(self).expect("an attempt is plain data");
        sandbox.name = Some(self.sandbox_name(batch));
        sandbox.labels.get_or_insert_with(BTreeMap::new).extend(labels.map(|(key, value)| (key.to_owned(), value)));
        sandbox.annotations.get_or_insert_with(BTreeMap::new).insert(ITEM_ANNOTATION.to_owned(), text);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED: &str = r#"{"version":1,"cluster":"c","namespace":"n","name":"b","run":"u","sequence":3,"at":"2030-01-01T00:00:09Z","startTime":"2030-01-01T00:00:00Z","round":0,"total":9,"done":"0-4,7","failed":"3","costUSD":0.25,"parts":[{"count":4,"hash":"a"},{"count":5,"hash":"b"}]}"#;

    #[test]
    fn what_is_stored_never_changes() {
        let checkpoint = Checkpoint::parse(STORED).unwrap();
        assert_eq!((serde_json::to_string(&checkpoint).unwrap().as_str(), checkpoint.succeeded()), (STORED, 5));
        assert_eq!([3, 4, 9].map(|index| checkpoint.locate(index)), [Some((0, 3)), Some((1, 0)), None]);
        let attempt = ItemAttempt { run: "u".into(), round: 0, index: 7, attempt: 1, name: "x".into() };
        assert_eq!(attempt.sandbox_name("b"), "b-7-4250c743");
    }

    #[test]
    fn one_that_contradicts_itself_is_damaged() {
        for (sound, damaged) in
            [("\"version\":1", "\"version\":2"), ("0-4,7", "0-4,9"), ("\"3\"", "\"5\""), (":5,", ":6,"), ("0.25", "-1")]
        {
            assert_eq!(Checkpoint::parse(&STORED.replace(sound, damaged)), None, "{damaged}");
        }
    }
}
