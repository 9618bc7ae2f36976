//! The bounded lists of what has ended.

use std::collections::VecDeque;

use crate::control::{Ended, State};

/// Appends to a history, which forgets its oldest entry when it is full. Returns what it forgot.
pub fn remember<T>(history: &mut VecDeque<Ended<T>>, ended: Ended<T>) -> Option<Ended<T>> {
    let forgotten = if history.len() == State::HISTORY_LIMIT { history.pop_front() } else { None };
    history.push_back(ended);
    forgotten
}
