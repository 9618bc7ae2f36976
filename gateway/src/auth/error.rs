//! Why a caller is not let in.

use lizard_daemon::cluster;

#[derive(Debug)]
pub enum Error {
    /// The credential is missing or not valid.
    Unauthenticated(String),
    /// The caller is known, and lacks the right.
    Forbidden(String),
    /// The API server gave no answer. The cause is not for the caller, who may be anyone.
    ReviewFailed(cluster::Error),
}
