//! Who waits for what, so that nothing has to poll.
//!
//! A pass subscribes its object before it reads, and whoever changes a thing announces it afterwards. A change is
//! therefore either seen by the pass or followed by another pass.

use std::{
    collections::{BTreeSet, HashMap},
    hash::{BuildHasher, Hash, RandomState},
    mem::{Discriminant, discriminant},
    sync::Arc,
};

use compact_str::CompactString;
use kube::Resource;
use parking_lot::Mutex;
use tokio::sync::mpsc;

/// An object's namespace and name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub namespace: CompactString,
    pub name: CompactString,
}

impl Key {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    pub fn of(object: &impl Resource) -> Self {
        let meta = object.meta();
        Self::new(meta.namespace.as_deref().unwrap_or_default(), meta.name.as_deref().unwrap_or_default())
    }
}

/// A controller's queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QueueId(usize);

/// The key is the queue's own, so that there is one copy of it.
type Subscriber = (QueueId, Arc<Key>);
/// A topic's hash and its sort, which are a fraction of its size. Two that collided would cost a needless pass.
type Digest<T> = (u64, Discriminant<T>);

/// `T` is the type of topics, an enum.
pub struct Topics<T>(Mutex<Index<T>>);

struct Index<T> {
    queues: Vec<mpsc::UnboundedSender<Key>>,
    /// By the topic's hash.
    subscribers: BTreeSet<(u64, Subscriber)>,
    hasher: RandomState,
    subscriptions: HashMap<Subscriber, Box<[Digest<T>]>>,
}

impl<T> Default for Topics<T> {
    fn default() -> Self {
        let (queues, subscribers, hasher, subscriptions) = Default::default();
        Self(Mutex::new(Index { queues, subscribers, hasher, subscriptions }))
    }
}

impl<T: Hash> Topics<T> {
    /// The channel needs no bound: its reader never waits for a pass, and folds repeats into one.
    pub fn open_queue(&self) -> (QueueId, mpsc::UnboundedReceiver<Key>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        let queues = &mut self.0.lock().queues;
        queues.push(sender);
        (QueueId(queues.len() - 1), receiver)
    }

    pub fn wake(&self, queue: QueueId, key: Key) {
        self.0.lock().wake(queue, key);
    }

    /// Replaces the object's subscriptions.
    pub fn subscribe(&self, queue: QueueId, key: Arc<Key>, topics: Vec<T>) {
        let Index { subscribers, hasher, subscriptions, .. } = &mut *self.0.lock();
        let subscriber = (queue, key);
        let topics: Box<[Digest<T>]> =
            topics.iter().map(|topic| (hasher.hash_one(topic), discriminant(topic))).collect();
        if subscriptions.get(&subscriber).map_or(topics.is_empty(), |current| *current == topics) {
            return;
        }
        for (hash, _) in subscriptions.remove(&subscriber).unwrap_or_default() {
            subscribers.remove(&(hash, subscriber.clone()));
        }
        subscribers.extend(topics.iter().map(|(hash, _)| (*hash, subscriber.clone())));
        if !topics.is_empty() {
            subscriptions.insert(subscriber, topics);
        }
    }

    pub fn announce(&self, topic: &T) {
        let index = self.0.lock();
        let hash = index.hasher.hash_one(topic);
        for (_, subscriber) in
            index.subscribers.range((hash, Subscriber::default())..).take_while(|(found, _)| *found == hash)
        {
            index.wake(subscriber.0, Key::clone(&subscriber.1));
        }
    }

    /// Announces every topic of one sort, for when changes may have gone unseen.
    pub fn announce_all(&self, sort: Discriminant<T>) {
        let index = self.0.lock();
        for (subscriber, _) in index.subscriptions.iter().filter(|(_, topics)| topics.iter().any(|(_, of)| *of == sort))
        {
            index.wake(subscriber.0, Key::clone(&subscriber.1));
        }
    }
}

impl<T> Index<T> {
    fn wake(&self, queue: QueueId, key: Key) {
        // A queue closes only when the process stops.
        let _ = self.queues[queue.0].send(key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Clone, Hash)]
    enum Topic {
        Account(String),
        Remote(String),
    }

    #[test]
    fn only_current_subscriptions_wake_and_none_is_left_behind() {
        let (topics, key) = (Topics::default(), Arc::new(Key::new("n", "a")));
        let (queue, mut woken) = topics.open_queue();
        topics.subscribe(queue, key.clone(), vec![Topic::Account("a".into()); 2]);
        topics.subscribe(queue, key.clone(), vec![Topic::Remote("x".into())]);

        topics.announce(&Topic::Account("a".into()));
        topics.announce_all(discriminant(&Topic::Account("b".into())));
        assert!(woken.try_recv().is_err());
        topics.announce(&Topic::Remote("x".into()));
        assert_eq!(woken.try_recv(), Ok(Key::clone(&key)));
        topics.announce_all(discriminant(&Topic::Remote("y".into())));
        assert_eq!(woken.try_recv(), Ok(Key::clone(&key)));

        topics.subscribe(queue, key, Vec::new());
        let index = topics.0.lock();
        assert!(index.subscribers.is_empty() && index.subscriptions.is_empty());
    }
}
