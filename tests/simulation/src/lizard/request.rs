//! The way to Lizard and back, on which a request can be slow, fail, or lose its reply.

use std::{cell::Cell, rc::Rc, time::Duration};

use jiff::SignedDuration;
use lizard_client::{Class, Error};
use lizard_daemon::time::seconds;

use crate::world::{Sim, World};

/// The promises assume that a create has landed and shows within `--create-window`. These two add up to less.
const LONGEST_REQUEST_MILLIS: i64 = 50_000;
pub const LONGEST_LAG_MILLIS: i64 = 40_000;

pub type Answer<T> = Result<T, Error>;

pub fn error<T>(class: Class) -> Answer<T> {
    Err(Error::new(class, "from the model"))
}

/// Sends a request. It takes effect when it arrives, even if the sender has crashed by then.
pub async fn send<T: 'static>(sim: &Sim, effect: impl FnOnce(&mut World) -> Answer<T> + 'static) -> Answer<T> {
    let (delay, failure, is_lost) = {
        let mut world = sim.world();
        let is_slow = world.chance(|weather| weather.slow_request);
        let failure = world.chance(|weather| weather.lizard_failure).then(|| {
            use Class::*;
            let classes =
                [OutcomeUnknown, OutcomeUnknown, Unreachable, Busy, Unauthorized, RateLimited, Quota, Refused];
            let class = classes[world.rng.usize(..classes.len())];
            Error {
                retry_after: (class == RateLimited).then_some(Duration::from_secs(5)),
                ..Error::new(class, "a fault")
            }
        });
        (
            world.up_to(if is_slow { LONGEST_REQUEST_MILLIS } else { 200 }),
            failure,
            world.chance(|weather| weather.lost_reply),
        )
    };
    let answer = Rc::new(Cell::new(None));
    let slot = answer.clone();
    sim.world().later(delay, move |world| slot.set(Some(failure.map_or_else(|| effect(world), Err))));
    if is_lost {
        // A gateway may give up before the request has even arrived.
        sim.sleep_up_to(2_000).await;
        return error(Class::OutcomeUnknown);
    }
    sim.sleep(delay).await;
    sim.sleep_up_to(200).await;
    answer.take().unwrap()
}

impl World {
    /// How long a change takes to show.
    pub fn lag(&mut self) -> SignedDuration {
        if self.chance(|weather| weather.lag) { self.up_to(LONGEST_LAG_MILLIS) } else { seconds(0) }
    }
}
