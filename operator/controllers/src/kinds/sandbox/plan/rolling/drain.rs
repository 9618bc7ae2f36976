//! The sandbox that an update has replaced: it runs on until the ports have moved, and a little longer.

use jiff::SignedDuration;
use lizard_client::State as Power;
use lizard_daemon::time::{Moment, seconds};

use crate::{
    kinds::sandbox::{Observed, Plan, plan::cleanup},
    ownership::sandbox::{Intent, Predecessor},
};

/// For the requests that are under way, and for a router or a gateway that is a moment behind.
const DRAIN: SignedDuration = seconds(15);
/// A port that cannot be published must not keep two sandboxes running.
const LONGEST_WAIT_FOR_PORTS: SignedDuration = seconds(120);
const PORT_POLL: SignedDuration = seconds(1);

/// `None` once there is no such sandbox on record.
pub fn plan(observed: &Observed, intent: &Intent) -> Option<Plan> {
    let predecessor = intent.detail.predecessor.as_deref()?;
    let now = observed.occasion.now;
    let record = |predecessor: Option<Predecessor>| {
        let mut changed = intent.clone();
        changed.detail.predecessor = predecessor.map(Box::new);
        Plan::record(changed.held())
    };
    // An annotation can claim any time.
    let Some(replaced_at) = predecessor.replaced_at.filter(|time| *time <= now.plus(DRAIN)) else {
        return Some(record(Some(Predecessor { replaced_at: Some(now), ..predecessor.clone() })));
    };
    let last_wait = replaced_at.plus(LONGEST_WAIT_FOR_PORTS);
    let last = observed.predecessor.as_ref().and_then(|sighting| sighting.live());
    let takes_no_requests = last.is_some_and(|remote| matches!(remote.sandbox.state, Power::Paused | Power::Ended(_)));
    Some(match predecessor.drain_until.map(|until| until.min(last_wait.plus(DRAIN))) {
        None if observed.has_unmoved_port && !takes_no_requests && now < last_wait => {
            Plan::rest().until(now.plus(PORT_POLL))
        }
        None => {
            let drain_until = Some(if takes_no_requests { now } else { now.plus(DRAIN) });
            record(Some(Predecessor { drain_until, ..predecessor.clone() }))
        }
        Some(until) if now < until => Plan::rest().until(until),
        Some(_) => cleanup::of_predecessor(observed, intent).map_or_else(|| record(None), |step| step.quietly()),
    })
}
