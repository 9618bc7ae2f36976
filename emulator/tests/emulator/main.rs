//! The emulator's rules and faults, over HTTP. `tests/sdk` checks it against the official SDK.

mod command;
mod control;
mod environments;
mod exec;
mod faults;
mod files;
mod forks;
mod guest;
mod isolation;
mod plans;
mod power;
mod protocol;
mod sandboxes;
mod snapshots;
mod support;
mod traffic;
mod volumes;
