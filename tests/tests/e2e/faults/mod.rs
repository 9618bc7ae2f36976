//! Nothing leaks, doubles or is destroyed, whatever goes wrong: crashes, lost replies, outages, restores, two leaders.

mod account;
mod api_server;
pub mod check;
mod copies;
mod creates;
mod crowd;
mod deletes;
mod duplicate_ids;
mod gitops;
mod hung_guests;
mod isolation;
mod leaders;
mod live;
mod ownership;
mod releases;
mod restores;
mod snapshots;
mod steps;
pub mod support;
mod sweeper;
