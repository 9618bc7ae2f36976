//! A typed client for Lizard's sandbox API. It knows nothing of Kubernetes.
//!
//! - Every call has a deadline, and none is ever retried here: a create has no idempotency key, so only the caller
//!   can know when another try is safe.
//! - An [`Error`] has a [`Class`] that says what to do next, and a message from which keys and secret values have
//!   been removed.
//! - Replies are read leniently. Unknown fields and statuses are fine, and a field of an unexpected type is absent.
//!   They can hold credentials, so only the listed fields are kept.

#![deny(missing_docs)]

mod client;
mod connection;
mod credentials;
mod environment;
mod error;
mod guest;
mod id;
mod lenient;
mod port;
mod redact;
mod sandbox;
pub mod sizes;
mod snapshot;
mod volume;

pub use client::{Client, Deadlines, LONGEST_SNAPSHOT, Project, http_client, install_crypto_provider};
pub use connection::{ApiKey, BaseUrl, DEFAULT_URL, SetupError};
pub use credentials::{Credentials, KeyFile};
pub use environment::{DefaultEnvironment, Environment, Environments};
pub use error::{Class, Error, error_words};
pub use guest::{Desktop, Output};
pub use id::{ProjectId, SandboxId, SnapshotId, VolumeId};
pub use port::Exposure;
pub use sandbox::{EnvValue, MAX_TIMEOUT, MIN_TIMEOUT, NewSandbox, Sandbox, State};
pub use snapshot::{Snapshot, SnapshotState};
pub use volume::{NewVolume, Volume, VolumeLimits};
