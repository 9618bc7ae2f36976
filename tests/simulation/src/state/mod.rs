//! What the world consists of. These are plain data: what changes them is in `lizard`, `api_server` and `promises`.

pub mod audit;
pub mod batch;
pub mod cluster;
pub mod guest;
pub mod history;
pub mod lizard;
pub mod serving;
