//! The gateway's certificate: issuing and renewing it, and telling each served namespace whom to trust.
//!
//! ```text
//!  keyring --> a Secret in the operator's namespace --+--> tls.crt, tls.key --> mounted by the gateway
//!                                                     +--> ca.crt ----------> a ConfigMap in each namespace
//! ```
//!
//! - The operator does this, so that the gateway, which callers can reach, holds no CA's key and writes no ConfigMap.
//! - Only what has been stored is published, so a crash or a change of leader leaves no caller with a CA that was lost.
//! - Every write is a server-side apply, because RBAC can hold that to one name, and cannot do so for a create.

mod common;
mod keyring;
mod publisher;
mod secret;

pub use self::{common::CertificateMetrics, publisher::Publisher, secret::SecretController};
