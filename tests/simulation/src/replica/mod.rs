//! One operator process: the real controllers, wired as `lizard-operator run` wires them, with models for their I/O.

mod actors;
mod caller;
mod resync;
mod turn;
mod wiring;
mod worker;

pub use self::wiring::Replica;
