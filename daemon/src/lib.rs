//! What every server of this project needs, whatever it serves. It knows nothing of Lizard or of our resource types.
//!
//! | Module | Holds |
//! |---|---|
//! | [`cluster`], [`watch`] | Requests to the API server, and watches that recover |
//! | [`preflight`] | What is checked at start-up |
//! | [`leader`] | Leader election |
//! | [`health`], [`metrics`], [`logging`] | What a server reports |
//! | [`flags`], [`signals`] | What it is told |
//! | [`backoff`], [`latch`], [`time`] | Waiting, and arithmetic on times |

pub mod backoff;
pub mod cluster;
pub mod flags;
pub mod health;
pub mod latch;
pub mod leader;
pub mod listener;
pub mod logging;
pub mod metrics;
pub mod preflight;
pub mod signals;
pub mod time;
pub mod watch;
