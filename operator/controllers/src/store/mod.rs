//! The object stores that results go to. [`Stores::open`] is the only way to one.
//!
//! A tenant chooses the URL and writes the Secret, so neither is trusted. Requests go only to a listed endpoint, carry
//! only the Secret's keys, and follow no redirect. Nothing that a store says is repeated but its status and its code.

mod bucket;
mod endpoints;
mod error;
mod keys;
mod stores;

pub use self::{
    bucket::{Bucket, Upload},
    endpoints::Endpoint,
    error::StoreError,
    stores::Stores,
};
