//! The Model Context Protocol, in its current revision and with the older handshake. rmcp does the framing.
//!
//! ```text
//!  http, stdio -> server -> tools -> the service
//! ```
//!
//! Nothing is remembered from one request to the next, so any replica can take any of them.

mod cancel;
mod http;
mod server;
mod stdio;
mod tools;

pub use self::{
    cancel::OpenCalls,
    http::{LARGEST_MESSAGE, McpApi, REPLY_HEADERS, REQUEST_HEADERS},
    stdio::serve_stdio,
};
