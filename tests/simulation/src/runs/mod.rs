//! The tests.

mod batch;
mod one_cluster;
mod outputs;
mod seeds;
mod serving;
mod two_clusters;
