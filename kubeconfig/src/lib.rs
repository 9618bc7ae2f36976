//! Reaches the API server as kubectl would, given the same files and variables.
//!
//! ```text
//! files --> target --> credentials (exec, oidc) --> transport (tls, proxy) --> connection --> kube::Client
//! ```
//!
//! kube can do all of this by itself, but by other rules than client-go's at each step, and with no hook to change them.
//! The tests give kubectl and our programs the same set-ups, from `tests/data/connecting`, and compare what arrives.
//!
//! No error quotes a kubeconfig, a plugin's output or a URL's password.

mod basic_auth;
mod connection;
mod credentials;
mod env;
mod exec;
mod files;
mod impersonation;
mod oidc;
mod overrides;
mod proxy;
mod schema;
mod target;
mod tls;
mod transport;

pub use connection::Connection;
pub use files::Kubeconfig;
pub use overrides::Overrides;
