//! What one real pass runs in: the model of the API server as its store, with the promises watching each write.

use std::{cell::RefCell, fmt::Debug, rc::Rc, sync::Arc};

use futures::future::LocalBoxFuture;
use jiff::Timestamp;
use lizard_controllers::{
    admission::Permit,
    object::{Failure, Object},
    remote::CallPermit,
};
use lizard_daemon::cluster;
use lizard_runtime::{
    Controller, FinalizerAndIntent, Informer, Interruption, Key, Lane, Notice, Scheduler, Store, TopicOf,
};

use super::caller::{Caller, after_side_effect};
use crate::{
    executor::Process,
    promises::{self, Audited},
    world::Sim,
};

/// What all the passes of one kind in one replica have.
pub struct Shared<C: Controller> {
    pub sim: Sim,
    pub process: Rc<Process>,
    pub informer: Informer<C>,
    /// One for each account.
    pub callers: Vec<Rc<Caller>>,
}

pub struct Turn<'a, C: Controller> {
    pub shared: &'a Shared<C>,
    pub key: Arc<Key>,
    pub began: Timestamp,
    /// The sandbox and the exit code of a job that this pass has found ended. That counts as known once the pass writes
    /// or acts again, and so has lived to use it.
    pub seen_result: RefCell<Option<(String, u8)>>,
}

impl<C: Controller<Object = Object<K>>, K: Audited> Turn<'_, C> {
    pub fn sim(&self) -> &Sim {
        &self.shared.sim
    }

    /// The caller for the account that a permit is from.
    pub fn caller(&self, permit: Permit) -> Result<(&Caller, CallPermit), Failure> {
        let (account, permit) = permit.for_lizard()?;
        Ok((self.shared.callers.iter().find(|caller| caller.account.name == account.name).unwrap(), permit))
    }

    pub fn begin_action(&self, object: &Object<K>, action: &impl Debug) {
        self.tell(format_args!("does {:.120}", Brief(action)));
        self.use_result(object);
    }

    /// Takes a request to the API server, where it may fail.
    pub async fn request(&self) -> Result<(), cluster::Error> {
        self.sim().sleep_up_to(30).await;
        self.maybe_fail()
    }

    fn maybe_fail(&self) -> Result<(), cluster::Error> {
        let fails = self.sim().world().chance(|weather| weather.api_failure);
        if fails { Err(cluster::Error::other("a fault")) } else { Ok(()) }
    }

    async fn current(&self) -> Result<Rc<Object<K>>, Interruption> {
        self.request().await?;
        self.sim().world().get::<K>(&self.key.name).ok_or(Interruption::Over)
    }

    async fn write(&self, old: &Object<K>, new: Object<K>) -> Result<Object<K>, Interruption> {
        let sent = self.sim().now();
        if self.current().await?.resource_version() != old.resource_version() {
            return Err(Interruption::Stale);
        }
        if new.status == old.status {
            self.tell(format_args!("writes {:?}", new.finalizer_and_intent()));
        } else {
            self.tell(format_args!("writes {}", Json(&new.status)));
        }
        self.use_result(old);
        K::audit_write(&mut self.sim().world(), old, &new);
        let written = self.sim().world().store(new);

        after_side_effect(self.sim(), &self.shared.process).await;
        // The reply may be lost.
        self.maybe_fail()?;
        self.shared.informer.note_write(&written, sent);
        Ok(written)
    }

    fn use_result(&self, object: &Object<K>) {
        if let Some((id, code)) = self.seen_result.take() {
            promises::on_result_seen(&mut self.sim().world(), object.uid(), &id, code);
        }
    }

    pub fn tell(&self, what: std::fmt::Arguments) {
        self.sim().world().tell(format_args!("replica {} for {} {what}", self.shared.process.number, self.key.name));
    }
}

impl<C: Controller<Object = Object<K>>, K: Audited> Store<Object<K>> for Turn<'_, C> {
    async fn get(&self, object: &Object<K>) -> Result<Object<K>, Interruption> {
        let current = self.current().await?;
        if current.generation() != object.generation() {
            // The pass drops its notes after an edit.
            self.seen_result.take();
        }
        Ok(Object::clone(&current))
    }

    async fn write_status(&self, object: &Object<K>, status: &K::Status) -> Result<Object<K>, Interruption> {
        self.write(object, Object { status: status.clone(), ..object.clone() }).await
    }

    async fn write_metadata(
        &self,
        object: &Object<K>,
        metadata: &FinalizerAndIntent,
    ) -> Result<Object<K>, Interruption> {
        let mut new = object.clone();
        new.set_metadata(metadata);
        self.write(object, new).await
    }

    fn publish_event(&self, object: &Object<K>, notice: &Notice) {
        promises::on_event(&mut self.sim().world(), object.name(), &notice.message);
    }
}

impl<C: Controller> Scheduler<C::Object, TopicOf<C>> for Turn<'_, C> {
    fn subscribe(&self, topics: Vec<TopicOf<C>>) {
        self.shared.informer.subscribe(self.key.clone(), topics);
    }

    /// A replica that has a rival does not know it.
    fn is_leader(&self) -> bool {
        true
    }

    /// Replicas end only by crashing, which asks more of the operator than a clean stop does.
    fn is_stopping(&self) -> bool {
        false
    }

    fn is_busy(&self) -> bool {
        self.shared.sim.world().chance(|weather| weather.full_lane)
    }

    fn move_to(&self, _: Lane) -> bool {
        true
    }

    /// No simulated guest hangs. A call that is abandoned is one whose answer is lost, and those are simulated.
    fn until<'a>(&'a self, _: &'a dyn Fn(&C::Object) -> bool) -> LocalBoxFuture<'a, ()> {
        Box::pin(std::future::pending())
    }
}

/// A value's debug form, which honours a precision. As [`Json`], it costs nothing unless the story is told.
struct Brief<T>(T);

impl<T: Debug> std::fmt::Display for Brief<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{:?}", self.0))
    }
}

struct Json<T>(T);

impl<T: serde::Serialize> std::fmt::Display for Json<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", serde_json::json!(self.0))
    }
}
