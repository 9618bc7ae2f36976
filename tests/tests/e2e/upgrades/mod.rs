//! From the first release, commit a95def8, to this one. tests/data/released has what that release left behind.

mod chart;
mod recording;
mod takeover;

use lizard_tests::programs::repository;

use crate::support::*;
