//! What every client of the API server in the benchmark has alike.

use kube::core::Request;

use crate::{Fixture, Kind};

/// How many requests a client has under way. It is enough to keep the API server busy.
pub const AT_ONCE: usize = 32;

pub fn requests(f: &Fixture, kind: Kind) -> Request {
    Request::new(f.api(kind).resource_url())
}
