//! The circuit breaker: which calls an account in trouble lets through. No I/O happens here.
//!
//! Trouble holds back only the scope that its error names. Calls in that scope wait behind one probe, at growing
//! intervals. When a probe succeeds, the calls at once grow one by one, so that a queue of a thousand does not rush a
//! quota that has room for one.
//!
//! An unpaid bill, a rejected key or a closed region can be put right at any moment, and the gateway passes such a
//! refusal on as final. So a create is only given one that Lizard sent after the create first asked: see [`CircuitBreaker::recheck`].

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use lizard_client::{Class, Error};
use lizard_crds::Reason;
use lizard_daemon::time::{Moment, doubled, seconds};

use super::{
    Call, FairShare, Hold,
    call::{Scope, blame},
};
use crate::object::{Cause, Failure};

const FIRST_HOLD: SignedDuration = seconds(1);
const LONGEST_HOLD: SignedDuration = seconds(30);
/// The longest `Retry-After` that may hold back deletes, since sandboxes bill meanwhile. Creates can wait longer.
const LONGEST_FULL_STOP: SignedDuration = seconds(300);
const LONGEST_CREATE_STOP: SignedDuration = seconds(3_600);
/// How long deletes have Lizard to themselves after trouble with the whole account.
const HEAD_START: SignedDuration = seconds(1);
/// How much longer creates wait for the deletes that the trouble held back. Some may never come again.
const LONGEST_HEAD_START: SignedDuration = seconds(10);
/// A waiter is woken when its turn comes. This is for when the probe fails instead.
const PROBE_WAIT: SignedDuration = seconds(5);
/// Trouble that nothing has probed for this long is forgotten.
const STALE_AFTER: SignedDuration = seconds(60);
/// So many failures in a row are an outage. Fewer are each object's own to back off from.
const OUTAGE_STREAK: u32 = 5;
/// So many probes in a row have to succeed before creates run free.
const RECOVERY_STREAK: u32 = 8;

/// A call that was let through. It has to be handed back to [`CircuitBreaker::leave`].
#[derive(Debug)]
pub struct Entry {
    pub call: Call,
    /// The troubled scopes that it probes.
    probes: Vec<Scope>,
    takes_turn: bool,
    sent: Timestamp,
}

#[derive(Clone, Debug)]
struct Trouble {
    cause: Cause,
    until: Timestamp,
    /// Whether Lizard named the time itself.
    is_ordered: bool,
    failed_probes: u32,
    passed_probes: u32,
    in_flight: u32,
    /// When the last call that ran into it was sent, and when that call ended.
    confirmed: Option<(Timestamp, Timestamp)>,
    /// Whether a create waits to hear how the next probe ends, be that well or badly.
    is_awaited: bool,
}

#[derive(Clone, Debug, Default)]
pub struct CircuitBreaker {
    troubles: BTreeMap<Scope, Trouble>,
    /// Failures in a row that look like an outage. Creates count apart, so that theirs never holds back a delete.
    streaks: BTreeMap<Scope, u32>,
    /// While the list works, failures are those of single sandboxes, and must not hold back the deletes of others.
    is_list_failing: bool,
    /// Volumes named by a create in flight. Of a hundred Sandboxes that wait for one, only one asks.
    attaching: BTreeSet<String>,
    /// The deletes that trouble with the whole account has held back, and until when creates give way to them.
    owed_deletes: BTreeSet<String>,
    give_way_until: Option<Timestamp>,
    fair_share: FairShare,
}

impl CircuitBreaker {
    /// The widest trouble that holds `call` back now, and until when.
    fn obstacle(&self, call: &Call, now: Timestamp) -> Option<(&Trouble, Timestamp)> {
        call.scopes().into_iter().find_map(|scope| {
            let trouble = self.troubles.get(&scope)?;
            let opens = match (scope, self.owed_deletes.is_empty()) {
                (Scope::Account, true) if call.family().is_some() => trouble.until.plus(HEAD_START),
                (Scope::Account, false) if call.family().is_some() => trouble.until.plus(LONGEST_HEAD_START),
                (Scope::Starts, false) => trouble.until.max(self.give_way_until.unwrap_or(trouble.until)),
                _ => trouble.until,
            };
            let until = match call {
                Call::Resync if !trouble.is_ordered => return None,
                _ if now < opens => opens,
                _ if trouble.in_flight > trouble.passed_probes => now.plus(PROBE_WAIT),
                _ => return None,
            };
            Some((trouble, until))
        })
    }

    /// For a create that has been asking `since` then: brings the next probe forward wherever Lizard's refusal is older
    /// than that. If such a refusal still holds the create back, this says until when, and it is not to be reported.
    ///
    /// However many creates arrive, the probes stay [`FIRST_HOLD`] apart.
    pub fn recheck(&mut self, call: &Call, since: Timestamp, now: Timestamp) -> Option<Timestamp> {
        call.family()?;
        for scope in call.scopes() {
            if let Some(trouble) = self.troubles.get_mut(&scope).filter(|trouble| trouble.may_be_over(since, now)) {
                let soonest = trouble.confirmed.map_or(trouble.until, |(_, ended)| ended.plus(FIRST_HOLD));
                trouble.until = trouble.until.min(soonest);
                trouble.is_awaited = true;
            }
        }
        let (trouble, until) = self.obstacle(call, now)?;
        trouble.may_be_over(since, now).then_some(until)
    }

    /// What would hold `call` back now.
    pub fn hold(&self, call: &Call, now: Timestamp) -> Option<Hold> {
        let by_trouble = self.obstacle(call, now).map(|(trouble, until)| Hold { cause: trouble.cause.clone(), until });
        let by_volume = call.volume_id().filter(|id| self.attaching.contains(*id)).map(|_| Hold {
            cause: Cause::new(Reason::VolumeInUse, "Another Sandbox is starting with the volume"),
            until: now.plus(FIRST_HOLD),
        });
        by_trouble.or(by_volume)
    }

    pub fn enter(&mut self, call: Call, now: Timestamp) -> Result<Entry, Hold> {
        self.troubles.retain(|_, trouble| trouble.in_flight > 0 || now < trouble.until.plus(STALE_AFTER));
        if self.give_way_until.take_if(|until| now >= *until).is_some() && !self.troubles.contains_key(&Scope::Account)
        {
            self.owed_deletes.clear();
        }
        if let Some(hold) = self.hold(&call, now) {
            match call {
                Call::Delete(id) => drop(self.owed_deletes.insert(id)),
                Call::Start { ref namespace, .. } if self.lack_of_room(&call) == Some(&hold.cause) => {
                    self.fair_share.wait(namespace, &hold.cause);
                }
                _ => {}
            }
            return Err(hold);
        }
        let takes_turn = !self.is_only_another_size_full(&call);
        if takes_turn && let Some(namespace) = call.namespace() {
            self.fair_share.take(namespace, now)?;
        }
        let mut probes = Vec::new();
        if call != Call::Lengthy {
            for scope in call.scopes() {
                if let Some(trouble) = self.troubles.get_mut(&scope) {
                    trouble.in_flight += 1;
                    probes.push(scope);
                }
            }
        }
        self.attaching.extend(call.volume_id().cloned());
        Ok(Entry { call, probes, takes_turn, sent: now })
    }

    /// Ends a call. `answer` is `None` if it was never sent. Says whether waiting calls may now get through.
    pub fn leave(&mut self, entry: &Entry, answer: Option<Result<(), &Error>>, now: Timestamp) -> bool {
        if let Some(id) = entry.call.volume_id() {
            self.attaching.remove(id);
        }
        for scope in &entry.probes {
            if let Some(trouble) = self.troubles.get_mut(scope) {
                trouble.in_flight = trouble.in_flight.saturating_sub(1);
            }
        }
        let Some(answer) = answer else { return self.end_turn(entry, None) };

        let blamed = self.troubled_scope(entry, answer);
        if let (Some(scope), Err(error)) = (&blamed, answer) {
            self.record_failure(scope, entry, error, now);
        }

        // Any other answer shows that Lizard is up and takes the key.
        let account_is_back = entry.probes.contains(&Scope::Account) && blamed != Some(Scope::Account);
        let mut opened = account_is_back && self.reopen_account(now);
        opened |= self.end_turn(entry, Some(answer));
        for scope in &entry.probes {
            opened |= self.troubles.get_mut(scope).is_some_and(|trouble| std::mem::take(&mut trouble.is_awaited));
        }
        if answer.is_ok() {
            for scope in entry.probes.iter().filter(|scope| **scope != Scope::Account) {
                opened |= self.pass_probe(scope, now);
            }
            opened |= matches!(entry.call, Call::Delete(_)) && self.make_room(now);
        }
        match &entry.call {
            Call::Delete(id) if blamed.is_some() => self.owed_deletes.extend([id.clone()]),
            Call::Delete(id) => opened |= self.owed_deletes.remove(id) && self.owed_deletes.is_empty(),
            _ => {}
        }
        opened
    }

    /// Counts an answer towards an outage, and gives the scope that it shows to be in trouble, if any.
    fn troubled_scope(&mut self, entry: &Entry, answer: Result<(), &Error>) -> Option<Scope> {
        let is_outage = answer.is_err_and(|error| matches!(error.class, Class::OutcomeUnknown | Class::Unreachable));
        if entry.call == Call::Resync {
            self.is_list_failing = is_outage;
        }
        let counted_in = entry.call.family().unwrap_or(Scope::Account);
        let streak = self.streaks.entry(counted_in.clone()).or_default();
        *streak = if is_outage { streak.saturating_add(1) } else { 0 };
        match answer {
            Err(_) if is_outage && entry.probes.contains(&Scope::Account) => Some(Scope::Account),
            Err(_) if is_outage => {
                let is_wide = counted_in != Scope::Account || self.is_list_failing;
                (is_wide && *streak >= OUTAGE_STREAK).then_some(counted_in)
            }
            Err(error) => blame(&entry.call, error),
            Ok(()) => None,
        }
    }

    /// What `error` means for the object whose call it ended, now that the breaker has heard of it.
    pub fn failure(&self, call: &Call, error: &Error, now: Timestamp) -> Failure {
        let cause = call.explain(error);
        let may_have_happened = error.class == Class::OutcomeUnknown;
        match self.hold(call, now).filter(|hold| hold.cause.reason == cause.reason) {
            // The hold leaves out the text of these, which the caller may see.
            Some(hold) if may_have_happened || error.class == Class::NotFound => {
                Failure { cause, may_have_happened, retry_at: Some(hold.until) }
            }
            Some(hold) => hold.into(),
            None => Failure { cause, may_have_happened, retry_at: None },
        }
    }

    /// Lizard's words, if its plan has no room for any start.
    fn lack_of_room(&self, call: &Call) -> Option<&Cause> {
        let mut causes = call.scopes().into_iter().filter_map(|scope| Some(&self.troubles.get(&scope)?.cause));
        causes.find(|cause| cause.reason == Reason::QuotaExceeded)
    }

    /// A start that may well fit does not wait for the turn of one that cannot.
    fn is_only_another_size_full(&self, call: &Call) -> bool {
        self.troubles.keys().any(|scope| matches!(scope, Scope::Size(_))) && self.lack_of_room(call).is_none()
    }

    fn end_turn(&mut self, Entry { call, takes_turn, .. }: &Entry, answer: Option<Result<(), &Error>>) -> bool {
        if !takes_turn {
            return false;
        }
        let Some(namespace) = call.namespace() else { return false };
        let had_room = match answer {
            Some(Ok(())) => Some(true),
            Some(Err(error)) if matches!(error.class, Class::Quota | Class::QuotaForSize) => Some(false),
            _ => None,
        };
        if had_room == Some(false)
            && let Some(cause) = self.lack_of_room(call).cloned()
        {
            self.fair_share.wait(namespace, &cause);
        }
        self.fair_share.end(namespace, had_room)
    }

    /// There is a new key, so whatever the old one was told may not hold.
    pub fn probe_now(&mut self, now: Timestamp) {
        for trouble in self.troubles.values_mut().filter(|trouble| !trouble.is_ordered) {
            trouble.until = trouble.until.min(now);
        }
    }

    /// Whether the key or the bill keeps the account from working.
    pub fn is_locked_out(&self, now: Timestamp) -> bool {
        self.lockout(now).is_some()
    }

    /// What Lizard has against the key or the bill, if anything.
    pub fn lockout(&self, now: Timestamp) -> Option<&Cause> {
        let trouble = self.troubles.values().find(|trouble| {
            matches!(trouble.cause.reason, Reason::KeyRejected | Reason::PaymentRequired)
                && trouble.failed_probes > 0
                && now < trouble.until.plus(STALE_AFTER)
        });
        trouble.map(|trouble| &trouble.cause)
    }

    fn record_failure(&mut self, scope: &Scope, entry: &Entry, error: &Error, now: Timestamp) {
        // Every namespace gets to see this, and the text of a server's own error may be about the one request.
        let cause = match error.status {
            Some(_) if matches!(error.class, Class::OutcomeUnknown | Class::NotFound) => {
                entry.call.explain(&Error { message: "see the operator's log".into(), ..error.clone() })
            }
            _ => entry.call.explain(error),
        };
        let trouble = self.troubles.entry(scope.clone()).or_insert_with(|| Trouble::new(cause.clone(), now));
        // The first words stay while they are good enough: new ones would be a write to every waiting object.
        if supersedes(&cause, &trouble.cause) {
            trouble.cause = cause;
        }
        trouble.confirmed = trouble.confirmed.max(Some((entry.sent, now)));
        // Calls that were in flight when the trouble began all fail together, and count as one.
        if entry.probes.contains(scope) || trouble.failed_probes == 0 {
            trouble.is_ordered &= now < trouble.until;
            trouble.until = trouble.until.max(now.plus(doubled(FIRST_HOLD, trouble.failed_probes, LONGEST_HOLD)));
            trouble.failed_probes = trouble.failed_probes.saturating_add(1);
            trouble.passed_probes = 0;
        }
        if let Some(asked) = error.retry_after {
            let longest = if *scope == Scope::Account { LONGEST_FULL_STOP } else { LONGEST_CREATE_STOP };
            let asked = SignedDuration::try_from(asked).map_or(longest, |asked| asked.min(longest));
            trouble.until = trouble.until.max(now.plus(asked));
            trouble.is_ordered = true;
        }
    }

    fn reopen_account(&mut self, now: Timestamp) -> bool {
        // An order to wait that came while the probe was in flight still stands.
        if self.troubles.get(&Scope::Account).is_some_and(|trouble| trouble.is_ordered && now < trouble.until) {
            return false;
        }
        let Some(over) = self.troubles.remove(&Scope::Account) else { return false };
        self.give_way_until = Some(now.plus(LONGEST_HEAD_START));
        self.troubles.entry(Scope::Starts).or_insert_with(|| Trouble::new(over.cause, now.plus(HEAD_START)));
        true
    }

    fn pass_probe(&mut self, scope: &Scope, now: Timestamp) -> bool {
        let Some(trouble) = self.troubles.get_mut(scope).filter(|trouble| now >= trouble.until) else { return false };
        trouble.failed_probes = 0;
        trouble.passed_probes += 1;
        if trouble.passed_probes >= RECOVERY_STREAK {
            self.troubles.remove(scope);
        }
        true
    }

    /// A delete frees quota, so it is worth a probe at once.
    fn make_room(&mut self, now: Timestamp) -> bool {
        self.fair_share.make_room();
        let mut opened = false;
        for trouble in self.troubles.values_mut() {
            if trouble.cause.reason == Reason::QuotaExceeded && !trouble.is_ordered && now < trouble.until {
                trouble.until = now;
                opened = true;
            }
        }
        opened
    }
}

impl Trouble {
    fn new(cause: Cause, until: Timestamp) -> Self {
        Self {
            cause,
            until,
            is_ordered: false,
            failed_probes: 0,
            passed_probes: 0,
            in_flight: 0,
            confirmed: None,
            is_awaited: false,
        }
    }

    /// Whether someone may have put it right between Lizard's last word on it and `time`.
    fn may_be_over(&self, time: Timestamp, now: Timestamp) -> bool {
        use Reason::*;
        let is_order_in_force = self.is_ordered && now < self.until;
        matches!(self.cause.reason, PaymentRequired | KeyRejected | ProjectNotFound | RegionUnavailable)
            && !is_order_in_force
            && self.confirmed.is_none_or(|(sent, _)| sent < time)
    }
}

/// Whether `old` would mislead: it has another reason or code, another page to pay on, or too short a wait.
fn supersedes(new: &Cause, old: &Cause) -> bool {
    let answers = new.last_error.as_ref().zip(old.last_error.as_ref());
    new.reason != old.reason
        || answers.is_some_and(|(new, old)| {
            (&new.code, new.details.get("status")) != (&old.code, old.details.get("status"))
                || new.retry_after_seconds > old.retry_after_seconds
        })
}

#[cfg(test)]
mod tests;
