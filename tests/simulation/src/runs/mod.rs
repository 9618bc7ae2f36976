//! The tests.

mod batch;
mod forks;
mod one_cluster;
mod outputs;
mod seeds;
mod serving;
mod two_clusters;
