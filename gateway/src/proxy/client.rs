//! The HTTP client for the next hop.

use std::time::Duration;

use super::server::LONGEST_IDLE;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than the ten minutes for which Lizard lets a command run, and so stay silent.
const READ_TIMEOUT: Duration = Duration::from_secs(11 * 60);

/// The client sends each request once, and to one place: a redirect would take the credential along. It speaks
/// only HTTP/1.1, which the upgrade to a WebSocket needs.
pub fn client() -> reqwest::ClientBuilder {
    lizard_client::http_client()
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(READ_TIMEOUT)
        .pool_idle_timeout(LONGEST_IDLE / 2)
}
