//! What the planners of several kinds are made of.

mod creation;
pub mod guard;
mod occasion;
mod plan;

pub use self::{
    creation::{OpenCreate, Recovery, Retry},
    occasion::Occasion,
    plan::{KindPlan, Listing, Obstacle, PlanExt},
};
