//! What the promises of sleep and of rolling updates remember of a run.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

/// The tag by which the users of a run say what their spec does. `broken` fails a step, and `silent` its probe.
pub const COMMIT_TAG: &str = "commit";

#[derive(Default)]
pub struct ServingAudit {
    /// The calls that a gateway has forwarded.
    pub calls: Vec<Call>,
    /// The sandboxes whose last pause was for being idle.
    pub idle_pauses: BTreeSet<String>,
    /// By sandbox, how often a pause or a resume has been sent or has arrived.
    pub power_events: BTreeMap<String, usize>,
    /// By sandbox, how many requests about it the operator has sent.
    pub requests: BTreeMap<String, usize>,
    /// When each sandbox that a rolling update replaced left the status.
    pub replaced_at: BTreeMap<String, Timestamp>,
    /// From when an operator is sure to be at work.
    pub calm_from: Option<Timestamp>,
}

pub struct Call {
    pub sandbox_id: String,
    pub gateway: usize,
    pub until: Timestamp,
}
