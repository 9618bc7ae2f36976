//! The benchmark: the operator and the gateway beside their references, on a real control plane and the emulator.
//!
//! ```text
//! Scenario   one piece of work, which serves one or more rows of the table
//! └ Round    each contender does that work once, in an order that turns with the round
//!   └ Trial  one contender, with a namespace and an emulator of its own
//! ```
//!
//! A ratio is always of two figures from one round. docs/reference/performance.md has the method in words.

mod burst;
mod expiry;
mod fleet;
mod floor;
mod gateway;
mod http;
mod observer;
mod plot;
mod report;
mod steady;
mod trial;
mod usage;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use self::plot::plot;
pub use self::report::report;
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
    /// Let a burst expire in one second, while another starts
    Expiry,
    /// Small calls and large streams through the gateway
    Gateway,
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
    /// Whether Kopf and nginx take part.
    pub with_peers: bool,
    /// A cluster to use throughout. Without one, each round starts its own.
    pub cluster: Option<Arc<Cluster>>,
}

impl Options {
    async fn cluster(&self) -> Result<Arc<Cluster>> {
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
    /// `number` decides who goes first.
    pub async fn run(scenario: Scenario, number: usize, options: &Options) -> Result<Self> {
        let mut round = Self { scenario, figures: BTreeMap::new(), curves: BTreeMap::new() };
        match scenario {
            Scenario::Burst => burst::run(&mut round, number, options).await,
            Scenario::Steady => steady::run(&mut round, number, options).await,
            Scenario::Fleet => fleet::run(&mut round, number, options).await,
            Scenario::Expiry => expiry::run(&mut round, number, options).await,
            Scenario::Gateway => gateway::run(&mut round, number, options).await,
        }?;
        Ok(round)
    }

    fn note(&mut self, whose: &str, what: &str, value: f64) {
        eprintln!("    {whose} {what}: {}", report::number(value));
        self.figures.insert(format!("{whose} {what}"), value);
    }
}

fn in_turn<T>(mut contenders: Vec<T>, round: usize) -> Vec<T> {
    let first = round % contenders.len();
    contenders.rotate_left(first);
    contenders
}

/// The value that this share of `values` does not exceed. There has to be at least one.
fn percentile(values: &mut [f64], share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() as f64 * share).ceil() as usize).max(1) - 1]
}
