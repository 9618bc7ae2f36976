//! What a namespace has spent on compute: prices times running time. Nothing here does I/O or reads a clock.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use lizard_crds::{Budget, OnExceeded, Period, Reason};
use lizard_daemon::time::{Moment, seconds};

use super::{Budgets, OVERRUN, amount_of, bounds, describe, period_of};
use crate::object::Cause;

/// How long a sandbox that no count reports is remembered, so that it is not paid for again should it come back.
const MEMORY: SignedDuration = seconds(3_600);

/// A sandbox, as far as its bill goes.
#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub id: String,
    pub usd_per_hour: f64,
    pub started: Timestamp,
    pub resumed: Option<Timestamp>,
    /// When it stopped, or will.
    pub until: Option<Timestamp>,
    pub is_paused: bool,
    /// Whether Lizard has told this process of it.
    pub is_seen: bool,
}

/// A create or a resume that may have worked, though no sandbox has been seen to run.
#[derive(Clone, Debug, PartialEq)]
pub struct UnconfirmedRun {
    /// The nonce, or the id of the paused sandbox.
    pub id: String,
    pub usd_per_hour: f64,
    pub since: Timestamp,
}

/// US dollars spent up to a time, in the day and the month that the time is in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spend {
    pub until: Timestamp,
    pub day: f64,
    pub month: f64,
}

impl Spend {
    pub fn nothing(until: Timestamp) -> Self {
        Self { until, day: 0.0, month: 0.0 }
    }

    pub fn of(&self, budget: &Budget) -> f64 {
        if period_of(budget) == Period::Day { self.day } else { self.month }
    }

    /// This spend at a later time, with nothing more spent.
    pub fn at(self, now: Timestamp) -> Self {
        let kept = |period, amount| if self.until >= bounds(period, now).0 { amount } else { 0.0 };
        Self { until: now.max(self.until), day: kept(Period::Day, self.day), month: kept(Period::Month, self.month) }
    }

    /// The higher of two records of the same spend. Each may have missed something.
    pub fn at_least(self, other: Self) -> Self {
        let a = self.at(other.until);
        let b = other.at(self.until);
        Self { until: a.until, day: a.day.max(b.day), month: a.month.max(b.month) }
    }

    /// The hardest of what the budgets that are spent ask for.
    pub fn stop(&self, budgets: &Budgets) -> Option<(OnExceeded, Cause)> {
        let spent = budgets.iter().filter(|(_, budget)| self.of(budget) >= amount_of(budget));
        let end = |budget| bounds(period_of(budget), self.until).1;
        let (policy, budget) = spent.max_by_key(|(_, budget)| (budget.on_exceeded.unwrap_or_default(), end(budget)))?;
        let message = format!(
            "{}, is by our estimate spent until {}, unless a cluster admin raises it",
            describe(policy, budget),
            end(budget)
        );
        Some((budget.on_exceeded.unwrap_or_default(), Cause::new(Reason::BudgetSpent, message)))
    }
}

#[derive(Clone, Debug)]
pub struct Meter {
    pub spend: Spend,
    /// Everything before this was paid for by an earlier process.
    inherited: Timestamp,
    /// Until when each sandbox has been paid for.
    paid: BTreeMap<String, Timestamp>,
    /// What each unconfirmed run may have cost, and up to when.
    unconfirmed: BTreeMap<String, (f64, Timestamp)>,
    usd_per_hour: f64,
    /// How many times a sandbox has been found stopped. A later process could not tell what that one cost.
    pub stops: u64,
    running: usize,
}

impl Meter {
    pub fn new(spend: Spend) -> Self {
        let (paid, unconfirmed) = Default::default();
        Self { spend, inherited: spend.until, paid, unconfirmed, usd_per_hour: 0.0, stops: 0, running: 0 }
    }

    /// Pays for `runs` up to `now`. `horizon` is the longest that a sandbox with no end outlives an operator.
    pub fn read(&mut self, runs: &[Run], horizon: SignedDuration, now: Timestamp) {
        let day = bounds(Period::Day, now).0;
        let month = bounds(Period::Month, now).0;
        let mut paid = BTreeMap::new();
        let mut running = 0;
        let mut has_stop = false;
        self.spend = self.spend.at(now);
        self.usd_per_hour = 0.0;
        for run in runs {
            let from = self.paid.remove(&run.id).unwrap_or(run.started.max(self.inherited));
            let from = run.resumed.map_or(from, |resumed| from.max(resumed));
            let end = run.until.or((!run.is_seen).then(|| self.inherited.plus(horizon).plus(OVERRUN)));
            let until = end.map_or(now, |end| end.min(now));
            let cost = |first: Timestamp| from.max(first).wait_until(until).as_secs_f64() / 3600.0 * run.usd_per_hour;
            self.spend.day += cost(day);
            self.spend.month += cost(month);
            if until == now {
                self.usd_per_hour += run.usd_per_hour;
                running += 1;
            }
            has_stop |= from < until && until < now;
            paid.insert(run.id.clone(), if run.is_paused { now } else { from.max(until) });
        }
        self.stops += u64::from(has_stop || running < self.running);
        self.running = running;
        self.paid.extend(paid);
    }

    /// Forgets what stopped long ago, unless it is among `all` the runs that anything still tells of.
    pub fn forget_old(&mut self, all: &[Run], now: Timestamp) {
        let (known, long_ago) = (all.iter().map(|run| &run.id).collect::<BTreeSet<_>>(), now.minus(MEMORY));
        self.paid.retain(|id, until| *until > long_ago || known.contains(id));
    }

    /// Takes in all the runs that are unconfirmed at `now`.
    pub fn read_unconfirmed(&mut self, runs: &[UnconfirmedRun], now: Timestamp) {
        let before = std::mem::take(&mut self.unconfirmed);
        for run in runs {
            let (earlier, from) = before.get(&run.id).copied().unwrap_or((0.0, run.since.max(self.inherited)));
            let usd = earlier + from.wait_until(now).as_secs_f64() / 3600.0 * run.usd_per_hour;
            // An intent and a reservation may both tell of it.
            let (most, _) = self.unconfirmed.entry(run.id.clone()).or_insert((usd, now));
            *most = most.max(usd);
        }
    }

    /// What the ledger is to hold. A later process takes everything before its time as paid for, so it has to include
    /// what is unconfirmed.
    pub fn for_ledger(&self) -> Spend {
        let usd: f64 = self.unconfirmed.values().map(|(usd, _)| usd).sum();
        Spend { day: self.spend.day + usd, month: self.spend.month + usd, ..self.spend }
    }

    /// When a budget will be spent, or a period over, if all stays as it is.
    pub fn next_turn(&self, budgets: &Budgets) -> Timestamp {
        let left = budgets.iter().map(|(_, budget)| amount_of(budget) - self.spend.of(budget));
        let lasts = |usd: f64| SignedDuration::try_from_secs_f64(usd / self.usd_per_hour * 3600.0).ok();
        let ends = left.filter(|usd| *usd > 0.0).filter_map(lasts).map(|time| self.spend.until.plus(time));
        ends.fold(bounds(Period::Day, self.spend.until).1, Timestamp::min)
    }
}
