//! What the gateway and the sidecar share: serving HTTP or HTTPS, draining, and passing bodies on as they arrive.

mod api_error;
mod client;
mod credentials;
mod port_server;
mod reloadable;
mod server;
mod stream;
mod tls;
mod upload;

pub use api_error::ApiError;
pub use client::client;
pub use credentials::{remove_mentions, take_cookie, take_parameter};
pub use port_server::{PortServer, asks_for_websocket};
pub use reloadable::Reloadable;
pub use server::Server;
pub use stream::{WEBSOCKET_HEADERS, copy_headers, download, tunnel};
pub use upload::{LARGEST_BODY, SMALL_BODY, SendError, Upload};
