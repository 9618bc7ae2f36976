//! What the gateway and the sidecar share: serving HTTP or HTTPS, draining, and passing bodies on as they arrive.

mod followed;
mod refusal;
mod server;
mod stream;
mod tls;
mod upload;

pub use followed::Followed;
pub use refusal::Refusal;
pub use server::{Server, bind};
pub use stream::{WEBSOCKET_HEADERS, copy_headers, download, tunnel};
pub use upload::Upload;

pub type Request = http::Request<Upload>;
pub type Response = axum::response::Response;

/// What a caller is told that speaks plain HTTP to a gateway with a certificate.
pub const GATEWAY_NEEDS_HTTPS: &str = "The gateway serves only HTTPS. Write https:// in its URL, and trust the ca.crt of \
    the ConfigMap lizard-gateway-ca: mount that in the pod, and name it in the sidecar's LIZARD_OPERATOR_GATEWAY_CA";

/// Longer than the ten minutes for which Lizard lets a command run, and so stay silent.
const LONGEST_SILENCE: std::time::Duration = std::time::Duration::from_secs(11 * 60);

/// A client for the next hop. It sends each request once, and to one place: a redirect would take the credential along.
pub fn client() -> reqwest::ClientBuilder {
    lizard_client::install_crypto_provider();
    reqwest::Client::builder()
        .user_agent(concat!("lizard-operator/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(std::time::Duration::from_secs(10))
        .read_timeout(LONGEST_SILENCE)
        .pool_idle_timeout(server::LONGEST_IDLE / 2)
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
}
