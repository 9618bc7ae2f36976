//! Our objects as the controllers hold them, and the terms in which their status is told.

mod failure;
mod kind;
mod lenient;
mod metadata;
mod switch;
mod verdict;

pub use self::{
    failure::{AsFailure, Failure, OnFailure},
    kind::{Kind, Status},
    lenient::Object,
    switch::Switch,
    verdict::{Cause, State, Verdict},
};
