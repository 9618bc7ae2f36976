//! All that is known of one namespace that has a policy. Nothing here does I/O or reads a clock.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use lizard_crds::{Budget, OnExceeded, Period};
use lizard_runtime::ReservationOutcome;
use strum::IntoEnumIterator;

use super::{
    Amounts, Claim, Funds, Meter, Objects, Owned, QueuePosition, QuotaQueue, RemoteUsage, Resource, Rules, Spend, Wait,
    period_of, rules::unread, usage::has_ended_before,
};
use crate::{object::Cause, remote::Call};

#[derive(Clone, Debug, Default)]
pub struct NamespaceQuota {
    rules: Arc<Rules>,
    pub queue: QuotaQueue,
    owned: Owned,
    /// Without this, the next count reads everything.
    pub(super) last_count: Option<LastCount>,
    /// Present once the ledger has been read, if there is a budget.
    pub meter: Option<Meter>,
    /// Why the ledger cannot be read or written.
    pub trouble: Option<Cause>,
}

/// What spares the next count the Sandboxes that wait or have finished, which may be many times those that run.
#[derive(Clone, Debug)]
pub(super) struct LastCount {
    pub at: Timestamp,
    /// The names of the Sandboxes that had a part in it, or have changed since.
    pub active: BTreeSet<String>,
}

/// What a policy's status and metrics show.
#[derive(Clone, Debug, PartialEq)]
pub struct UsageSummary {
    pub used: Amounts,
    pub queued: usize,
    pub spend: Option<Spend>,
    /// The spend and all commitments, in the present day and in the present month.
    committed: Option<[f64; 2]>,
    pub trouble: Option<Cause>,
    /// Whether `used` has the starts, which are counted only where they are limited.
    pub counts_starts: bool,
    pub start_trouble: Option<Cause>,
}

impl UsageSummary {
    /// How much of `resource` is used, if it is counted.
    pub fn counted(&self, resource: Resource) -> Option<u64> {
        (self.counts_starts || !Resource::STARTS.contains(&resource)).then(|| self.used[resource])
    }

    pub fn committed(&self, budget: &Budget) -> Option<f64> {
        self.committed.map(|[day, month]| if period_of(budget) == Period::Day { day } else { month })
    }
}

impl NamespaceQuota {
    pub fn rules(&self) -> &Arc<Rules> {
        &self.rules
    }

    pub fn has_budget(&self) -> bool {
        self.rules.has_budget()
    }

    /// Whether each ledger that its policies need has been read, or has failed to be.
    pub fn is_known(&self) -> bool {
        let knows_spend = !self.has_budget() || self.meter.is_some() || self.trouble.is_some();
        knows_spend
            && (!self.rules.limits_starts() || self.queue.starts.is_some() || self.queue.start_trouble.is_some())
    }

    /// Whether nobody waits, and half of each limit and each budget is free, so that all of its usage would fit in again.
    pub fn has_plenty(&self) -> bool {
        let Self { rules, queue, .. } = self;
        let has_room = |resource| rules.limit(resource).is_none_or(|(limit, _)| queue.used()[resource] <= limit / 2);
        let has_money =
            |(_, budget): &(String, Budget)| rules.funds.as_ref().is_some_and(|funds| funds.leaves_half_of(budget));
        Resource::iter().all(has_room) && rules.budgets().iter().all(has_money) && !queue.has_waiters()
    }

    pub fn set_rules(&mut self, mut rules: Rules) {
        if rules.has_budget() {
            rules.funds = self.rules.funds.clone();
            rules.markups = self.rules.markups.clone();
        } else {
            self.meter = None;
            self.trouble = None;
        }
        if !rules.limits_starts() {
            (self.queue.starts, self.queue.start_trouble) = (None, None);
        }
        self.rules = Arc::new(rules);
        self.last_count = None;
        self.apply_budgets();
    }

    /// Begins to count from what the ledger has.
    pub fn open(&mut self, spend: Spend) {
        self.meter = self.has_budget().then(|| Meter::new(spend));
        self.last_count = None;
    }

    pub fn note_change(&mut self, sandbox: &str) {
        if let Some(last) = &mut self.last_count {
            last.active.insert(sandbox.to_owned());
        }
    }

    /// Counts the usage anew. Says whether the rules have changed with that in a way that objects have to hear of.
    pub fn count(&mut self, remote_usage: &RemoteUsage, namespace: &str, objects: &Objects) -> bool {
        let paid_until = self.meter.as_ref().map(|meter| meter.spend.until);
        let counted = remote_usage.count(namespace, objects, self.queue.reservations(), &self.owned, paid_until);
        if let Some(starts) = &mut self.queue.starts {
            starts.advance(remote_usage.now);
        }
        self.queue.recount(counted.usage, counted.open);
        self.owned.retain(|_, end| has_ended_before(*end, remote_usage.since));
        self.owned.extend(counted.owned);
        self.last_count = Some(LastCount { at: remote_usage.now, active: counted.active });
        let mut cuts_deeper = false;
        if let Some(meter) = &mut self.meter {
            meter.read(&counted.bills.runs, remote_usage.settings.deadline_horizon, remote_usage.now);
            if remote_usage.since == Timestamp::MIN {
                meter.forget_old(&counted.bills.runs, remote_usage.now);
            }
            meter.read_unconfirmed(&counted.bills.unconfirmed, remote_usage.now);
            let mut funds =
                Funds::new(meter.spend, &counted.bills.commitments, &counted.bills.deadlines, self.rules.budgets());
            for claim in self.queue.under_way() {
                funds.reserve(claim);
            }
            cuts_deeper = self.rules.funds.as_ref().is_none_or(|before| funds.cuts_deeper_than(before));
            let rules = Arc::make_mut(&mut self.rules);
            rules.funds = Some(funds);
            rules
                .markups
                .extend(remote_usage.markups().iter().map(|(account, markup)| ((*account).to_owned(), *markup)));
        }
        self.apply_budgets() || cuts_deeper
    }

    /// Takes the room and the money, or else a position in the queue.
    pub fn reserve(&mut self, position: QueuePosition, claim: &Claim, call: Call) -> Result<(), Wait> {
        self.queue.reserve(&self.rules, position, claim, call)?;
        self.change_funds(|funds| funds.reserve(claim));
        Ok(())
    }

    pub fn settle(&mut self, position: &QueuePosition, claim: &Claim, outcome: ReservationOutcome) {
        self.queue.settle(position, claim, outcome);
        if outcome != ReservationOutcome::Used {
            self.change_funds(|funds| funds.release(claim));
        }
    }

    fn change_funds(&mut self, change: impl FnOnce(&mut Funds)) {
        if self.has_budget()
            && let Some(funds) = &mut Arc::make_mut(&mut self.rules).funds
        {
            change(funds);
        }
    }

    fn apply_budgets(&mut self) -> bool {
        let stop = match (&self.meter, self.rules.budgets().first()) {
            (_, None) => None,
            // Spend that cannot be recorded would be forgotten by the next leader, and then be granted again.
            (Some(meter), _) if self.rules.funds.is_some() => {
                meter.spend.stop(self.rules.budgets()).or(self.trouble.clone().map(|cause| (OnExceeded::Block, cause)))
            }
            (_, Some((policy, _))) => Some((OnExceeded::Block, unread(policy))),
        };
        let is_news = stop != self.rules.stop;
        if is_news {
            Arc::make_mut(&mut self.rules).stop = stop;
        }
        is_news
    }

    pub fn summary(&self) -> UsageSummary {
        UsageSummary {
            used: self.queue.used(),
            queued: self.queue.queued(),
            spend: self.meter.as_ref().map(|meter| meter.spend),
            committed: self.rules.funds.as_ref().map(Funds::committed),
            trouble: self.trouble.clone(),
            counts_starts: self.queue.starts.is_some(),
            start_trouble: self.queue.start_trouble.clone(),
        }
    }
}
