//! The control API, through which a test inspects and steers a running emulator.
//!
//! Requests carry the key that the emulator was *started* with, in `X-API-Key` or as a bearer token, whatever
//! [`Settings::api_key`] has become since. They are never counted, delayed or faulted. A refusal is a 4xx with
//! `{"error": "sentence"}`. Durations are strings such as `250ms` or `1h`.

mod calls;
mod error;
mod fault;
mod guest;
mod settings;
mod state;

pub use calls::{Call, Calls, Operation, Progress};
pub use error::ControlError;
pub use fault::{Action, Chance, Fault, FaultStatus, When};
pub use guest::{Desktop, Guest};
pub use settings::{DeadlineField, EnvironmentAccess, Plan, Settings, TimestampFormat};
pub use state::{EndCause, Ended, Meddle, Network, Sandbox, Snapshot, State, Tags, Volume};

/// The paths of the control API.
pub mod routes {
    /// `GET`: 200 while the emulator serves. Needs no key.
    pub const HEALTH: &str = "/healthz";
    /// `GET`: the [`State`](super::State).
    pub const STATE: &str = "/_emulator/state";
    /// `GET`: the [`Calls`](super::Calls). `DELETE`: forgets them (204).
    pub const CALLS: &str = "/_emulator/calls";
    /// `POST` a [`Fault`](super::Fault): adds it and answers its [`FaultStatus`](super::FaultStatus). `GET`: the
    /// status of each. `DELETE`: clears them all (204); `DELETE {FAULTS}/{id}` clears one. Clearing a fault releases
    /// the calls that it holds or delays.
    pub const FAULTS: &str = "/_emulator/faults";
    /// `GET`: the [`Settings`](super::Settings). `PATCH` with some or all of their fields: answers the result.
    pub const SETTINGS: &str = "/_emulator/settings";
    /// `POST` a [`Meddle`](super::Meddle): 204, or 404 if there is no such sandbox, volume or snapshot.
    pub const MEDDLE: &str = "/_emulator/meddle";
}
