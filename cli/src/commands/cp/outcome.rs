//! What became of a copy, in either direction.

use lizard_guest::Placed;

pub struct Copied {
    pub placed: Placed,
    pub is_folder: bool,
    /// Whether all that is still there could be read.
    pub is_complete: bool,
}
