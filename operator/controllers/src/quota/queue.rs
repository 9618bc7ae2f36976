//! One namespace's use of its limits, and its queue. Nothing here does I/O or reads a clock.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use lizard_crds::Reason;
use lizard_runtime::ReservationOutcome;

use super::{
    Amounts, Claim, QueuePosition, Resource, Rules, StartLog,
    waiters::{Waiter, Waiters},
};
use crate::{object::Cause, remote::Call};

/// Why an action has to wait.
#[derive(Clone, Debug, PartialEq)]
pub enum Wait {
    For(Cause),
    /// Its account has not been listed yet, so what the namespace has there is not known.
    ForList,
    /// The namespace limits starts, and their ledger has not been read yet, or cannot be.
    ForLedger,
}

/// What a count has found.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    /// By id, or by name for a volume, or by nonce for creates that are open.
    pub things: BTreeMap<String, Amounts>,
    /// The resources that each account has been listed for.
    pub listed: Vec<(String, Resource)>,
}

impl Usage {
    /// Several sources may tell of the same thing.
    pub fn count(&mut self, thing: &str, amounts: Amounts) {
        let counted = self.things.entry(thing.to_owned()).or_default();
        *counted = counted.at_least(amounts);
    }
}

#[derive(Clone, Debug, Default)]
pub struct QuotaQueue {
    usage: Usage,
    /// The sum of `usage`, and of what has been reserved since.
    used: Amounts,
    /// What has been granted, until a count finds its result.
    reservations: Vec<Claim>,
    /// Those whose call has not ended, with what each has added to `used` since the count. Whatever a count makes of
    /// them they count, since a call may outlast its window, and an annotation can name a nonce that was used before.
    under_way: Vec<(Claim, Amounts)>,
    queue: Waiters,
    /// The waiters that were last told to wait for a list or a ledger.
    awaiting_list: BTreeSet<QueuePosition>,
    /// What is kept for the Sandboxes that are being replaced, by UID. They go ahead of the whole queue.
    successors: BTreeMap<String, Amounts>,
    /// Present once their ledger has been read, if starts are limited.
    pub starts: Option<StartLog>,
    /// Why that ledger cannot be read or written.
    pub start_trouble: Option<Cause>,
}

impl QuotaQueue {
    pub fn used(&self) -> Amounts {
        self.used
    }

    pub fn queued(&self) -> usize {
        self.queue.queued()
    }

    pub fn has_waiters(&self) -> bool {
        self.queue.queued() + self.queue.held() > 0
    }

    pub fn reservations(&self) -> &[Claim] {
        &self.reservations
    }

    /// The claims whose call has not ended.
    pub fn under_way(&self) -> impl Iterator<Item = &Claim> {
        self.under_way.iter().map(|(claim, _)| claim)
    }

    /// Takes in a count, which has counted the reservations, and found these still open.
    pub fn recount(&mut self, mut usage: Usage, mut open: Vec<Claim>) {
        for (claim, added) in &mut self.under_way {
            usage.count(claim.subject.thing(), claim.amounts);
            if !open.contains(claim) {
                open.push(claim.clone());
            }
            *added = Amounts::default();
        }
        self.used = usage.things.values().copied().sum();
        self.count_starts();
        self.usage = usage;
        self.reservations = open;
    }

    /// Takes in what the ledger of starts has.
    pub fn merge_starts(&mut self, stored: &StartLog) {
        self.starts.get_or_insert_default().merge(stored);
        self.count_starts();
    }

    fn count_starts(&mut self) {
        self.used = self.used.with_starts(self.starts.as_ref().map(StartLog::totals).unwrap_or_default());
    }

    pub fn expect(&mut self, position: QueuePosition, amounts: Amounts) {
        if self.queue.get(&position).is_none() {
            self.queue.insert(position, Waiter::Expected(amounts));
        }
    }

    pub fn keep_for_successor(&mut self, uid: &str, amounts: Option<Amounts>) {
        match amounts {
            Some(amounts) => self.successors.insert(uid.to_owned(), amounts),
            None => self.successors.remove(uid),
        };
    }

    /// Takes an object out of the queue, and says whether it was there.
    pub fn leave(&mut self, position: &QueuePosition) -> bool {
        self.vacate(position) | self.vacate(&position.before_relabelling())
    }

    fn vacate(&mut self, position: &QueuePosition) -> bool {
        self.awaiting_list.remove(position);
        self.queue.remove(position)
    }

    /// Takes the room, or else a position in the queue.
    pub fn reserve(&mut self, rules: &Rules, position: QueuePosition, claim: &Claim, call: Call) -> Result<(), Wait> {
        self.vacate(&position.before_relabelling());
        let ahead =
            self.queue.ahead_of(&position, claim.is_wake).map(|waiter| self.set_aside(rules, waiter, claim, &call));
        let judgement = self.judge_in_turn(rules, &position, claim, ahead);
        self.awaiting_list.remove(&position);
        if let Err(wait) = judgement {
            if !matches!(wait, Wait::For(_)) {
                self.awaiting_list.insert(position.clone());
            }
            self.queue.insert(position, Waiter::Queued(claim.clone(), call));
            return Err(wait);
        }
        self.used = self.used.plus(self.growth(claim));
        self.under_way.push((claim.clone(), self.growth(claim)));
        self.reservations.push(claim.clone());
        if let Some(starts) = &mut self.starts
            && claim.amounts.has_start()
        {
            starts.add(claim.at);
        }
        self.queue.insert(position, Waiter::Admitted(call));
        Ok(())
    }

    /// Room that was not used is free again at once, or else with the next count if one has counted it.
    pub fn settle(&mut self, position: &QueuePosition, claim: &Claim, outcome: ReservationOutcome) {
        let added: Amounts = self.under_way.extract_if(.., |(open, _)| open == claim).map(|(_, added)| added).sum();
        if outcome == ReservationOutcome::Used {
            return;
        }
        self.used = self.used.minus(added);
        self.reservations.retain(|reserved| reserved != claim);
        if let Some(starts) = &mut self.starts
            && claim.amounts.has_start()
        {
            starts.remove(claim.at);
        }
        if let Some(Waiter::Admitted(call)) = self.queue.get(position).cloned() {
            let waits = if outcome == ReservationOutcome::Held { Waiter::Held } else { Waiter::Queued };
            self.queue.insert(position.clone(), waits(claim.clone(), call));
        }
    }

    /// The waiters for which there is room now, or news.
    pub fn due(&self, rules: &Rules, now: Timestamp) -> Vec<&QueuePosition> {
        let mut ahead = Amounts::default();
        let mut held = Vec::new();
        let mut due = Vec::new();
        let mut is_closed_to_starts = self.has_no_start_left(rules);
        let nobody_can_pass =
            self.queue.only_starts_are_queued() && self.successors.is_empty() && self.awaiting_list.is_empty();
        for (position, waiter) in self.queue.in_turn() {
            match waiter {
                _ if is_closed_to_starts && nobody_can_pass => break,
                // Nearly all of a long queue. It would be refused, and what it sets aside would keep nobody else out.
                Waiter::Queued(claim, _)
                    if is_closed_to_starts && claim.amounts.has_start() && !self.may_skip_the_queue(position) => {}
                Waiter::Expected(amounts) => ahead = ahead.plus(*amounts),
                Waiter::Queued(claim, call) => {
                    let alike = held.iter().map(|other| self.set_aside(rules, other, claim, call));
                    let least = claim.at_its_least(now);
                    match self.judge_in_turn(rules, position, &least, alike.chain([ahead])) {
                        Ok(()) => due.push(position),
                        // Its status still says that it waits for a list.
                        Err(Wait::For(_)) if self.awaiting_list.contains(position) => due.push(position),
                        Err(_) => {}
                    }
                    ahead = ahead.plus(self.set_aside(rules, waiter, &least, call));
                    is_closed_to_starts |= self.is_overbooked(rules, ahead);
                }
                Waiter::Held(..) => held.push(waiter.clone()),
                Waiter::Admitted(..) => {}
            }
        }
        due
    }

    /// Whether it may be due while those before it are not.
    fn may_skip_the_queue(&self, position: &QueuePosition) -> bool {
        self.successors.contains_key(&position.uid) || self.awaiting_list.contains(position)
    }

    /// Whether no sandbox can come to run behind waiters that set so much aside.
    fn is_overbooked(&self, rules: &Rules, ahead: Amounts) -> bool {
        let total = self.used.plus(ahead);
        let is_over = |resource| rules.limit(resource).is_some_and(|(limit, _)| total[resource] > limit);
        [Resource::Running, Resource::Vcpus].into_iter().any(is_over)
    }

    /// What an older `waiter` keeps from `claim`.
    fn set_aside(&self, rules: &Rules, waiter: &Waiter, claim: &Claim, call: &Call) -> Amounts {
        match waiter {
            Waiter::Expected(amounts) => *amounts,
            // One that waits for money may wait until the next period.
            Waiter::Queued(older, _) if rules.afford(&older.at_its_least(claim.at)).is_err() => Amounts::default(),
            // So may one that waits for a start, and a resume needs none.
            Waiter::Queued(older, _) if older.amounts.has_start() && self.has_no_start_left(rules) => {
                Amounts::default()
            }
            Waiter::Queued(older, _) if !self.needs_list(rules, older) => self.growth(older),
            Waiter::Held(older, held) if older.account == claim.account && held == call => self.growth(older),
            Waiter::Queued(..) | Waiter::Held(..) | Waiter::Admitted(..) => Amounts::default(),
        }
    }

    fn has_no_start_left(&self, rules: &Rules) -> bool {
        let is_used_up = |resource| rules.limit(resource).is_some_and(|(limit, _)| self.used[resource] >= limit);
        Resource::STARTS.into_iter().any(is_used_up)
    }

    fn growth(&self, claim: &Claim) -> Amounts {
        if !claim.subject.is_idempotent() {
            return claim.amounts;
        }
        let counted = self.usage.things.get(claim.subject.thing());
        claim.amounts.minus(counted.copied().unwrap_or_default())
    }

    fn needs_list(&self, rules: &Rules, claim: &Claim) -> bool {
        let is_listed =
            |resource| self.usage.listed.iter().any(|listed| listed.0 == claim.account && listed.1 == resource);
        let mut at_lizard = claim.amounts.resources().filter(|resource| !Resource::STARTS.contains(resource));
        at_lizard.any(|resource| rules.limit(resource).is_some() && !is_listed(resource))
            || (claim.charge.is_some() && rules.has_budget() && !is_listed(Resource::Running))
    }

    fn judge_in_turn(
        &self,
        rules: &Rules,
        position: &QueuePosition,
        claim: &Claim,
        ahead: impl Iterator<Item = Amounts>,
    ) -> Result<(), Wait> {
        if self.successors.contains_key(&position.uid) {
            return self.judge(rules, claim, std::iter::empty());
        }
        self.judge(rules, claim, self.successors.values().copied().chain(ahead))?;
        // The money that has just come free may be what the old sandbox of a replacement gave back.
        let has_waited = matches!(self.queue.get(position), Some(Waiter::Queued(..)));
        if has_waited && !self.successors.is_empty() && claim.charge.is_some() && claim.amounts[Resource::Running] > 0 {
            let message = "Waiting for another Sandbox's replacement, which the budget covers first";
            return Err(Wait::For(Cause::new(Reason::Queued, message)));
        }
        Ok(())
    }

    fn judge(&self, rules: &Rules, claim: &Claim, ahead: impl Iterator<Item = Amounts>) -> Result<(), Wait> {
        if claim.amounts[Resource::Running] > 0
            && let Some(cause) = rules.shortage()
        {
            return Err(Wait::For(cause.clone()));
        }
        if self.needs_list(rules, claim) {
            return Err(Wait::ForList);
        }
        if claim.amounts.has_start() && rules.limits_starts() && (self.starts.is_none() || self.start_trouble.is_some())
        {
            return Err(Wait::ForLedger);
        }
        rules.afford(claim).map_err(Wait::For)?;
        let limits: Vec<_> =
            claim.amounts.resources().filter_map(|resource| Some((resource, rules.limit(resource)?))).collect();
        let check = |total: Amounts| match limits.iter().find(|(resource, (limit, _))| total[*resource] > *limit) {
            None => Ok(total),
            // No figure that moves, or else every start would be a write to every waiter.
            Some((resource, (limit, policy))) if Resource::STARTS.contains(resource) => {
                let mut message = format!(
                    "SandboxPolicy {policy:?} has limits.{resource}: {limit}, and what has started or waited longer leaves \
                     no room. It starts by itself when its turn has come"
                );
                // The message is not written again when the other limit takes over.
                if let (Resource::StartsPerMinute, Some((daily, _))) = (resource, rules.limit(Resource::StartsPerDay)) {
                    message += &format!(", which is a day away once limits.startsPerDay: {daily} is used up");
                }
                Err(Wait::For(Cause::new(Reason::Queued, message)))
            }
            Some((resource, (limit, policy))) => {
                let message = format!(
                    "SandboxPolicy {policy:?} has limits.{resource}: {limit}, and what exists or has waited longer leaves no \
                 room. End something else in this namespace to make room"
                );
                Err(Wait::For(Cause::new(Reason::Queued, message)))
            }
        };
        // What is counted already, as another try of a resume is, takes nothing from those who wait. It still has to
        // fit: an annotation can claim that it was let in.
        let growth = self.growth(claim);
        let mut total = check(self.used.plus(growth))?;
        if growth != Amounts::default() && !limits.is_empty() {
            for older in ahead {
                total = check(total.plus(older))?;
            }
        }
        Ok(())
    }
}
