//! One pass over one object: plan, carry out, and plan again until there is nothing to do.

use std::{ops::ControlFlow, pin::pin, sync::Arc, time::Duration};

use futures::future::{Either, join, select};
use jiff::Timestamp;

use crate::{
    admission::{Admission, Denial, Reservation, ReservationOutcome},
    clock::Clock,
    controller::{Actor, CauseOf, Controller, PermitOf, PlanOf, TenancyOf, TopicOf},
    lane::Lane,
    managed::{FinalizerAndIntent, Managed, Notice},
    memory::Memory,
    own_writes::CacheFreshness,
    plan::{Attempt, Failure, Plan},
    store::{Interruption, Scheduler, Store},
    working_copy::{News, WorkingCopy},
};

/// The longest chain of plans, a job that is replaced and ends at once, is under thirty. The rest is room for conflicts.
const MOST_PLANS: usize = 48;
/// How long a slow action may take before the status says that it is under way.
const SILENT_ACTION: Duration = Duration::from_secs(3);

/// All that a pass can reach.
pub struct Environment<'a, C: Controller, A, S> {
    pub controller: &'a C,
    pub actor: &'a A,
    pub admission: &'a C::Admission,
    pub store: &'a S,
    pub scheduler: &'a dyn Scheduler<C::Object, TopicOf<C>>,
    pub clock: &'a dyn Clock,
}

/// How a pass ended.
pub struct PassOutcome {
    pub failed: bool,
    /// When the next is due, should nothing wake the object before.
    pub wake_at: Option<Timestamp>,
}

impl PassOutcome {
    fn rest_until(wake_at: Option<Timestamp>) -> Self {
        Self { failed: false, wake_at }
    }
}

/// `Continue` means that something has changed, so that there is more to plan.
type Progress = Result<ControlFlow<PassOutcome>, Interruption>;
type AttemptOf<C> = Attempt<<C as Controller>::Object, <C as Controller>::Action>;

pub struct Pass<'a, C: Controller, A, S> {
    env: Environment<'a, C, A, S>,
    copy: WorkingCopy<'a, C::Object, C::Action, S>,
    /// How complete the cache was when the object was taken from it.
    freshness: Option<CacheFreshness>,
    notes: C::Notes,
    began: Timestamp,
    /// The `wake_at` of the plan that is being carried out.
    wake_at: Option<Timestamp>,
    /// Whether the pass ends with the object still waiting in admission's queue.
    keeps_place: bool,
}

impl<C: Controller, A, S> Drop for Pass<'_, C, A, S> {
    fn drop(&mut self) {
        if !self.keeps_place {
            self.env.admission.leave_queue(&self.copy.object);
        }
    }
}

impl<'a, C: Controller, A: Actor<C>, S: Store<C::Object>> Pass<'a, C, A, S> {
    /// `freshness` has to be from before `cached` was read.
    pub fn new(
        env: Environment<'a, C, A, S>,
        cached: Arc<C::Object>,
        freshness: Option<CacheFreshness>,
        memory: &'a mut Memory<C::Object, C::Action>,
    ) -> Self {
        let (copy, began) = (WorkingCopy::new(cached, memory, env.store), env.clock.now());
        Self { env, copy, freshness, notes: C::Notes::default(), began, wake_at: None, keeps_place: false }
    }

    pub async fn run(mut self) -> PassOutcome {
        for _ in 0..MOST_PLANS {
            let progress = match self.plan_once().await {
                Err(Interruption::Stale) => self.read_again().await.map(ControlFlow::Continue),
                other => other,
            };
            match progress {
                Ok(ControlFlow::Break(outcome)) => return outcome,
                Ok(ControlFlow::Continue(())) | Err(Interruption::Stale) => {}
                Err(Interruption::Over) => return PassOutcome::rest_until(None),
                Err(Interruption::Failed(error)) => {
                    tracing::warn!(%error, "cannot read or write the object");
                    // The status may be the very thing that cannot be written, so only an Event can say why.
                    if error.is_refusal() {
                        let notice = C::Object::notice(&C::Object::cause_of(&error, "write this object"));
                        self.env.store.publish_event(&self.copy.object, &Notice { is_warning: true, ..notice });
                    }
                    return self.back_off(None);
                }
            }
        }
        tracing::warn!("the object keeps changing, so the pass was cut short");
        self.back_off(None)
    }

    async fn plan_once(&mut self) -> Progress {
        // It has gone, though the cache may have yet to say so.
        if self.copy.object.is_deleting() && self.copy.object.finalizers().is_empty() {
            return Err(Interruption::Over);
        }
        self.subscribe(None);
        let tenancy = self.env.admission.tenancy(&self.copy.object);
        let plan = self.env.controller.plan(&tenancy, &self.copy.object, &self.notes, self.began);
        let can_yield = plan.attempt.as_ref().is_some_and(|attempt| C::can_yield_after(&attempt.action));
        let progress = self.carry_out(&tenancy, plan).await?;
        if progress.is_continue() && can_yield && self.env.scheduler.is_busy() && !self.copy.object.is_deleting() {
            return Ok(ControlFlow::Break(PassOutcome::rest_until(Some(self.now()))));
        }
        Ok(progress)
    }

    async fn carry_out(&mut self, tenancy: &TenancyOf<C>, plan: PlanOf<C>) -> Progress {
        let Plan { verdict, metadata, attempt, note, wake_at } = plan;
        self.wake_at = wake_at;
        let mut has_changed = false;
        if let Some(verdict) = &verdict {
            let news = if attempt.is_some() || note.is_none() { News::Tell } else { News::Withhold };
            has_changed |= self.copy.write_status(verdict, news, self.now()).await?;
        }
        if let Some(attempt) = &attempt {
            if let ControlFlow::Break(outcome) = self.attempt(tenancy, attempt, metadata).await? {
                return Ok(ControlFlow::Break(outcome));
            }
            has_changed = true;
        } else if let Some(metadata) = &metadata {
            has_changed |= self.copy.write_metadata(metadata).await?;
        }

        if !has_changed {
            self.copy.memory.settle();
            return Ok(ControlFlow::Break(PassOutcome::rest_until(wake_at)));
        }
        if let Some(note) = &note {
            self.copy.tell(&C::Object::notice(note));
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Has the action admitted, writes `metadata`, and takes the action.
    async fn attempt(
        &mut self,
        tenancy: &TenancyOf<C>,
        attempt: &AttemptOf<C>,
        metadata: Option<FinalizerAndIntent>,
    ) -> Progress {
        let (generation, now) = (self.copy.object.generation(), self.now());
        if let Some(until) = self.copy.memory.backs_off_until(&attempt.action, generation, now) {
            return Ok(ControlFlow::Break(PassOutcome::rest_until(self.no_later_than(until))));
        }
        // What is under way is still recorded when the process stops, but nothing more is begun.
        if self.env.scheduler.is_stopping() {
            return Err(Interruption::Over);
        }
        // What is urgent goes on where it is. Anything else waits for its turn among the guests.
        if C::waits_for_guest(&attempt.action)
            && !self.env.scheduler.move_to(Lane::Guests)
            && !self.copy.object.is_deleting()
            && self.env.controller.lane(&self.copy.object) == Lane::Guests
        {
            return Ok(ControlFlow::Break(PassOutcome::rest_until(Some(now))));
        }
        let asking_since = self.copy.memory.asking_since(generation).unwrap_or(now);
        let admitted = self.env.admission.admit(tenancy, &self.copy.object, attempt, asking_since);
        if !matches!(admitted, Err(Denial::Queued { .. })) {
            self.copy.memory.note_asking(generation, asking_since);
        }
        let (permit, mut reservation) = match admitted {
            Ok(admitted) => admitted,
            Err(denial) => return self.wait(tenancy, attempt, denial).await.map(ControlFlow::Break),
        };
        if attempt.needs_fresh_object && !self.is_fresh_for(attempt) {
            return Err(Interruption::Stale);
        }

        if let Some(metadata) = &metadata {
            match self.copy.write_metadata(metadata).await {
                Err(Interruption::Failed(error)) if error.is_refusal() => {
                    drop((permit, reservation));
                    let cause = C::Object::cause_of(&error, "give this object the operator's finalizer and intent");
                    let failure = Failure::without_effect(cause);
                    return self.fail(tenancy, attempt, &failure, Sent::No).await.map(ControlFlow::Break);
                }
                written => written?,
            };
        }
        if !self.env.scheduler.is_leader() {
            return Err(Interruption::Over);
        }

        reservation.set_outcome(ReservationOutcome::Used);
        if let Err(failure) = self.act_unless_overtaken(&attempt.action, permit).await? {
            reservation.set_outcome(match failure {
                Failure { may_have_happened: true, .. } => ReservationOutcome::Used,
                Failure { retry_at: Some(_), .. } => ReservationOutcome::Held,
                Failure { retry_at: None, .. } => ReservationOutcome::Unused,
            });
            drop(reservation);
            return self.fail(tenancy, attempt, &failure, Sent::Yes).await.map(ControlFlow::Break);
        }
        if let Some(metadata) = &attempt.then {
            self.copy.write_metadata(metadata).await?;
        }
        Ok(ControlFlow::Continue(()))
    }

    fn is_fresh_for(&self, attempt: &AttemptOf<C>) -> bool {
        let is_cache_current = |(freshness, due): (CacheFreshness, Timestamp)| freshness.covers(due, self.now());
        self.copy.is_fresh || self.freshness.zip(attempt.due).is_some_and(is_cache_current)
    }

    /// Abandons a call to a guest once the object has been deleted, or is to stop.
    async fn act_unless_overtaken(
        &mut self,
        action: &C::Action,
        permit: PermitOf<C>,
    ) -> Result<Result<(), Failure<CauseOf<C>>>, Interruption> {
        if !C::waits_for_guest(action) {
            return Ok(self.act(action, permit).await);
        }
        let (planned, scheduler) = (self.copy.object.clone(), self.env.scheduler);
        let is_overtaken = |current: &C::Object| {
            (current.is_deleting() && !planned.is_deleting()) || (C::is_to_stop(current) && !C::is_to_stop(&planned))
        };
        match select(pin!(self.act(action, permit)), scheduler.until(&is_overtaken)).await {
            Either::Left((acted, _)) => Ok(acted),
            Either::Right(_) => Err(Interruption::Stale),
        }
    }

    /// Takes the action, and says so in the status if it is a slow one and has not ended at once.
    async fn act(&mut self, action: &C::Action, permit: PermitOf<C>) -> Result<(), Failure<CauseOf<C>>> {
        let (object, clock) = (self.copy.object.clone(), self.env.clock);
        let acting = pin!(self.env.actor.act(&object, &mut self.notes, action, permit));
        let acted = match C::progress(&object, action) {
            None => acting.await,
            Some(verdict) => match select(acting, clock.sleep(SILENT_ACTION)).await {
                Either::Left((acted, _)) => acted,
                // Whatever becomes of this write, the answer to the action must not be lost.
                Either::Right(((), acting)) => {
                    join(acting, self.copy.write_status(&verdict, News::Tell, clock.now())).await.0
                }
            },
        };
        self.copy.is_fresh = false;
        acted
    }

    async fn wait(
        &mut self,
        tenancy: &TenancyOf<C>,
        attempt: &AttemptOf<C>,
        denial: Denial<CauseOf<C>, TopicOf<C>>,
    ) -> Result<PassOutcome, Interruption> {
        match denial {
            Denial::Queued { cause, turn } => {
                self.subscribe(Some(turn));
                let verdict = C::Object::verdict_on_failure(&attempt.on_failure, &cause);
                self.record_failure(verdict, None).await?;
                self.keeps_place = true;
                Ok(PassOutcome::rest_until(self.future_wake()))
            }
            Denial::Deferred { until } => {
                self.subscribe(self.env.admission.retry_topic(tenancy));
                self.keeps_place = attempt.claim.is_some();
                Ok(PassOutcome::rest_until(self.no_later_than(until)))
            }
            Denial::Refused(failure) => self.fail(tenancy, attempt, &failure, Sent::No).await,
        }
    }

    async fn fail(
        &mut self,
        tenancy: &TenancyOf<C>,
        attempt: &AttemptOf<C>,
        failure: &Failure<CauseOf<C>>,
        sent: Sent,
    ) -> Result<PassOutcome, Interruption> {
        let (verdict, undo) = attempt.aftermath(failure);
        // The first failure of a sort is logged with its status.
        let is_news = verdict.as_ref().is_some_and(|verdict| self.copy.object.news(verdict).is_some());
        if sent == Sent::Yes && !is_news {
            let Notice { reason, message, .. } = C::Object::notice(&failure.cause);
            tracing::warn!(%reason, error = message, "an action failed");
        }
        let outcome = match failure.retry_at {
            Some(retry_at) => {
                self.subscribe(self.env.admission.retry_topic(tenancy));
                self.keeps_place = attempt.claim.is_some() && !failure.may_have_happened;
                PassOutcome { failed: true, wake_at: self.no_later_than(retry_at) }
            }
            None => self.back_off(Some(&attempt.action)),
        };
        self.record_failure(verdict, if sent == Sent::Yes { undo } else { None }).await?;
        Ok(outcome)
    }

    /// Only this pass knows of the failure, so planning again would lose it. After a conflict the writes are repeated
    /// instead, each as long as what it rests on is unchanged.
    async fn record_failure(
        &mut self,
        verdict: Option<<C::Object as Managed>::Verdict>,
        undo: Option<FinalizerAndIntent>,
    ) -> Result<(), Interruption> {
        let planned = self.copy.object.clone();
        for _ in 0..MOST_PLANS {
            let writes = async {
                if let Some(verdict) = &verdict
                    && self.copy.object.generation() == planned.generation()
                    && self.copy.object.status() == planned.status()
                {
                    self.copy.write_status(verdict, News::Tell, self.now()).await?;
                }
                if let Some(undo) = &undo
                    && self.copy.object.finalizer_and_intent() == planned.finalizer_and_intent()
                {
                    self.copy.write_metadata(undo).await?;
                }
                Ok(())
            };
            match writes.await {
                Err(Interruption::Stale) => self.read_again().await?,
                other => return other,
            }
        }
        Ok(())
    }

    async fn read_again(&mut self) -> Result<(), Interruption> {
        let is_edited = self.copy.read_again().await?;
        if is_edited {
            self.notes = C::Notes::default();
        }
        Ok(())
    }

    fn back_off(&mut self, action: Option<&C::Action>) -> PassOutcome {
        let retry_at = self.copy.memory.back_off(action, self.copy.object.generation(), self.env.clock);
        PassOutcome { failed: true, wake_at: self.no_later_than(retry_at) }
    }

    /// The plan's `wake_at`, unless that has passed: the plan has not worked, and waking at once would be a busy loop.
    fn future_wake(&self) -> Option<Timestamp> {
        self.wake_at.filter(|time| *time > self.now())
    }

    fn no_later_than(&self, retry_at: Timestamp) -> Option<Timestamp> {
        self.future_wake().into_iter().chain([retry_at]).min()
    }

    fn subscribe(&self, extra: Option<TopicOf<C>>) {
        let mut topics = self.env.controller.topics(&self.copy.object);
        topics.extend(self.env.admission.topics(&self.copy.object));
        topics.extend(extra);
        self.env.scheduler.subscribe(topics);
    }

    fn now(&self) -> Timestamp {
        self.env.clock.now()
    }
}

/// Whether a failed action got as far as being taken, with its finalizer and intent written first.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sent {
    Yes,
    No,
}
