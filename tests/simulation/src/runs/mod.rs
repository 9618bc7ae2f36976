//! The tests.

mod one_cluster;
mod outputs;
mod seeds;
mod two_clusters;
