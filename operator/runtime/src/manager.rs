//! Runs controllers against a real cluster.

use std::{fmt::Debug, hash::Hash, mem::discriminant, rc::Rc, sync::Arc};

use futures::{FutureExt, future::LocalBoxFuture};
use k8s_openapi::NamespaceResourceScope;
use kube::{Resource, api::PartialObjectMeta, runtime::watcher::Event};
use lizard_daemon::{cluster::Scope, health::Health, latch::Latch, watch::watch};

use crate::{
    admission::Admission,
    cache::CacheWriter,
    controller::{Actor, Controller},
    informer::{ControlledKind, Informer},
    kube_store::Stored,
    lane::Lanes,
    queue,
    topics::Key,
    worker::{Process, Worker},
};

/// Something to run on the controllers' thread. It never ends, unless there is a bug.
pub type Task = LocalBoxFuture<'static, ()>;

/// Collects the tasks of all controllers. `T` is the type of topics.
pub struct Manager<T> {
    process: Rc<Process<T>>,
    health: Arc<Health>,
    /// No pass begins until this is set.
    started: Latch,
    tasks: Vec<Task>,
}

impl<T: Hash + 'static> Manager<T> {
    pub fn new(process: Process<T>, health: Arc<Health>, started: Latch) -> Self {
        Self { process: Rc::new(process), health, started, tasks: Vec::new() }
    }

    /// Watches a kind in each of `scopes`, keeps its cache filled, and gives its objects passes.
    pub fn control<C>(
        &mut self,
        controller: C,
        actor: impl Actor<C> + 'static,
        admission: Rc<C::Admission>,
        cache: CacheWriter<C::Object>,
        scopes: &[Scope],
    ) where
        C: Controller<Object: Stored>,
        C::Admission: Admission<C::Object, C::Action, Topic = T>,
    {
        let kind = Rc::new(ControlledKind { controller, admission, cache });
        let (actor, lanes) = (Rc::new(actor), Rc::new(Lanes::default()));
        for scope in scopes {
            let (informer, woken) = Informer::new(kind.clone(), scope.clone(), self.process.topics.clone());
            let worker =
                Rc::new(Worker { process: self.process.clone(), informer, actor: actor.clone(), lanes: lanes.clone() });
            let (probe, watcher) = (self.health.probe(&C::Object::plural(&()), scope), worker.clone());
            self.add(watch(scope.api(&self.process.kube), probe, move |event| watcher.informer.take_in(event)));

            let (started, health, scope) = (self.started.clone(), self.health.clone(), scope.clone());
            self.add(async move {
                started.wait().await;
                health.synced(&scope).await;
                queue::serve(woken, |key| worker.clone().reconcile(key)).await;
            });
        }
    }

    /// Announces every change of a kind that has no controller here. It asks for metadata only, and keeps nothing.
    pub fn announce_changes<R>(&mut self, scope: &Scope, topic: fn(Key) -> T)
    where
        R: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + Send + 'static,
    {
        let api = scope.api::<PartialObjectMeta<R>>(&self.process.kube);
        let (probe, topics) = (self.health.probe(&R::plural(&()), scope), self.process.topics.clone());
        self.add(watch(api, probe, move |event| match event {
            Event::Apply(object) | Event::Delete(object) => topics.announce(&topic(Key::of(&object))),
            Event::InitDone => topics.announce_all(discriminant(&topic(Key::default()))),
            Event::Init | Event::InitApply(_) => {}
        }));
    }

    pub fn add(&mut self, task: impl Future<Output = ()> + 'static) {
        self.tasks.push(task.boxed_local());
    }

    pub fn into_tasks(self) -> Vec<Task> {
        self.tasks
    }
}
