//! What every server of this project needs, whatever it serves. It knows nothing of Lizard or of our resource types.

pub mod backoff;
pub mod cluster;
pub mod flags;
pub mod health;
pub mod latch;
pub mod leader;
pub mod logging;
pub mod metrics;
pub mod preflight;
pub mod signals;
pub mod time;
pub mod watch;
