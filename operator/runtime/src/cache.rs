//! The cached objects of one kind. Anyone may read them, and only the kind's watch changes them.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use compact_str::CompactString;
use kube::Resource;
use lizard_daemon::cluster::Scope;
use parking_lot::RwLock;

use crate::topics::Key;

/// Gives the names that an object can be found by in its namespace, besides its own.
type Indexer<O> = fn(&O) -> Vec<String>;

pub struct Cache<O>(Arc<RwLock<Objects<O>>>);

/// The one handle that changes a [`Cache`].
pub struct CacheWriter<O>(Cache<O>);

struct Objects<O> {
    /// By namespace, and then by name.
    by_name: BTreeMap<CompactString, BTreeMap<CompactString, Arc<O>>>,
    indexer: Indexer<O>,
    /// What `indexer` gave, in the object's namespace, with the name of the object.
    index: BTreeSet<(Key, CompactString)>,
}

/// An object before and after. Both are versions of one object: a namesake with another UID is a change of its own.
pub type Change<O> = (Option<Arc<O>>, Option<Arc<O>>);

impl<O> Clone for Cache<O> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<O> Cache<O> {
    /// `namespace` is empty for a kind that is cluster-scoped.
    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<O>> {
        self.0.read().by_name.get(namespace)?.get(name).cloned()
    }

    /// In the order of their names.
    pub fn in_namespace(&self, namespace: &str) -> Vec<Arc<O>> {
        self.0.read().by_name.get(namespace).into_iter().flat_map(BTreeMap::values).cloned().collect()
    }

    /// The objects in `namespace` for which the indexer gave `term`, in the order of their names.
    pub fn indexed_by(&self, namespace: &str, term: &str) -> Vec<Arc<O>> {
        let (objects, wanted) = (self.0.read(), Key::new(namespace, term));
        let entries =
            objects.index.range((wanted.clone(), CompactString::default())..).take_while(|(key, _)| *key == wanted);
        entries.filter_map(|(_, name)| objects.by_name.get(namespace)?.get(name)).cloned().collect()
    }

    pub fn all(&self) -> Vec<Arc<O>> {
        self.0.read().by_name.values().flat_map(BTreeMap::values).cloned().collect()
    }
}

impl<O: Resource> Default for CacheWriter<O> {
    fn default() -> Self {
        Self::indexed(|_| Vec::new())
    }
}

impl<O: Resource> CacheWriter<O> {
    pub fn indexed(indexer: Indexer<O>) -> Self {
        Self(Cache(Arc::new(RwLock::new(Objects { by_name: BTreeMap::new(), indexer, index: BTreeSet::new() }))))
    }

    pub fn reader(&self) -> Cache<O> {
        self.0.clone()
    }

    /// Takes in a version of an object.
    pub fn apply(&self, object: Arc<O>) -> Vec<Change<O>> {
        let mut objects = self.0.0.write();
        let old = objects.remove(&Key::of(&*object));
        objects.insert(object.clone());
        match old {
            Some(old) if old.meta().uid != object.meta().uid => vec![(Some(old), None), (None, Some(object))],
            Some(old) if old.meta().resource_version == object.meta().resource_version => Vec::new(),
            old => vec![(old, Some(object))],
        }
    }

    pub fn delete(&self, key: &Key) -> Option<Change<O>> {
        Some((Some(self.0.0.write().remove(key)?), None))
    }

    /// Takes in a whole list of `scope`. That also finds what was deleted while the watch was down.
    pub fn replace(&self, scope: &Scope, listed: Vec<Arc<O>>) -> Vec<Change<O>> {
        let cached = scope.namespace().map_or_else(|| self.0.all(), |namespace| self.0.in_namespace(namespace));
        let mut gone: BTreeSet<Key> = cached.into_iter().map(|object| Key::of(&*object)).collect();
        for object in &listed {
            gone.remove(&Key::of(&**object));
        }
        let mut changes: Vec<_> = gone.iter().filter_map(|key| self.delete(key)).collect();
        changes.extend(listed.into_iter().flat_map(|object| self.apply(object)));
        changes
    }
}

impl<O: Resource> Objects<O> {
    fn index_entries(&self, object: &O) -> Vec<(Key, CompactString)> {
        let Key { namespace, name } = Key::of(object);
        (self.indexer)(object).iter().map(|term| (Key::new(&namespace, term), name.clone())).collect()
    }

    fn insert(&mut self, object: Arc<O>) {
        self.index.extend(self.index_entries(&object));
        let Key { namespace, name } = Key::of(&*object);
        self.by_name.entry(namespace).or_default().insert(name, object);
    }

    fn remove(&mut self, key: &Key) -> Option<Arc<O>> {
        let neighbours = self.by_name.get_mut(&key.namespace)?;
        let object = neighbours.remove(&key.name)?;
        if neighbours.is_empty() {
            self.by_name.remove(&key.namespace);
        }
        for entry in self.index_entries(&object) {
            self.index.remove(&entry);
        }
        Some(object)
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::ConfigMap;
    use serde_json::json;

    use super::*;

    /// From `namespace name uid version term`.
    fn object(words: &str) -> Arc<ConfigMap> {
        let [namespace, name, uid, version, term] = words.split(' ').collect::<Vec<_>>()[..] else { panic!("{words}") };
        let metadata = json!({"namespace": namespace, "name": name, "uid": uid, "resourceVersion": version});
        Arc::new(serde_json::from_value(json!({"metadata": metadata, "data": {term: ""}})).unwrap())
    }

    fn writer() -> CacheWriter<ConfigMap> {
        CacheWriter::indexed(|object| object.data.iter().flat_map(BTreeMap::keys).cloned().collect())
    }

    fn uid(object: &Arc<ConfigMap>) -> &str {
        object.metadata.uid.as_deref().unwrap()
    }

    fn describe(changes: &[Change<ConfigMap>]) -> String {
        let sides = changes.iter().map(|(old, new)| [old, new].map(|side| side.as_ref().map_or("-", uid)).join(">"));
        sides.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_list_reports_what_went_came_changed_or_was_made_anew_in_its_own_scope_only() {
        let writer = writer();
        for words in ["n same 1 1 x", "n edited 2 1 x", "n gone 3 1 x", "n anew 4 1 x", "other kept 5 1 x"] {
            writer.apply(object(words));
        }
        let listed = ["n same 1 1 x", "n edited 2 2 x", "n anew 6 3 x", "n new 7 4 x"].map(object);
        assert_eq!(describe(&writer.replace(&Scope::Namespace("n".into()), listed.into())), "3>- 2>2 4>- ->6 ->7");
        assert!(writer.reader().get("other", "kept").is_some());
    }

    #[test]
    fn the_index_follows_each_version_and_keeps_namespaces_apart() {
        let writer = writer();
        for words in ["n b 1 1 x", "n a 2 1 x", "n c 3 1 x", "n c 3 2 y", "other a 4 1 x"] {
            writer.apply(object(words));
        }
        let found = |term| writer.reader().indexed_by("n", term).iter().map(uid).collect::<String>();
        assert_eq!([found("x"), found("y"), found("z")], ["21", "3", ""]);

        writer.replace(&Scope::Cluster, Vec::new());
        let objects = writer.0.0.read();
        assert!(objects.index.is_empty() && objects.by_name.is_empty());
    }
}
