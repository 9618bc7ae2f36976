//! Finding what a create has made, and only otherwise sending another. Sandboxes, volumes and snapshots all do it here.
//!
//! The intent is written before each create. So after a crash or a lost reply the object still says that something may
//! exist at Lizard, and until when it may yet appear in a list.

use jiff::{SignedDuration, Timestamp};
use lizard_crds::{
    Reason,
    names::{condition, phase},
};
use lizard_daemon::time::{Moment, doubled, seconds};
use lizard_runtime::FinalizerAndIntent;

use super::{KindPlan, Listing, PlanExt};
use crate::{
    object::{Cause, Kind, Object, OnFailure, State, Status},
    remote::{Inquiry, Search},
};

const FIRST_PAUSE: SignedDuration = seconds(5);

/// The creates that an intent records, while nothing is bound.
#[derive(Clone, Copy)]
pub struct OpenCreate<'a, K: Kind> {
    pub object: &'a Object<K>,
    /// What they make, for messages.
    pub noun: &'static str,
    /// How many were sent and not refused, and when the last was.
    pub attempts: u32,
    pub attempted_at: Timestamp,
    /// Until when the last may yet make something.
    pub window_end: Timestamp,
    /// Whether they were sent for an object that this one is a restore of.
    pub is_restored: bool,
    pub search: Search,
    /// When the pass began. A search from before then may have missed what this pass has to know.
    pub began: Timestamp,
    pub now: Timestamp,
}

/// When a create may be sent again.
#[derive(Clone, Copy)]
pub enum Retry {
    /// At once, since Lizard makes only one thing however often it is asked.
    Idempotent,
    /// After a search, and a pause that doubles with each attempt up to this.
    AfterSearch(SignedDuration),
}

/// What follows from an open create.
pub enum Recovery<T, P> {
    /// It has made this, which is to be bound.
    Found(T),
    /// The object was restored, and what it had is gone. Making that again would pass off an empty thing as the old.
    Lost,
    /// Look further, or create again.
    Plan(P),
}

impl<K: Kind> OpenCreate<'_, K> {
    /// `found` is what the inventory has of these creates. `create` plans another attempt. `closed` is the object's
    /// finalizer and intent once it is sure that nothing was made.
    pub fn find_or_create<T, A: Listing>(
        &self,
        found: Option<T>,
        retry: Retry,
        create: impl FnOnce() -> KindPlan<K, A>,
        closed: FinalizerAndIntent,
    ) -> Recovery<T, KindPlan<K, A>> {
        if let Some(found) = found {
            return Recovery::Found(found);
        }
        let recent_enough = match retry {
            _ if self.is_restored => self.began.max(self.window_end),
            Retry::Idempotent => return Recovery::Plan(create()),
            Retry::AfterSearch(longest_pause) => {
                let pause = doubled(FIRST_PAUSE, self.attempts.saturating_sub(1), longest_pause);
                self.attempted_at.plus(pause).max(self.began.min(self.window_end))
            }
        };
        if let Some(inquiry) = self.search.continue_until(self.attempted_at, recent_enough, self.now) {
            return Recovery::Plan(self.follow(inquiry, A::LOOK));
        }
        if self.is_restored {
            return Recovery::Lost;
        }
        let plan = create();
        let is_sent_at_once = plan.attempt.as_ref().is_some_and(|attempt| attempt.claim.is_none());
        Recovery::Plan(if is_sent_at_once {
            plan
        } else if self.search.at >= Some(self.window_end) {
            // It may wait or queue for long, and an open create would keep what it names, such as a Volume, from going.
            KindPlan { metadata: Some(closed), attempt: None, ..plan }
        } else {
            plan.until(self.window_end)
        })
    }

    /// A step of looking, or of deleting what was made, with a status that says why the object is still pending.
    pub fn follow<A: Listing>(&self, inquiry: Inquiry, ask: A) -> KindPlan<K, A> {
        // The status is the only memory of a refusal.
        if self.object.refusal().is_some() {
            return KindPlan::follow(inquiry, ask, OnFailure::Retry, KindPlan::rest());
        }
        let on_failure = OnFailure::Report(K::Status::default().in_phase(phase::PENDING));
        KindPlan::follow(inquiry, ask, on_failure, KindPlan::pending(State::Progressing, self.cause()))
    }

    fn cause(&self) -> Cause {
        let noun = self.noun;
        if self.is_restored {
            return Cause::new(
                Reason::Restoring,
                format!("This object was restored. Looking for the {noun} that it had"),
            );
        }
        match self.object.cause(condition::RECONCILING) {
            // Lizard's own words on why there is no answer tell more than ours.
            Some(cause) if cause.reason == Reason::LizardUnavailable => cause,
            _ => {
                let message = format!("A create got no answer. Looking for its {noun} before sending another");
                Cause::new(Reason::CreateUnconfirmed, message)
            }
        }
    }

    /// For cleanup: the next step of looking for what these creates made, or `None` once that is all known.
    ///
    /// Each attempt may have made something. Until as many things have been `seen`, the search goes on to the end of the
    /// window.
    pub fn search_for_leftovers(&self, seen: usize) -> Option<Inquiry> {
        if seen >= self.attempts as usize {
            return None;
        }
        self.search.continue_until(self.attempted_at, self.window_end, self.now)
    }
}
