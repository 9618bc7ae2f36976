//! What every scenario is given, and the figures that it fills in.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::Cluster;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Scenario {
    /// Start a burst of sandboxes, and delete them all
    Burst,
    /// Start them at a steady rate
    Steady,
    /// Grow to a fleet, leave it alone, restart, and fail over
    Fleet,
    /// Grow a fleet with policies, budgets, accounts, volumes, ports and jobs
    Tenants,
    /// Drain a short and a long queue behind a limit
    Queue,
    /// Let a burst expire in one second, while another starts
    Expiry,
    /// Wake sandboxes, and leave a fleet asleep but for a hundredth
    Sleep,
    /// Save an output of 1 GB to a store, and then twenty of 100 MB at once
    Outputs,
    /// Run a small and a medium batch of short jobs
    Batch,
    /// Run the beginning of a large batch, and count its objects and memory
    LargeBatch,
    /// Small calls and large streams through the gateway
    Gateway,
    /// Time the end of jobs, and what guests that hang cost the others
    Jobs,
    /// Time a quiet tenant's calls while another floods the gateway
    Flood,
    /// A short command in Lizard's protocol, and in E2B's
    Commands,
}

#[derive(Clone, Copy)]
pub struct BatchSizes {
    /// How many items each of the three batches has.
    pub small: usize,
    pub medium: usize,
    pub large: usize,
    pub places: usize,
    pub job_time: Duration,
    /// After how long the large batch is stopped, and the small one that it is held against.
    pub large_time: Duration,
}

pub struct Options {
    pub burst: usize,
    pub fleet: usize,
    /// Starts a second, in the steady scenario.
    pub rate: u32,
    /// Of the steady load. The look at a settled fleet lasts twice that, and each load on the gateway a twentieth.
    pub duration: Duration,
    pub callers: usize,
    pub stream_bytes: u64,
    pub batch: BatchSizes,
    /// Whether Kopf and nginx take part.
    pub with_peers: bool,
    /// A cluster to use throughout. Without one, each round starts its own.
    pub cluster: Option<Arc<Cluster>>,
}

impl Options {
    pub(super) async fn cluster(&self) -> Result<Arc<Cluster>> {
        match &self.cluster {
            Some(cluster) => Ok(cluster.clone()),
            None => Cluster::start().await,
        }
    }
}

/// What one round of one scenario measured.
#[derive(Debug, Serialize, Deserialize)]
pub struct Round {
    pub scenario: Scenario,
    /// Each name begins with whose figure it is, and ends with the unit.
    pub figures: BTreeMap<String, f64>,
    /// For each contender, points of seconds and the count of Sandboxes that were Ready by then.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub curves: BTreeMap<String, Vec<(f64, usize)>>,
}

impl Round {
    pub(super) fn note(&mut self, whose: &str, what: &str, value: f64) {
        eprintln!("    {whose} {what}: {}", number(value));
        self.figures.insert(format!("{whose} {what}"), value);
    }
}

pub(super) fn in_turn<T>(mut contenders: Vec<T>, round: usize) -> Vec<T> {
    let first = round % contenders.len();
    contenders.rotate_left(first);
    contenders
}

/// The value that this share of `values` does not exceed. There has to be at least one.
pub(super) fn percentile(values: &mut [f64], share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() as f64 * share).ceil() as usize).max(1) - 1]
}

/// With no more digits than a measurement has.
pub(super) fn number(value: f64) -> String {
    let decimals = match value.abs() {
        size if size >= 100.0 || size.fract() == 0.0 => 0,
        10.0.. => 1,
        _ => 2,
    };
    format!("{value:.decimals$}")
}
