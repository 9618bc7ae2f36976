//! How Lizard behaves. Each request is a method of the world, which takes effect when the request arrives.

mod guest;
mod power;
mod request;
mod sandboxes;
mod snapshots;
mod volumes;

pub use self::request::{Answer, error, send};
