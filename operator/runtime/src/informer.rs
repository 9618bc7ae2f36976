//! Follows the watch of one kind in one scope. It fills the cache, wakes what has changed, and keeps what each pass
//! leaves for the next. It does no I/O.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc, sync::Arc};

use futures::FutureExt;
use jiff::Timestamp;
use kube::runtime::watcher::Event;
use lizard_daemon::cluster::Scope;
use tokio::sync::{mpsc::UnboundedReceiver, oneshot};

use crate::{
    admission::Admission,
    cache::{Cache, CacheWriter},
    controller::{Controller, TopicOf},
    managed::Managed,
    memory::Memory,
    own_writes::{CacheFreshness, OwnWrites},
    topics::{Key, QueueId, Topics},
};

pub type MemoryOf<C> = Memory<<C as Controller>::Object, <C as Controller>::Action>;

/// What the informers of one kind share, whatever their scope.
pub struct ControlledKind<C: Controller> {
    pub controller: C,
    pub admission: Rc<C::Admission>,
    pub cache: CacheWriter<C::Object>,
}

pub struct Informer<C: Controller> {
    pub kind: Rc<ControlledKind<C>>,
    cache: Cache<C::Object>,
    scope: Scope,
    topics: Arc<Topics<TopicOf<C>>>,
    queue: QueueId,
    /// The list that is arriving. The cache takes it in whole, so that it never seems to lack an object.
    listed: RefCell<Vec<Arc<C::Object>>>,
    own_writes: RefCell<OwnWrites>,
    /// By UID, so that a new object of the same name inherits nothing.
    memories: RefCell<BTreeMap<String, MemoryOf<C>>>,
    /// Each is dropped when its object changes. These two are trees, since a hash table would keep the size of a burst.
    awaited: RefCell<BTreeMap<Key, oneshot::Sender<()>>>,
}

/// What a pass starts from.
pub struct Checkout<C: Controller> {
    pub object: Arc<C::Object>,
    pub freshness: Option<CacheFreshness>,
    pub memory: MemoryOf<C>,
}

impl<C: Controller> Informer<C> {
    /// The informer, and the keys of the objects that need a pass.
    pub fn new(
        kind: Rc<ControlledKind<C>>,
        scope: Scope,
        topics: Arc<Topics<TopicOf<C>>>,
    ) -> (Self, UnboundedReceiver<Key>) {
        let (queue, woken) = topics.open_queue();
        let (listed, own_writes, memories, awaited) = Default::default();
        (Self { cache: kind.cache.reader(), kind, scope, topics, queue, listed, own_writes, memories, awaited }, woken)
    }

    /// Takes in an event of the watch.
    pub fn take_in(&self, event: Event<C::Object>) {
        let cache = &self.kind.cache;
        let changes = match event {
            Event::Init => return self.listed.borrow_mut().clear(),
            Event::InitApply(object) => return self.listed.borrow_mut().push(Arc::new(object)),
            Event::InitDone => cache.replace(&self.scope, self.listed.take()),
            Event::Apply(object) => {
                self.own_writes.borrow_mut().delivered(object.resource_version());
                cache.apply(Arc::new(object))
            }
            Event::Delete(object) => cache.delete(&Key::of(&object)).into_iter().collect(),
        };
        for (old, new) in &changes {
            let (old, new) = (old.as_deref(), new.as_deref());
            let Some(object) = new.or(old) else { continue };
            if new.is_none() {
                self.forget(object);
            }
            self.kind.controller.changed(old, new);
            self.kind.admission.changed(old, new);
            // For one that has gone the pass finds nothing, which clears its timer.
            let key = Key::of(object);
            self.awaited.borrow_mut().remove(&key);
            self.topics.wake(self.queue, key);
        }
    }

    /// Ends when the watch next delivers a change to the object. Only one at a time may wait for each object.
    pub fn next_change(&self, key: &Key) -> impl Future<Output = ()> + use<C> {
        let (sender, changed) = oneshot::channel();
        self.awaited.borrow_mut().insert(key.clone(), sender);
        changed.map(drop)
    }

    /// The object as the last pass left it, if the cache has yet to show that.
    pub fn newest(&self, key: &Key) -> Option<Arc<C::Object>> {
        let cached = self.cache.get(&key.namespace, &key.name)?;
        Some(match self.memories.borrow().get(cached.uid()) {
            Some(memory) => memory.newest(cached),
            None => cached,
        })
    }

    /// Begins a pass, unless the object has gone.
    pub fn check_out(&self, key: &Key) -> Option<Checkout<C>> {
        // In this order, so that the object is at least as new as `freshness` says.
        let freshness = self.own_writes.borrow().freshness();
        let object = self.cache.get(&key.namespace, &key.name)?;
        let memory = self.memories.borrow().get(object.uid()).cloned().unwrap_or_default();
        Some(Checkout { object, freshness, memory })
    }

    /// Ends a pass. Says whether the object is still there.
    pub fn check_in(&self, object: &C::Object, memory: MemoryOf<C>) -> bool {
        self.awaited.borrow_mut().remove(&Key::of(object));
        // The object may have gone during the pass, which has since subscribed it again.
        if self.cached(object).is_none_or(|current| current.uid() != object.uid()) {
            self.forget(object);
            return false;
        }
        if memory.is_blank() {
            self.memories.borrow_mut().remove(object.uid());
        } else {
            self.memories.borrow_mut().insert(object.uid().to_owned(), memory);
        }
        true
    }

    /// A write that was sent at `sent` has made a new version.
    pub fn note_write(&self, written: &C::Object, sent: Timestamp) {
        let version = written.resource_version();
        let is_delivered = self.cached(written).is_some_and(|cached| cached.resource_version() == version);
        self.own_writes.borrow_mut().wrote(version, sent, is_delivered);
    }

    /// Replaces what an object is woken for.
    pub fn subscribe(&self, key: Arc<Key>, topics: Vec<TopicOf<C>>) {
        self.topics.subscribe(self.queue, key, topics);
    }

    fn cached(&self, object: &C::Object) -> Option<Arc<C::Object>> {
        self.cache.get(object.namespace(), object.name())
    }

    fn forget(&self, object: &C::Object) {
        self.memories.borrow_mut().remove(object.uid());
        self.kind.admission.leave_queue(object);
        self.subscribe(Key::of(object).into(), Vec::new());
    }
}
