//! The benchmark: the operator and the gateway beside their references, on a real control plane and the emulator.
//!
//! ```text
//! Scenario   one piece of work, which serves one or more rows of the table
//! └ Round    each contender does that work once, in an order that turns with the round
//!   └ Trial  one contender, with a namespace and an emulator of its own
//! ```
//!
//! A ratio is always of two figures from one round. docs/reference/performance.md has the method in words.

mod batch;
mod burst;
mod commands;
mod expiry;
mod fleet;
mod flood;
mod floor;
mod gateway;
mod http;
mod jobs;
mod observer;
mod outputs;
mod plot;
mod queue;
mod report;
mod requests;
mod round;
mod sleep;
mod steady;
mod tenants;
mod trial;
mod usage;

use std::collections::BTreeMap;

use anyhow::Result;

pub use self::plot::plot;
pub use self::report::report;
pub use self::round::{BatchSizes, Options, Round, Scenario};
use self::round::{in_turn, percentile};
pub use self::usage::peak_mib;

impl Round {
    /// `number` decides who goes first.
    pub async fn run(scenario: Scenario, number: usize, options: &Options) -> Result<Self> {
        let mut round = Self { scenario, figures: BTreeMap::new(), curves: BTreeMap::new() };
        match scenario {
            Scenario::Burst => burst::run(&mut round, number, options).await,
            Scenario::Steady => steady::run(&mut round, number, options).await,
            Scenario::Fleet => fleet::run(&mut round, number, options).await,
            Scenario::Tenants => tenants::run(&mut round, options).await,
            Scenario::Queue => queue::run(&mut round, options).await,
            Scenario::Expiry => expiry::run(&mut round, number, options).await,
            Scenario::Sleep => sleep::run(&mut round, options).await,
            Scenario::Outputs => outputs::run(&mut round, options).await,
            Scenario::Batch => batch::run(&mut round, options).await,
            Scenario::LargeBatch => batch::run_large(&mut round, options).await,
            Scenario::Gateway => gateway::run(&mut round, number, options).await,
            Scenario::Jobs => jobs::run(&mut round, options).await,
            Scenario::Flood => flood::run(&mut round, options).await,
            Scenario::Commands => commands::run(&mut round, number, options).await,
        }?;
        Ok(round)
    }
}
