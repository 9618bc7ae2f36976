//! The intent that one start of a Sandbox leaves for the next.

use lizard_runtime::FinalizerAndIntent;

use crate::ownership::sandbox::{Intent, LifetimeClock, Succession};

/// What the next start inherits when it has a new clock: only the pinned defaults.
pub fn intent_for_restart(intent: &Intent) -> Intent {
    let mut next = intent.clone();
    next.detail.clock = LifetimeClock::default();
    next.detail.succession = Some(Succession::default());
    next
}

/// The finalizer and the intent once nothing is left of the start of `intent`. An intent stays only if the next start
/// has a create open, or inherits from it.
pub fn vacant(intent: &Intent) -> FinalizerAndIntent {
    if let Some(mut next) = intent.successor().filter(|next| next.attempts > 0) {
        // Steps may have run in the sandbox of a rolling update, and an open create might bind its twin.
        let has_run = next.detail.sandbox_id.take().is_some();
        next.detail.cancelled |= has_run || is_trial(intent, next.detail.volume.as_deref());
        return next.held();
    }
    let mut vacant = intent.with_successor(None);
    vacant.attempts = 0;
    vacant.detail.cancelled = false;
    vacant.detail.outcome = None;
    vacant.detail.predecessor = None;
    vacant.detail.failed_update = None;
    if intent.detail.succession.is_some() { vacant.released() } else { FinalizerAndIntent::default() }
}

/// Whether a start that mounts the Volume `wanted` has to be tried without it, since that of `intent` has it.
pub fn is_trial(intent: &Intent, wanted: Option<&str>) -> bool {
    wanted.is_some() && wanted == intent.detail.volume.as_deref()
}
