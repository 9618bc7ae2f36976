//! The bounds of a lifetime and of Lizard's deadline.

use jiff::SignedDuration;
use lizard_crds::Lifetime;
use lizard_daemon::time::seconds;

/// How far Lizard's deadline may be from ours before it is moved: our times are whole seconds, and calls take a while.
pub const TOLERANCE: SignedDuration = seconds(3);

/// 24 days, a little short of the furthest deadline that Lizard takes.
pub const FURTHEST_DEADLINE: SignedDuration = seconds(24 * 86_400);

/// How long `lifetime` is, unless it is unlimited.
pub fn limit(lifetime: Lifetime) -> Option<SignedDuration> {
    match lifetime {
        Lifetime::Limited(duration) => Some(duration.signed()),
        Lifetime::Unlimited => None,
    }
}
