//! The gateway's connections to Lizard. The API key is added here, and nowhere else.

mod account;
mod key;

pub use account::{Account, PreparedRequest};
