//! Sending the scripts of `lizard_guest` to a sandbox through the gateway.

mod follower;
mod process;
mod scratch;
mod script;

pub use self::{
    follower::Follower,
    process::{Detached, attach, execute},
    scratch::Scratch,
};
