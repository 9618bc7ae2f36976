//! What every client of the API server in the benchmark has alike.

use kube::Resource;
use kube::core::Request;
use lizard_crds::Sandbox;

use crate::Fixture;

/// How many requests a client has under way. It is enough to keep the API server busy.
pub const AT_ONCE: usize = 32;

pub fn sandboxes(f: &Fixture) -> Request {
    Request::new(Sandbox::url_path(&(), Some(&f.name)))
}
