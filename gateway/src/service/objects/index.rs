//! The objects of one kind in one scope, by name and by their id at Lizard.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use kube::ResourceExt;

use super::kind::Kind;

pub struct Index<K> {
    namespaces: HashMap<String, Neighbours<K>>,
    /// It has every change up to this `resourceVersion`.
    pub version: u64,
}

struct Neighbours<K> {
    by_name: BTreeMap<String, Arc<K>>,
    names_by_id: HashMap<String, String>,
}

/// What the index knows of an object that was read at some version.
#[derive(Debug)]
pub enum News<K> {
    None,
    Changed(Arc<K>),
    Gone,
}

/// Kubernetes promises that the versions of one resource compare as numbers.
pub fn version_of(resource_version: Option<&str>) -> u64 {
    resource_version.and_then(|version| version.parse().ok()).unwrap_or_default()
}

impl<K> Default for Index<K> {
    fn default() -> Self {
        Self { namespaces: HashMap::new(), version: 0 }
    }
}

impl<K: Kind> Index<K> {
    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<K>> {
        self.namespaces.get(namespace)?.by_name.get(name).cloned()
    }

    /// A name goes before an id.
    pub fn find(&self, namespace: &str, name_or_id: &str) -> Option<Arc<K>> {
        let Neighbours { by_name, names_by_id } = self.namespaces.get(namespace)?;
        by_name.get(name_or_id).or_else(|| by_name.get(names_by_id.get(name_or_id)?)).cloned()
    }

    /// In the order of their names.
    pub fn list(&self, namespace: &str) -> Vec<Arc<K>> {
        self.namespaces.get(namespace).into_iter().flat_map(|all| all.by_name.values()).cloned().collect()
    }

    /// Those of every namespace.
    pub fn named(&self, name: &str) -> Vec<Arc<K>> {
        self.namespaces.values().filter_map(|all| all.by_name.get(name)).cloned().collect()
    }

    /// `known` may be newer than the index, as the reply to a write is.
    pub fn news_of(&self, known: &K) -> News<K> {
        let version = |object: &K| version_of(object.meta().resource_version.as_deref());
        if self.version < version(known) {
            return News::None;
        }
        match self.get(known.meta().namespace.as_deref().unwrap_or_default(), &known.name_any()) {
            Some(held) if held.meta().uid != known.meta().uid => News::Gone,
            Some(held) if version(&held) > version(known) => News::Changed(held),
            Some(_) => News::None,
            None => News::Gone,
        }
    }

    pub fn insert(&mut self, mut object: K) {
        object.drop_bulk();
        let (namespace, name) = (object.namespace().unwrap_or_default(), object.name_any());
        self.remove(&namespace, &name);
        let empty = || Neighbours { by_name: BTreeMap::new(), names_by_id: HashMap::new() };
        let all = self.namespaces.entry(namespace).or_insert_with(empty);
        all.names_by_id.extend(object.lizard_id().map(|id| (id.to_owned(), name.clone())));
        all.by_name.insert(name, Arc::new(object));
    }

    pub fn remove(&mut self, namespace: &str, name: &str) {
        let Some(all) = self.namespaces.get_mut(namespace) else { return };
        let removed = all.by_name.remove(name);
        if let Some(id) = removed.as_ref().and_then(|object| object.lizard_id())
            && all.names_by_id.get(id).is_some_and(|holder| holder == name)
        {
            all.names_by_id.remove(id);
        }
        if all.by_name.is_empty() {
            self.namespaces.remove(namespace);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::mem::discriminant;

    use lizard_crds::Sandbox;
    use serde_json::json;

    use super::*;

    fn sandbox(name: &str, uid: &str, version: u64, id: &str) -> Sandbox {
        let metadata = json!({"namespace": "team", "name": name, "uid": uid, "resourceVersion": version.to_string()});
        serde_json::from_value(json!({"metadata": metadata, "spec": {}, "status": {"sandboxID": id}})).unwrap()
    }

    #[test]
    fn an_id_leads_to_its_object_only_while_that_has_it_and_never_in_place_of_a_name() {
        let mut index = Index::default();
        for object in [sandbox("a", "1", 1, "old"), sandbox("a", "1", 2, "new"), sandbox("b", "2", 3, "a")] {
            index.insert(object);
        }
        let found = |namespace, name_or_id| index.find(namespace, name_or_id).map(|object| object.name_any());
        assert_eq!([found("team", "old"), found("other", "new")], [None, None]);
        assert_eq!([found("team", "new").unwrap(), found("team", "a").unwrap()], ["a", "a"]);
        index.remove("team", "a");
        index.remove("team", "b");
        assert!(index.namespaces.is_empty());
    }

    #[test]
    fn news_never_goes_back_in_time_and_what_has_yet_to_arrive_has_not_gone() {
        let mut index = Index { version: 10, ..Index::default() };
        index.insert(sandbox("a", "1", 9, "id"));
        for (known, expected) in [
            (sandbox("a", "1", 8, "id"), News::Changed(index.get("team", "a").unwrap())),
            (sandbox("a", "1", 9, "id"), News::None),
            (sandbox("a", "1", 11, "id"), News::None),
            (sandbox("a", "earlier", 5, "id"), News::Gone),
            (sandbox("a", "later", 11, "id"), News::None),
            (sandbox("b", "2", 10, "id"), News::Gone),
            (sandbox("b", "2", 11, "id"), News::None),
        ] {
            assert_eq!(discriminant(&index.news_of(&known)), discriminant(&expected), "{:?}", known.metadata);
        }
    }
}
