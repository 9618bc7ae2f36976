//! One pass over one object: plan, carry out, and plan again until there is nothing to do.
//!
//! This is the only code that writes status, finalizers and intents. Every write carries the `resourceVersion` that
//! was planned from, and the pass goes on from the reply. So a stale view costs a conflict, never a second sandbox.

use std::{mem::Discriminant, sync::Arc, time::Duration};

use jiff::Timestamp;
use kube::{Api, Resource, api::Patch};
use lizard_crds::{
    Reason,
    names::{FINALIZER, INTENT_ANNOTATION, condition},
};
use lizard_daemon::cluster::{self, patch_params};
use serde_json::json;

use super::{
    Action, Attempt, Cause, Controlled, Failure, Key, Marks, Object, Plan, State, Status, Topic, Verdict,
    backoff::Backoff, controller::Controller, echoes::Proof, lane::Turns,
};
use crate::{
    account::{Account, Call, Ticket},
    context::Context,
    policy::{Outcome, Place, Reservation, Wait},
    runner::AsFailure,
};

/// The longest chain of plans, a job that is replaced and ends at once, is under thirty. The rest is room for conflicts.
const MOST_TURNS: usize = 48;
/// How long a slow action may take before the status says that it is under way.
const SILENT_ACTION: Duration = Duration::from_secs(3);

/// What one pass leaves for the next. Losing it costs a conflict or an early retry, and nothing else.
#[derive(Clone)]
pub(super) struct Memory<K: Controlled> {
    /// The newest version that the pass saw, while the cache has one of `superseded`.
    latest: Option<Arc<Object<K>>>,
    superseded: Vec<String>,
    backoff: Option<Backoff<Subject<K::Action>>>,
    /// The generation that has something to do, and when it first had.
    asking_since: Option<(i64, Timestamp)>,
}

/// The sort of action that failed, if it was one, and the generation that it was for.
type Subject<A> = (Option<Discriminant<A>>, i64);

impl<K: Controlled> Default for Memory<K> {
    fn default() -> Self {
        Self { latest: None, superseded: Vec::new(), backoff: None, asking_since: None }
    }
}

impl<K: Controlled> Memory<K> {
    pub fn is_blank(&self) -> bool {
        self.latest.is_none() && self.backoff.is_none() && self.asking_since.is_none()
    }

    fn asking_since(&mut self, generation: i64) -> Timestamp {
        self.asking_since.take_if(|(asking, _)| *asking != generation);
        self.asking_since.get_or_insert_with(|| (generation, Timestamp::now())).1
    }

    pub fn newer_than(&self, cached: &Object<K>) -> Option<Arc<Object<K>>> {
        self.latest.clone().filter(|_| self.superseded.iter().any(|version| version == cached.version()))
    }

    /// Notes a failure, and says when to try again.
    pub fn back_off(&mut self, action: Option<&K::Action>, generation: i64) -> Timestamp {
        let subject = (action.map(std::mem::discriminant), generation);
        let backoff = Backoff::after(self.backoff.as_ref(), subject, Timestamp::now(), fastrand::f64());
        self.backoff.insert(backoff).until
    }
}

/// How a pass ended.
pub(super) struct Ending {
    pub failed: bool,
    pub wake_at: Option<Timestamp>,
}

enum Interruption {
    /// The object is not as it was planned from.
    Stale,
    /// The object has gone, or this process may act no more.
    Over,
    Cluster(cluster::Error),
}

impl From<cluster::Error> for Interruption {
    fn from(error: cluster::Error) -> Self {
        match error.code {
            Some(409) => Self::Stale,
            Some(404) => Self::Over,
            _ => Self::Cluster(error),
        }
    }
}

pub(super) struct Pass<'a, K: Controlled> {
    controller: &'a Controller<K>,
    context: &'a Context,
    key: Arc<Key>,
    turns: &'a Turns,
    memory: &'a mut Memory<K>,
    object: Arc<Object<K>>,
    /// Whether `object` has come from the API server since the last action, which may have taken long.
    is_fresh: bool,
    /// How complete the cache was when the pass took `object` from it.
    proof: Option<Proof>,
    notes: K::Notes,
    began: Timestamp,
    /// Whether it ends waiting for room, or with room and waiting for its account.
    keeps_place: bool,
}

impl<K: Controlled> Drop for Pass<'_, K> {
    fn drop(&mut self) {
        if !self.keeps_place {
            self.context.policies.leave(self.object.namespace(), || Place::of(&self.object));
        }
    }
}

impl<'a, K: Controlled> Pass<'a, K> {
    pub fn new(
        controller: &'a Controller<K>,
        key: Arc<Key>,
        turns: &'a Turns,
        cached: Arc<Object<K>>,
        proof: Option<Proof>,
        memory: &'a mut Memory<K>,
    ) -> Self {
        if memory.newer_than(&cached).is_none() {
            (memory.latest, memory.superseded) = (None, Vec::new());
        }
        let object = memory.latest.clone().unwrap_or(cached);
        Self {
            controller,
            context: &controller.context,
            key,
            turns,
            memory,
            object,
            is_fresh: false,
            proof,
            notes: K::Notes::default(),
            began: Timestamp::now(),
            keeps_place: false,
        }
    }

    pub async fn run(mut self) -> Ending {
        let mut wake_at = None;
        for _ in 0..MOST_TURNS {
            self.subscribe(None);
            let Context { accounts, settings, .. } = self.context;
            let mut tenancy =
                accounts.tenancy(settings, self.object.namespace(), &K::membership(self.context, &self.object));
            tenancy.settings.rules = self.context.policies.rules(self.object.namespace());
            tenancy.settings.provenance = self.context.history.provenance(&tenancy.account.name);
            let plan = K::plan(self.context, &tenancy, &self.object, &self.notes, self.began);
            wake_at = plan.wake_at;
            let is_delete = plan.attempt.as_ref().is_some_and(|it| matches!(it.action.call(), Call::Delete(_)));
            let turn = match self.carry_out(&tenancy.account, plan).await {
                Err(Interruption::Stale) => self.read_again().await.map(|()| None),
                // The bill has stopped, and recording that can wait behind the deletes of others.
                Ok(None) if is_delete && self.turns.is_full() && !self.object.is_deleting() => {
                    Ok(Some(Ending { failed: false, wake_at: Some(Timestamp::now()) }))
                }
                other => other,
            };
            match turn {
                Ok(Some(ending)) => return ending,
                Ok(None) | Err(Interruption::Stale) => {}
                Err(Interruption::Over) => return Ending { failed: false, wake_at: None },
                Err(Interruption::Cluster(error)) => {
                    tracing::warn!(%error, "cannot read or write the object");
                    // The status may be the very thing that cannot be written, so only an Event can say why.
                    if error.is_refusal() {
                        let cause = error.failure("write this object").cause;
                        self.context.events.publish(self.object.object_ref(&()), &cause, true);
                    }
                    return self.fail(None, None, wake_at);
                }
            }
        }
        tracing::warn!("the object keeps changing, so the pass was cut short");
        self.fail(None, None, wake_at)
    }

    /// `None` means that something changed, so that there is more to plan.
    async fn carry_out(&mut self, account: &Account, plan: Plan<K>) -> Result<Option<Ending>, Interruption> {
        let Plan { verdict, marks, attempt, note, wake_at } = plan;
        let mut changed = false;
        if let Some(verdict) = &verdict {
            changed |= self.write_status(verdict, attempt.is_some() || note.is_none()).await?;
        }
        if let Some(attempt) = attempt {
            if let Some(ending) = self.attempt(account, attempt, marks, wake_at).await? {
                return Ok(Some(ending));
            }
            changed = true;
        } else if let Some(marks) = &marks {
            changed |= self.write_marks(marks).await?;
        }

        if !changed {
            (self.memory.backoff, self.memory.asking_since) = (None, None);
            return Ok(Some(Ending { failed: false, wake_at }));
        }
        if let Some(note) = &note {
            self.tell(note, is_alarming(note.reason));
        }
        if self.object.is_deleting() && self.object.finalizers().is_empty() {
            Err(Interruption::Over)
        } else {
            Ok(None)
        }
    }

    /// `None` means that the action succeeded.
    async fn attempt(
        &mut self,
        account: &Account,
        attempt: Attempt<K>,
        marks: Option<Marks>,
        wake_at: Option<Timestamp>,
    ) -> Result<Option<Ending>, Interruption> {
        let subject = (Some(std::mem::discriminant(&attempt.action)), self.object.generation());
        if let Some(backoff) = self.memory.backoff.as_ref().filter(|it| it.subject == subject)
            && Timestamp::now() < backoff.until
        {
            return Ok(Some(Ending { failed: false, wake_at: earliest(backoff.until, wake_at) }));
        }
        // What is under way is still recorded when the process stops, but nothing more is begun.
        if self.context.stopping.is_cancelled() {
            return Err(Interruption::Over);
        }

        let mut reservation = match self.reserve(&attempt) {
            Ok(reservation) => reservation,
            Err(wait) => return self.queue(account, &attempt, wait, wake_at).await.map(Some),
        };

        let since = self.memory.asking_since(self.object.generation());
        if let Some(until) = account.recheck(&attempt.action.call(), since) {
            // The status says nothing of a refusal that may be over. The next probe tells.
            self.keeps_place = reservation.is_some();
            reservation.iter_mut().for_each(|reservation| reservation.outcome = Outcome::Held);
            self.subscribe(Some(Topic::Admission(account.name.clone())));
            return Ok(Some(Ending { failed: false, wake_at: earliest(until, wake_at) }));
        }

        let (failure, was_marked) = match account.admit(attempt.action.call()) {
            Err(held) => (held, false),
            Ok(_) if attempt.needs_fresh_object && !self.is_fresh_for(&attempt) => return Err(Interruption::Stale),
            Ok(ticket) => 'act: {
                if let Some(marks) = &marks {
                    match self.write_marks(marks).await {
                        Err(Interruption::Cluster(error)) if error.is_refusal() => {
                            break 'act (error.failure("give this object the operator's finalizer and intent"), false);
                        }
                        written => written?,
                    };
                }
                self.check_leadership()?;
                reservation.iter_mut().for_each(|it| it.outcome = Outcome::Used);
                match self.act(&attempt.action, ticket).await {
                    Err(failure) => (failure, true),
                    Ok(()) => {
                        if let Some(marks) = &attempt.then {
                            self.write_marks(marks).await?;
                        }
                        return Ok(None);
                    }
                }
            }
        };

        if let Some(mut reservation) = reservation.filter(|_| !failure.may_have_happened) {
            self.keeps_place = failure.retry_at.is_some();
            reservation.outcome = if self.keeps_place { Outcome::Held } else { Outcome::Unused };
        }
        let (verdict, undo) = attempt.aftermath(&failure);
        // The first of a kind is logged with its status.
        if was_marked && !verdict.as_ref().is_some_and(|verdict| verdict.is_news(&self.object.status)) {
            tracing::warn!(reason = %failure.cause.reason, error = failure.cause.message, "an action failed");
        }
        if failure.retry_at.is_some() {
            self.subscribe(Some(Topic::Admission(account.name.clone())));
        }
        let ending = self.fail(Some(&attempt.action), Some(&failure), wake_at);
        self.record_failure(verdict, undo.filter(|_| was_marked)).await?;
        Ok(Some(ending))
    }

    /// Takes the action, and says so in the status if it is a slow one and has not ended at once.
    async fn act(&mut self, action: &K::Action, ticket: Ticket<'_>) -> Result<(), Failure> {
        let (object, mut notes) = (self.object.clone(), std::mem::take(&mut self.notes));
        let acted = {
            let mut acting = std::pin::pin!(K::act(self.context, &object, &mut notes, action, ticket));
            match K::progress(&object, action) {
                None => acting.await,
                Some(verdict) => match tokio::time::timeout(SILENT_ACTION, &mut acting).await {
                    Ok(acted) => acted,
                    // Whatever becomes of this write, the answer to the action must not be lost.
                    Err(_) => tokio::join!(acting, self.write_status(&verdict, true)).0,
                },
            }
        };
        (self.notes, self.is_fresh) = (notes, false);
        acted
    }

    fn is_fresh_for(&self, attempt: &Attempt<K>) -> bool {
        self.is_fresh || self.proof.zip(attempt.due).is_some_and(|(proof, due)| proof.covers(due, Timestamp::now()))
    }

    fn reserve(&self, attempt: &Attempt<K>) -> Result<Option<Reservation<'a>>, Wait> {
        let Some(claim) = &attempt.claim else { return Ok(None) };
        self.subscribe(Some(Topic::Turn(self.object.uid().to_owned())));
        self.context
            .policies
            .reserve(self.object.namespace(), Place::of(&self.object), claim, attempt.action.call())
            .map(Some)
    }

    /// Says what the action waits for. It is no failure, and needs no timer: the object is woken when its turn comes.
    async fn queue(
        &mut self,
        account: &Account,
        attempt: &Attempt<K>,
        wait: Wait,
        wake_at: Option<Timestamp>,
    ) -> Result<Ending, Interruption> {
        let shown = self.object.cause(condition::RECONCILING).filter(|cause| cause.reason == Reason::Queued);
        let cause = match wait {
            Wait::For(cause) => cause,
            Wait::Blind if let Err(held) = account.admit(attempt.action.call()) => held.cause,
            // A new leader has no need to write to every waiter.
            Wait::Blind => shown.unwrap_or_else(|| {
                Cause::new(Reason::Queued, "Waiting for a list from Lizard, to count what this namespace has there")
            }),
        };
        let (verdict, _) = attempt.aftermath(&Failure { cause, may_have_happened: false, retry_at: None });
        self.record_failure(verdict, None).await?;
        self.keeps_place = true;
        Ok(Ending { failed: false, wake_at: wake_at.filter(|time| *time > Timestamp::now()) })
    }

    /// Only this pass knows of the failure, so planning again would lose it. After a conflict the writes are repeated
    /// instead, each as long as what it rests on is unchanged.
    async fn record_failure(
        &mut self,
        verdict: Option<Verdict<K::Status>>,
        undo: Option<Marks>,
    ) -> Result<(), Interruption> {
        let planned = self.object.clone();
        for _ in 0..MOST_TURNS {
            let writes = async {
                let is_current =
                    self.object.generation() == planned.generation() && self.object.status == planned.status;
                if let Some(verdict) = verdict.as_ref().filter(|_| is_current) {
                    self.write_status(verdict, true).await?;
                }
                if let Some(undo) = undo.as_ref().filter(|_| self.object.marks() == planned.marks()) {
                    self.write_marks(undo).await?;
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

    fn fail(&mut self, action: Option<&K::Action>, failure: Option<&Failure>, wake_at: Option<Timestamp>) -> Ending {
        let retry_at = match failure.and_then(|failure| failure.retry_at) {
            Some(time) => time,
            None => self.memory.back_off(action, self.object.generation()),
        };
        Ending { failed: true, wake_at: earliest(retry_at, wake_at) }
    }

    /// Says whether it wrote.
    async fn write_status(&mut self, verdict: &Verdict<K::Status>, tell_news: bool) -> Result<bool, Interruption> {
        let status = verdict.render(&self.object.status, self.object.generation(), Timestamp::now());
        if status == self.object.status {
            return Ok(false);
        }
        let is_news = verdict.is_news(&self.object.status);
        // A JSON patch replaces the status whole. Unlike an apply, it can never create the object again.
        let operations = json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": self.object.version()},
            {"op": "add", "path": "/status", "value": status},
        ]);
        let patch = Patch::<()>::Json(serde_json::from_value(operations).expect("these are two valid operations"));
        let written = self.write(self.api().patch_status(self.object.name(), &patch_params(), &patch)).await?;
        if written.status.summary() != status.summary() {
            // Something rewrites what we store, and writing again would never end.
            return Err(Interruption::Cluster(cluster::Error::other("the status was not stored as it was written")));
        }
        self.advance(written);

        if is_news && tell_news {
            let is_stuck = matches!(verdict.state, State::Stalled | State::Failed);
            self.tell(&verdict.cause, is_stuck || is_alarming(verdict.cause.reason));
        }
        Ok(true)
    }

    /// Says whether it wrote.
    async fn write_marks(&mut self, marks: &Marks) -> Result<bool, Interruption> {
        if *marks == self.object.marks() {
            return Ok(false);
        }
        let others = self.object.finalizers().iter().map(String::as_str).filter(|it| *it != FINALIZER);
        let patch = Patch::Merge(json!({"metadata": {
            "resourceVersion": self.object.version(),
            "finalizers": others.chain(marks.finalizer.then_some(FINALIZER)).collect::<Vec<_>>(),
            "annotations": {INTENT_ANNOTATION: marks.intent},
        }}));
        let mut written = self.write(self.api().patch(self.object.name(), &patch_params(), &patch)).await?;
        if written.is_deleting() && !marks.finalizer {
            // The write that lets an object go may be answered with the object as it was before.
            written.meta.finalizers.iter_mut().for_each(|all| all.retain(|it| it != FINALIZER));
        } else if written.marks() != *marks {
            // Without its intent on record, a create could not be found again.
            return Err(Interruption::Cluster(cluster::Error::other("a webhook removes our finalizer or annotation")));
        }
        self.advance(written);
        Ok(true)
    }

    /// The wait for a turn counts against the request's deadline, so that no plan is carried out later than that.
    async fn write(&self, request: impl Future<Output = kube::Result<Object<K>>>) -> Result<Object<K>, Interruption> {
        let in_turn = async {
            let _turn = self.turns.writes.acquire().await;
            let sent = Timestamp::now();
            if self.context.leadership.holds() { request.await.map(|it| Some((it, sent))) } else { Ok(None) }
        };
        let (written, sent) = cluster::request(in_turn).await?.ok_or(Interruption::Over)?;
        if written.version() != self.object.version() {
            self.controller.wrote(&written, sent);
        }
        Ok(written)
    }

    async fn read_again(&mut self) -> Result<(), Interruption> {
        let current = cluster::request(self.api().get(self.object.name())).await?;
        if current.uid() != self.object.uid() {
            return Err(Interruption::Over);
        }
        if current.generation() != self.object.generation() {
            self.notes = K::Notes::default();
        }
        self.advance(current);
        Ok(())
    }

    fn advance(&mut self, newer: Object<K>) {
        self.is_fresh = true;
        if newer.version() != self.object.version() {
            self.memory.superseded.push(self.object.version().to_owned());
        }
        self.object = Arc::new(newer);
        self.memory.latest = Some(self.object.clone()).filter(|_| !self.memory.superseded.is_empty());
    }

    fn subscribe(&self, extra: Option<Topic>) {
        let mut topics = K::topics(self.context, &self.object);
        if let Some(account) = K::membership(self.context, &self.object).account {
            topics.extend([Topic::Account(account), Topic::Namespace(self.object.namespace().to_owned())]);
        }
        topics.extend(extra.into_iter().chain([Topic::Rules(self.object.namespace().to_owned())]));
        self.context.topics.subscribe(self.controller.queue, self.key.clone(), topics);
    }

    fn tell(&self, cause: &Cause, is_warning: bool) {
        if is_warning {
            tracing::warn!(reason = %cause.reason, "{}", cause.message);
        } else {
            tracing::info!(reason = %cause.reason, "{}", cause.message);
        }
        self.context.events.publish(self.object.object_ref(&()), cause, is_warning);
    }

    fn check_leadership(&self) -> Result<(), Interruption> {
        if self.context.leadership.holds() { Ok(()) } else { Err(Interruption::Over) }
    }

    fn api(&self) -> Api<Object<K>> {
        Api::namespaced(self.context.kube.clone(), self.object.namespace())
    }
}

/// A time that has passed belongs to the plan that just failed, and would make a busy loop of the retry.
fn earliest(retry_at: Timestamp, wake_at: Option<Timestamp>) -> Option<Timestamp> {
    wake_at.filter(|time| *time > Timestamp::now()).into_iter().chain([retry_at]).min()
}

/// Whether a person should hear of it even though the object is not stalled.
fn is_alarming(reason: Reason) -> bool {
    use Reason::*;
    matches!(reason, KeyRejected | ProjectNotFound | PaymentRequired | QuotaExceeded | RateLimited | RegionUnavailable)
        || matches!(reason, LizardUnavailable | KubernetesError | PausedAtLizard | TagsDropped | TwinDeleted)
        || matches!(reason, Abandoned | TTLIgnored | RetainWithoutClusterID | CommandRestarting | ResumeFailed)
        || matches!(reason, BudgetSpent | DeletedByBudget | LedgerUnavailable)
        || matches!(reason, LifetimeDiffers | SecretRefused | AnnotationNotUnderstood)
}
