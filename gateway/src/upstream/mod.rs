//! The gateway's connections to Lizard. The API key is added here, and nowhere else.
//!
//! On a person's machine there is no key. The one [`Account`] there leads to a relay, which sends each request on to the
//! cluster's gateway with one of the [`Sessions`]. So what acts inside a sandbox is written once, for both.

mod account;
mod key;
mod sessions;

pub use account::{Account, PreparedRequest};
pub use sessions::{ClusterGateway, Sessions};
