//! The ids of the sandboxes that cached objects have bound. Each list is held against them, and finding them anew would
//! mean reading every intent.

use std::collections::{BTreeMap, btree_map::Entry};

use compact_str::CompactString;
use parking_lot::Mutex;

/// With how many objects name each, since a tenant can forge a second.
#[derive(Default)]
pub struct Bindings(Mutex<BTreeMap<CompactString, usize>>);

impl Bindings {
    /// An object that had bound `old` has now bound `new`.
    pub fn change(&self, old: Option<String>, new: Option<String>) {
        let mut counts = self.0.lock();
        if let Some(id) = new {
            *counts.entry(id.into()).or_default() += 1;
        }
        if let Some(Entry::Occupied(mut count)) = old.map(|id| counts.entry(id.into())) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }

    pub fn has(&self, id: &str) -> bool {
        self.0.lock().contains_key(id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_bound_until_the_last_object_lets_go() {
        let bindings = Bindings::default();
        let a = Some("a");
        let b = Some("b");
        for (old, new, expected) in
            [(None, a, "a"), (a, a, "a"), (None, a, "a"), (a, b, "ab"), (a, None, "b"), (b, None, "")]
        {
            bindings.change(old.map(str::to_owned), new.map(str::to_owned));
            assert_eq!(["a", "b"].into_iter().filter(|id| bindings.has(id)).collect::<String>(), expected);
        }
    }
}
