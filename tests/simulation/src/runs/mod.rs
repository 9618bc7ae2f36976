//! The tests.

mod one_cluster;
mod seeds;
mod two_clusters;
