//! Who is calling, and what they may do. The API server decides both.

mod authenticator;
mod authorizer;
mod caller;
mod error;
mod review;
pub mod session;

pub use authenticator::{Authenticator, Credential};
pub use authorizer::{Authorizer, Permission, Verb};
pub use caller::{Caller, Login};
pub use error::Error;
