//! The protocols that the gateway speaks. Each only translates to and from the service.

mod dispatch;
pub mod e2b;
pub mod lizard;
pub mod mcp;

pub use dispatch::Protocols;
