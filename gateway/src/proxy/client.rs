//! The HTTP client for the next hop.

use std::time::Duration;

use super::server::LONGEST_IDLE;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than the ten minutes for which Lizard lets a command run, and so stay silent.
const READ_TIMEOUT: Duration = Duration::from_secs(11 * 60);

/// The client sends each request once, and to one place: a redirect would take the credential along.
pub fn client() -> reqwest::ClientBuilder {
    lizard_client::install_crypto_provider();
    reqwest::Client::builder()
        .user_agent(concat!("lizard-operator/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(READ_TIMEOUT)
        .pool_idle_timeout(LONGEST_IDLE / 2)
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
}
