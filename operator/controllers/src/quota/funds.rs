//! What is left of a namespace's budgets once every sandbox has run to its deadline at Lizard. Nothing here does I/O or
//! reads a clock.
//!
//! Lizard's deadline is the one thing that ends a bill without the operator. So money counts as *committed* from the
//! moment that a deadline is asked for, and a deadline is asked for only if the spend and all commitments fit.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::{SignedDuration, Timestamp};
use lizard_crds::{Budget, OnExceeded, Period, Reason};
use lizard_daemon::time::{Moment, seconds};

use super::{Budgets, Charge, Claim, OVERRUN, Spend, Subject, amount_of, bounds, describe, period_of};
use crate::object::Cause;

/// Deadlines that pass a budget by less than this are rounding, and are not worth a call each.
const ROUNDING: SignedDuration = seconds(3);
/// Sums of floats differ by this much with the order of their terms.
const EPSILON_USD: f64 = 1e-12;

/// Running time that may yet be billed: at most `longest` of it, somewhere between `from` and `until`.
#[derive(Clone, Copy, Debug)]
pub struct Commitment {
    pub usd_per_hour: f64,
    pub from: Timestamp,
    pub until: Timestamp,
    pub longest: SignedDuration,
}

impl Commitment {
    /// The commitment of a sandbox that runs.
    pub fn running(usd_per_hour: f64, now: Timestamp, deadline: Timestamp) -> Self {
        Self { usd_per_hour, from: now, until: deadline.plus(OVERRUN), longest: SignedDuration::MAX }
    }

    /// The commitment of `count` sandboxes that `claim` starts or resumes, at any time while it is open.
    pub fn of(claim: &Claim, charge: Charge, count: u64, now: Timestamp) -> Self {
        if matches!(claim.subject, Subject::Deadline { .. }) {
            return Self::running(charge.usd_per_hour, now, charge.deadline);
        }
        let longest = charge.deadline.duration_since(claim.at).max(SignedDuration::ZERO).saturating_add(OVERRUN);
        let usd_per_hour = charge.usd_per_hour * count as f64;
        Self { usd_per_hour, from: claim.at, until: claim.until.max(now).plus(longest), longest }
    }
}

/// A running sandbox whose deadline Lizard has told us.
#[derive(Clone, Debug)]
pub struct Deadline {
    pub id: String,
    pub usd_per_hour: f64,
    pub at: Timestamp,
    /// How far its lifetime was granted. `onExceeded: Block` takes none of that back.
    pub granted: Timestamp,
}

/// US dollars in each of today, tomorrow, this month and next month. No later period can cost more than the next.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Cost([f64; 4]);

impl Cost {
    fn zip(self, other: Self, combine: fn(f64, f64) -> f64) -> Self {
        Self(std::array::from_fn(|index| combine(self.0[index], other.0[index])))
    }

    fn plus(self, other: Self) -> Self {
        self.zip(other, |left, right| left + right)
    }

    fn minus(self, other: Self) -> Self {
        self.zip(other, |left, right| left - right)
    }

    fn at_least(self, other: Self) -> Self {
        self.zip(other, f64::max)
    }

    /// In the present period of `budget`, and in the next.
    fn under(self, budget: &Budget) -> [f64; 2] {
        let [today, tomorrow, this_month, next_month] = self.0;
        if period_of(budget) == Period::Day { [today, tomorrow] } else { [this_month, next_month] }
    }

    fn exceeds(self, budget: &Budget) -> bool {
        self.under(budget).iter().any(|usd| *usd > amount_of(budget) + EPSILON_USD)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Funds {
    /// When the count was taken.
    counted_at: Timestamp,
    /// The beginning and the end of each period of a [`Cost`].
    periods: [(Timestamp, Timestamp); 4],
    /// The spend, and all of `counted`.
    total: Cost,
    /// By id, or by nonce for creates that are open.
    counted: Arc<BTreeMap<String, Cost>>,
    /// The ids of the sandboxes that ran then.
    running: Arc<BTreeSet<String>>,
    /// The claims that were granted since the count, with what each adds to it.
    reserved: Vec<(Claim, Cost)>,
    /// The deadlines that no budget covers any more, and where each has to be.
    cutoffs: Arc<BTreeMap<String, Timestamp>>,
}

impl Funds {
    pub fn new(spend: Spend, commitments: &[(String, Commitment)], deadlines: &[Deadline], budgets: &Budgets) -> Self {
        let now = spend.until;
        let day = bounds(Period::Day, now);
        let month = bounds(Period::Month, now);
        let periods = [day, bounds(Period::Day, day.1), month, bounds(Period::Month, month.1)];
        let spent = Cost([spend.day, 0.0, spend.month, 0.0]);
        let running = Arc::new(deadlines.iter().map(|deadline| deadline.id.clone()).collect());
        let funds = Self {
            counted_at: now,
            periods,
            total: spent,
            counted: Arc::default(),
            running,
            reserved: Vec::new(),
            cutoffs: Arc::default(),
        };

        // Several sources may tell of the same sandbox.
        let mut counted = BTreeMap::<String, Cost>::new();
        for (thing, commitment) in commitments {
            let cost = counted.entry(thing.clone()).or_default();
            *cost = cost.at_least(funds.cost(*commitment));
        }
        let cutoffs = Arc::new(funds.find_cutoffs(spent, deadlines, budgets));
        Self { total: counted.values().copied().fold(spent, Cost::plus), counted: Arc::new(counted), cutoffs, ..funds }
    }

    /// The most that this day and this month can cost, even if no operator runs from here on.
    pub fn committed(&self) -> [f64; 2] {
        let [today, _, this_month, _] = self.sum().0;
        [today, this_month]
    }

    pub fn leaves_half_of(&self, budget: &Budget) -> bool {
        self.sum().under(budget).iter().all(|usd| *usd <= amount_of(budget) / 2.0)
    }

    /// The latest deadline that every budget covers, from the claim's earliest to the one that it asks for.
    pub fn cover(&self, budgets: &Budgets, claim: &Claim, charge: Charge) -> Result<Timestamp, Cause> {
        let others = self.sum().minus(self.share_of(claim.subject.thing()));
        let exceeded = |deadline| {
            let total = others.plus(self.cost_of(claim, Charge { deadline, ..charge }));
            budgets.iter().find(|(_, budget)| total.exceeds(budget))
        };
        match exceeded(charge.earliest) {
            Some((policy, budget)) => Err(self.shortfall(policy, budget)),
            None => Ok(latest(charge.earliest, charge.deadline, |deadline| exceeded(deadline).is_none())),
        }
    }

    /// Commits the money of a claim that fits, until the next count.
    pub fn reserve(&mut self, claim: &Claim) {
        let Some(charge) = claim.charge else { return };
        let growth = self.cost_of(claim, charge).minus(self.share_of(claim.subject.thing()));
        self.reserved.push((claim.clone(), growth.at_least(Cost::default())));
    }

    /// Gives back the money of a claim whose call had no effect.
    pub fn release(&mut self, claim: &Claim) {
        self.reserved.retain(|(reserved, _)| reserved != claim);
        // The next try has another nonce, and would find the money taken by this one.
        if let Subject::Start { nonce, attempts: 1 } = &claim.subject
            && let Some(cost) = self.counted.get(nonce).copied()
        {
            Arc::make_mut(&mut self.counted).remove(nonce);
            self.total = self.total.minus(cost);
        }
    }

    /// Where the deadline of this sandbox has to be, if it is later than the budgets cover.
    pub fn cutoff(&self, id: &str) -> Option<Timestamp> {
        self.cutoffs.get(id).copied()
    }

    /// Whether a sandbox has to hear of a cutoff that `before` did not have.
    pub fn cuts_deeper_than(&self, before: &Self) -> bool {
        self.cutoffs.iter().any(|(id, cutoff)| before.cutoff(id).is_none_or(|old| cutoff.plus(ROUNDING) < old))
    }

    fn sum(&self) -> Cost {
        self.reserved.iter().map(|(_, growth)| *growth).fold(self.total, Cost::plus)
    }

    fn share_of(&self, thing: &str) -> Cost {
        let reserved = self.reserved.iter().filter(|(claim, _)| claim.subject.thing() == thing);
        reserved.map(|(_, growth)| *growth).fold(self.counted.get(thing).copied().unwrap_or_default(), Cost::plus)
    }

    fn cost_of(&self, claim: &Claim, charge: Charge) -> Cost {
        // One that has been paused since the count has used some of its share.
        if self.running.contains(claim.subject.thing()) {
            return self.cost(Commitment::running(charge.usd_per_hour, self.counted_at, charge.deadline));
        }
        let count = if let Subject::Start { attempts, .. } = claim.subject { attempts.into() } else { 1 };
        self.cost(Commitment::of(claim, charge, count, self.counted_at))
    }

    fn cost(&self, commitment: Commitment) -> Cost {
        Cost(self.periods.map(|(first, end)| {
            let overlap = commitment.until.min(end).duration_since(commitment.from.max(first));
            overlap.min(commitment.longest).as_secs_f64().max(0.0) / 3600.0 * commitment.usd_per_hour
        }))
    }

    /// A budget that is added or lowered may not cover what runs. Then all deadlines come in to the same time, the
    /// latest that it does cover. Open claims are left out, so that a create that may have failed pauses nothing.
    fn find_cutoffs(&self, spent: Cost, deadlines: &[Deadline], budgets: &Budgets) -> BTreeMap<String, Timestamp> {
        let now = self.counted_at;
        let mut cutoffs = BTreeMap::new();
        let last = deadlines.iter().map(|deadline| deadline.at).fold(now, Timestamp::max);
        for (_, budget) in budgets {
            let keeps_lifetimes = budget.on_exceeded.unwrap_or_default() == OnExceeded::Block;
            let cut = |deadline: &Deadline, time: Timestamp| {
                deadline.at.min(if keeps_lifetimes { time.max(deadline.granted) } else { time })
            };
            let fits = |time| {
                let run = |deadline: &Deadline| Commitment::running(deadline.usd_per_hour, now, cut(deadline, time));
                !deadlines.iter().map(|deadline| self.cost(run(deadline))).fold(spent, Cost::plus).exceeds(budget)
            };
            let time = latest(now, last, fits);
            for deadline in deadlines.iter().filter(|deadline| cut(deadline, time).plus(ROUNDING) < deadline.at) {
                let cutoff = cutoffs.entry(deadline.id.clone()).or_insert(deadline.at);
                *cutoff = cut(deadline, time).min(*cutoff);
            }
        }
        cutoffs
    }

    /// The message has no figure that moves, or else every count would be a write to every waiter.
    fn shortfall(&self, policy: &str, budget: &Budget) -> Cause {
        let message = format!(
            "{}, does not cover that much running time, after what is spent and what other sandboxes may yet cost. \
             The budget starts anew at {}. Until then, ask for a shorter lifetime",
            describe(policy, budget),
            bounds(period_of(budget), self.counted_at).1
        );
        Cause::new(Reason::BudgetSpent, message)
    }
}

/// The latest time from `first` to `last` that `fits`, to the second, or `first` if none does. Whatever is earlier than
/// a time that fits must fit too.
fn latest(first: Timestamp, last: Timestamp, fits: impl Fn(Timestamp) -> bool) -> Timestamp {
    if last <= first || fits(last) {
        return last.max(first);
    }
    let mut good = 0;
    let mut bad = last.duration_since(first).as_secs() + 1;
    while bad - good > 1 {
        let middle = good.midpoint(bad);
        if fits(first.plus(seconds(middle))) { good = middle } else { bad = middle }
    }
    first.plus(seconds(good))
}
