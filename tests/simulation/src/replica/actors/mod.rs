//! Each kind's actions, as requests to the models. They follow the real actors in `kinds/*/act.rs`.

mod batch;
mod port;
mod sandbox;
mod snapshot;
mod transfer;
mod volume;
