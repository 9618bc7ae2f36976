//! Time and chance, which a simulation has to control.

use std::time::Duration;

use futures::{FutureExt, future::LocalBoxFuture};
use jiff::Timestamp;

pub trait Clock: Send + Sync {
    fn now(&self) -> Timestamp;
    fn sleep(&self, duration: Duration) -> LocalBoxFuture<'static, ()>;
    /// For jitter and nonces. It need not be secret.
    fn random(&self) -> u128;
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn sleep(&self, duration: Duration) -> LocalBoxFuture<'static, ()> {
        tokio::time::sleep(duration).boxed_local()
    }

    fn random(&self) -> u128 {
        fastrand::u128(..)
    }
}
