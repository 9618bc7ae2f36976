//! What a planner is told in place of a clock and a source of chance.

use jiff::Timestamp;
use lizard_runtime::Clock;

/// When a plan is made, and the one random thing that it may need.
#[derive(Clone, Copy, Debug)]
pub struct Occasion {
    pub now: Timestamp,
    /// When the pass began. A search from before then may have missed what this pass has to know.
    pub began: Timestamp,
    pub nonce: u128,
}

impl Occasion {
    pub fn new(clock: &dyn Clock, began: Timestamp) -> Self {
        Self { now: clock.now(), began, nonce: clock.random() }
    }
}
