//! The protocols that the gateway speaks. Each only translates to and from the service.

pub mod lizard;
