//! How an item has ended. Stores keep this, so fields may only be added.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::ItemAttempt;
use crate::{
    Reason, SandboxStatus, SavedOutput,
    handover::{Content, HandedFile},
    names::condition::FINISHED,
};

/// The result of an item's last try, with the cost of all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ItemResult {
    /// The last try.
    #[serde(flatten)]
    pub item: ItemAttempt,
    /// The reason that its Sandbox finished with.
    pub reason: String,
    /// The message that goes with that.
    pub message: String,
    /// Absent if the job did not get to exit.
    pub exit_code: Option<i32>,
    /// Of the last try.
    pub start_time: Option<Timestamp>,
    /// The same.
    pub completion_time: Option<Timestamp>,
    /// In US dollars.
    #[serde(rename = "costUSD")]
    pub cost: f64,
    /// The outputs that were saved, after the log if that is in a store.
    pub files: Vec<SavedOutput>,
}

impl ItemResult {
    /// Its name in the item's folder of a store.
    pub const FILE: &str = ".result.json";
    /// More bytes than any has as JSON.
    pub const LARGEST: u64 = 64 << 10;

    /// `None` if the last try has not finished. `all` are the tries of its round, the last included.
    pub fn new<'a>(
        item: ItemAttempt,
        last: &SandboxStatus,
        all: impl IntoIterator<Item = &'a SandboxStatus>,
    ) -> Option<Self> {
        let finished = last.summary.holding(FINISHED)?;
        let costs = all.into_iter().filter_map(|status| status.estimated_cost.as_ref()?.parse::<f64>().ok());
        Some(Self {
            item,
            reason: finished.reason.clone(),
            message: finished.message.clone(),
            exit_code: last.exit_code,
            start_time: last.start_time,
            completion_time: last.completion_time,
            cost: (costs.fold(0.0, |sum, cost| sum + cost) * 1e8).round() / 1e8,
            files: last.log.as_deref().into_iter().chain(&last.outputs).cloned().collect(),
        })
    }

    /// `message`, without what it says of the Sandbox's Secret and of restarting it, which is of no use for an item.
    pub fn cause(&self) -> String {
        let message = crate::without_advice(&self.message);
        message.split_once(". The last output is in").map_or(message, |(cause, _)| cause).to_owned()
    }

    /// Whether the item has succeeded.
    pub fn is_success(&self) -> bool {
        self.reason == <&str>::from(Reason::Succeeded)
    }
}

/// An item as the operator hands it over from a store. Its links are credentials, so it does not print.
#[derive(Serialize, Deserialize)]
pub struct HandedItem {
    /// From 0.
    pub index: u32,
    /// `None` if the store has none that can be read.
    pub result: Option<ItemResult>,
    /// One for each of the result's files.
    pub links: Vec<String>,
}

impl HandedItem {
    /// How many one SandboxSession can ask for.
    pub const MOST_AT_ONCE: usize = 200;

    /// Its log and its outputs.
    pub fn files(&self) -> Vec<HandedFile> {
        let linked = self.result.iter().flat_map(|result| &result.files).zip(&self.links);
        linked.map(|(saved, link)| HandedFile { saved: saved.clone(), content: Content::Link(link.clone()) }).collect()
    }
}
