//! What is known of one thing at Lizard, and what to do next to know more. No I/O happens here.

use jiff::{SignedDuration, Timestamp};
use lizard_daemon::time::{Moment, seconds};

use super::Item;

/// How long to wait before asking again about something that is in doubt.
pub const RECHECK: SignedDuration = seconds(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Existence {
    Present,
    Gone,
    Unknown(Doubt),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// The last list lacks it, and Lizard has not been asked about it since.
    Unlisted,
    /// It answered 404, and no list has been taken since.
    Unconfirmed,
    /// It answered 404 at this time, but is too new for that to count, or is still in the list.
    Lagging(Timestamp),
}

/// All that is known of one id.
#[derive(Clone, Debug, PartialEq)]
pub struct Sighting<T: Item> {
    pub id: T::Id,
    pub existence: Existence,
    /// Its last record, however old.
    pub last: Option<T>,
    /// When Lizard last answered for it alone, which is surer than a row of the list.
    pub heard_at: Option<Timestamp>,
}

/// A thing that has a record, for counting.
#[derive(Debug)]
pub struct Trace<'a, T> {
    pub item: &'a T,
    pub heard_at: Option<Timestamp>,
    /// When it was first known to be gone or over.
    pub ended_at: Option<Timestamp>,
    /// Since when lists have ceased to show it. Only the object that has it, if any, goes on to ask.
    pub dropped_at: Option<Timestamp>,
}

impl<T> Clone for Trace<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Trace<'_, T> {}

impl<'a, T> Trace<'a, T> {
    pub fn living(self) -> Option<&'a T> {
        (self.ended_at.is_none() && self.dropped_at.is_none()).then_some(self.item)
    }
}

/// What to do next to learn about, or be rid of, something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inquiry {
    /// Send a request for it alone.
    Ask,
    /// List the project.
    Look,
    Wait(Timestamp),
}

impl Doubt {
    pub fn inquiry(self, now: Timestamp) -> Inquiry {
        match self {
            Self::Unconfirmed => Inquiry::Look,
            Self::Lagging(at) if now < at.plus(RECHECK) => Inquiry::Wait(at.plus(RECHECK)),
            Self::Lagging(_) | Self::Unlisted => Inquiry::Ask,
        }
    }
}

impl<T: Item> Sighting<T> {
    /// The next step towards deleting it, where asking is a DELETE. `None` once it is gone.
    pub fn removal(&self, now: Timestamp) -> Option<Inquiry> {
        match self.existence {
            Existence::Gone => None,
            Existence::Present => Some(Inquiry::Ask),
            Existence::Unknown(doubt) => Some(doubt.inquiry(now)),
        }
    }

    /// The first of the next steps towards deleting all of `sightings`. One that has to wait delays no other.
    pub fn next_removal<'a>(
        sightings: impl IntoIterator<Item = &'a Self>,
        now: Timestamp,
    ) -> Option<(Inquiry, &'a Self)> {
        let steps = sightings.into_iter().filter_map(|sighting| Some((sighting.removal(now)?, sighting)));
        steps.min_by_key(|(inquiry, _)| if let Inquiry::Wait(until) = inquiry { Some(*until) } else { None })
    }

    /// Its last record, unless it is gone.
    pub fn live(&self) -> Option<&T> {
        if self.existence == Existence::Gone { None } else { self.last.as_ref() }
    }
}
