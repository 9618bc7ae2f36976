//! What is known to exist at Lizard, and the rules for believing that something does not. No I/O happens here.
//!
//! Lizard's list lags behind creates and deletes, and a new sandbox may answer 404. So a thing is gone only if Lizard
//! accepted our DELETE, or if all of these hold:
//!
//! 1. Lizard itself answered 404 for it.
//! 2. It is not new: a list had come back with it before we asked, or the caller's `believable_from` had passed.
//! 3. A list that began after the 404 lacks it or shows it as ended, which also proves that the key reaches the project.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::Arc,
};

use jiff::{SignedDuration, Timestamp};
use lizard_client::Class;
use lizard_daemon::time::{Moment, seconds};

use super::{Doubt, Existence, Item, Sighting, Trace};

#[derive(Clone, Debug)]
struct Entry<T> {
    item: Option<T>,
    in_list: bool,
    /// When the first list with it came back. A slow list may show what still answered 404 after that list began.
    first_listed_at: Option<Timestamp>,
    heard_at: Option<Timestamp>,
    missed_at: Option<Timestamp>,
    deleted_at: Option<Timestamp>,
    /// When its record first said that it is over, and when a list first lacked it again.
    ended_at: Option<Timestamp>,
    dropped_at: Option<Timestamp>,
}

impl<T: Item> Entry<T> {
    fn was_missed_once_listed(&self) -> bool {
        self.first_listed_at.is_some() && self.missed_at >= self.first_listed_at
    }

    fn has_ended(&self) -> bool {
        self.item.as_ref().is_some_and(Item::has_ended)
    }
}

#[derive(Clone, Debug)]
pub struct RemoteIndex<T> {
    /// Boxed, since a node of the tree is half empty.
    entries: BTreeMap<Arc<str>, Box<Entry<T>>>,
    /// The digest of a key, and an id that has that key. Nearly all share that string with `entries`.
    by_key: BTreeSet<(u64, Arc<str>)>,
    listed_at: Option<Timestamp>,
    /// How long to remember what the list no longer shows, and to distrust a row of something that we deleted.
    memory: SignedDuration,
}

impl<T: Item> RemoteIndex<T> {
    pub fn new(create_window: SignedDuration) -> Self {
        let memory = create_window.saturating_add(seconds(60));
        Self { entries: BTreeMap::new(), by_key: BTreeSet::new(), listed_at: None, memory }
    }

    /// When the last successful list began.
    pub fn listed_at(&self) -> Option<Timestamp> {
        self.listed_at
    }

    pub fn sighting(&self, id: &str, believable_from: Timestamp) -> Sighting<T> {
        let entry = self.entries.get(id);
        Sighting {
            id: id.into(),
            existence: entry.map_or(Existence::Unknown(Doubt::Unlisted), |entry| self.judge(entry, believable_from)),
            last: entry.and_then(|entry| entry.item.clone()),
            heard_at: entry.and_then(|entry| entry.heard_at),
        }
    }

    fn judge(&self, entry: &Entry<T>, believable_from: Timestamp) -> Existence {
        if entry.deleted_at.is_some() {
            return Existence::Gone;
        }
        match entry.missed_at {
            Some(at) if !entry.was_missed_once_listed() && at < believable_from => {
                Existence::Unknown(Doubt::Lagging(at))
            }
            Some(at) if self.listed_at < Some(at) => Existence::Unknown(Doubt::Unconfirmed),
            Some(at) if entry.in_list && !entry.has_ended() => Existence::Unknown(Doubt::Lagging(at)),
            Some(_) => Existence::Gone,
            None if entry.in_list || entry.heard_at >= self.listed_at => Existence::Present,
            None => Existence::Unknown(Doubt::Unlisted),
        }
    }

    /// Everything that has `key`, gone or not.
    pub fn find(&self, key: &str, believable_from: Timestamp) -> Vec<Sighting<T>> {
        self.ids_with(key).map(|id| self.sighting(id, believable_from)).collect()
    }

    pub fn ids_with<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        let digest = digest(key);
        let alike = self.by_key.range((digest, Arc::default())..).take_while(move |(found, _)| *found == digest);
        let key_of = |id: &str| self.entries.get(id)?.item.as_ref()?.key();
        alike.map(|(_, id)| &**id).filter(move |id| key_of(id) == Some(key))
    }

    pub fn trace(&self, id: &str) -> Option<Trace<'_, T>> {
        self.trace_of(self.entries.get(id)?)
    }

    pub fn traces(&self) -> impl Iterator<Item = Trace<'_, T>> {
        self.entries.values().filter_map(|entry| self.trace_of(entry))
    }

    fn trace_of<'a>(&self, entry: &'a Entry<T>) -> Option<Trace<'a, T>> {
        let item = entry.item.as_ref()?;
        let existence = self.judge(entry, item.ends_by().unwrap_or(Timestamp::MAX));
        let gone_at = if existence == Existence::Gone { entry.deleted_at.or(entry.missed_at) } else { None };
        Some(Trace {
            item,
            heard_at: entry.heard_at,
            ended_at: entry.ended_at.or(gone_at),
            dropped_at: if entry.heard_at < self.listed_at { entry.dropped_at } else { None },
        })
    }

    /// What the last list showed, less what we have deleted and the rows that are all that is left of something.
    pub fn listed(&self) -> impl Iterator<Item = &T> {
        let is_gone =
            |entry: &Entry<T>| entry.deleted_at.is_some() || (entry.has_ended() && entry.was_missed_once_listed());
        self.entries
            .values()
            .filter(move |entry| entry.in_list && !is_gone(entry))
            .filter_map(|entry| entry.item.as_ref())
    }

    /// Whether Lizard has answered for something that no list has shown yet. Its object may have gone already.
    pub fn awaits_list(&self) -> bool {
        self.entries.values().any(|entry| entry.first_listed_at.or(entry.deleted_at).or(entry.missed_at).is_none())
    }

    pub fn first_listed_at(&self, id: &str) -> Option<Timestamp> {
        self.entries.get(id)?.first_listed_at
    }

    /// Whether it was deleted or answered 404, believable or not.
    pub fn seems_gone(&self, id: &str) -> bool {
        self.entries.get(id).is_some_and(|entry| entry.deleted_at.or(entry.missed_at).is_some())
    }

    /// Takes in a list that began at `began`, and returns the ids and keys that deserve another look.
    pub fn take_list(&mut self, mut rows: Vec<T>, began: Timestamp, now: Timestamp) -> Vec<String> {
        // Into the order of the entries, in place: a copy of a large list would be the peak of our memory.
        rows.sort_unstable_by(|a, b| a.id().cmp(b.id()));
        for id in rows.iter().map(Item::id) {
            if !self.entries.contains_key(id) {
                self.entry(id);
            }
        }
        let listed_before = self.listed_at.replace(began);

        let mut news = Vec::new();
        let forget_before = Some(began.minus(self.memory));
        let mut rows = rows.into_iter().peekable();
        self.entries.retain(|id, entry| {
            let row = std::iter::from_fn(|| rows.next_if(|row| row.id() == &**id)).last();
            let was_in_list = std::mem::replace(&mut entry.in_list, row.is_some());
            if entry.in_list {
                entry.first_listed_at.get_or_insert(now);
                entry.dropped_at = None;
            } else if was_in_list {
                entry.dropped_at.get_or_insert(began);
            }
            // Still there long after our DELETE: that did not take, so let the sweeper see it.
            let is_live_row = row.as_ref().is_some_and(|row| !row.has_ended());
            entry.deleted_at = entry.deleted_at.filter(|at| !is_live_row || Some(*at) >= forget_before);
            let is_news = match row {
                // An answer that came while the list was on its way is the newer of the two.
                Some(_) if entry.heard_at > Some(began) => false,
                Some(row) => Self::merge(id, entry, row, &mut self.by_key, now) || !was_in_list,
                // What has ended by itself is remembered for minutes, and its object is not woken by each list of those.
                None if !was_in_list && entry.missed_at.is_some() && entry.missed_at <= listed_before => false,
                None => entry.deleted_at.is_none(),
            };
            let key = entry.item.as_ref().and_then(Item::key);
            if is_news {
                news.extend([&**id].into_iter().chain(key).map(str::to_owned));
            }
            let touched_at = entry.heard_at.max(entry.missed_at).max(entry.deleted_at);
            let keep = entry.in_list || was_in_list || touched_at >= forget_before;
            if !keep && let Some(key) = key {
                self.by_key.remove(&(digest(key), id.clone()));
            }
            keep
        });
        news
    }

    /// Takes in Lizard's answer for one thing.
    pub fn heard(&mut self, item: T, now: Timestamp) {
        let id = self.entries.get_key_value(item.id()).map_or_else(|| item.id().into(), |(id, _)| id.clone());
        let entry = Self::entry_in(&mut self.entries, id.clone());
        entry.heard_at = Some(now);
        entry.missed_at = None;
        Self::merge(&id, entry, item, &mut self.by_key, now);
    }

    /// Notes something of our own about a thing, which says nothing of whether it exists.
    pub fn amend(&mut self, id: &str, change: impl FnOnce(&mut T)) {
        if let Some(item) = self.entries.get_mut(id).and_then(|entry| entry.item.as_mut()) {
            change(item);
        }
    }

    /// As [`Self::amend`], for a change that may give the thing another key.
    pub fn amend_key(&mut self, id: &str, change: impl FnOnce(&mut T)) {
        let Some(item) = self.entries.get_mut(id).and_then(|entry| entry.item.as_mut()) else { return };
        if let Some(key) = item.key() {
            self.by_key.remove(&(digest(key), id.into()));
        }
        change(item);
        self.by_key.extend(item.key().map(|key| (digest(key), id.into())));
    }

    /// Takes in the answer to a request about `id`: its record, or `None` for an accepted DELETE. A 404 is an answer
    /// too. Any other error is handed back.
    ///
    /// For a 404, `now` is when it was asked for: a reply that was slow, or read after a freeze, is no newer for that.
    pub fn learn<E>(&mut self, id: &str, answer: Result<Option<T>, (Class, E)>, now: Timestamp) -> Result<(), E> {
        match answer {
            Ok(None) => self.entry(id).deleted_at = Some(now),
            Ok(Some(item)) if item.id() == id => self.heard(item, now),
            // A volume's route takes names too, so an "id" from an annotation can bring back some other volume.
            Ok(Some(_)) | Err((Class::NotFound, _)) => self.entry(id).missed_at = Some(now),
            Err((_, error)) => return Err(error),
        }
        Ok(())
    }

    fn entry(&mut self, id: &str) -> &mut Entry<T> {
        Self::entry_in(&mut self.entries, id.into())
    }

    fn entry_in(entries: &mut BTreeMap<Arc<str>, Box<Entry<T>>>, id: Arc<str>) -> &mut Entry<T> {
        entries.entry(id).or_insert_with(|| {
            Box::new(Entry {
                item: None,
                in_list: false,
                first_listed_at: None,
                heard_at: None,
                missed_at: None,
                deleted_at: None,
                ended_at: None,
                dropped_at: None,
            })
        })
    }

    /// Says whether the item changed.
    fn merge(
        id: &Arc<str>,
        entry: &mut Entry<T>,
        newer: T,
        by_key: &mut BTreeSet<(u64, Arc<str>)>,
        now: Timestamp,
    ) -> bool {
        let item = match entry.item.clone() {
            Some(mut item) => {
                item.absorb(newer);
                item
            }
            None => newer,
        };
        entry.ended_at = if item.has_ended() { entry.ended_at.or(Some(now)) } else { None };
        let old_key = entry.item.as_ref().and_then(Item::key);
        if old_key != item.key() {
            if let Some(key) = old_key {
                by_key.remove(&(digest(key), id.clone()));
            }
            by_key.extend(item.key().map(|key| (digest(key), id.clone())));
        }
        // An equal record stays where it is. Moving all of them with each list would leave the heap full of holes.
        let is_news = entry.item.as_ref() != Some(&item);
        if is_news {
            entry.item = Some(item);
        }
        is_news
    }
}

fn digest(key: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(key)
}

#[cfg(test)]
mod tests {
    use lizard_client::Volume;

    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::UNIX_EPOCH.plus(seconds(second))
    }

    fn volume(size_gb: i32) -> Volume {
        Volume { id: "v".into(), name: "data".into(), size_gb: Some(size_gb), ..Volume::default() }
    }

    /// Plays events, ten seconds apart, on something whose 404 counts from second 35 on.
    fn after(events: &str) -> RemoteIndex<Volume> {
        let mut index = RemoteIndex::new(seconds(35));
        for (event, step) in events.split_whitespace().zip(0..) {
            let now = at(step * 10);
            let earlier = at(step * 10 - 15);
            match event {
                "made" => index.heard(volume(1), now),
                "404" => index.learn("v", Err((Class::NotFound, ())), now).unwrap(),
                "deleted" => index.learn::<()>("v", Ok(None), now).unwrap(),
                "listed" => drop(index.take_list(vec![volume(1)], now, now)),
                "unlisted" => drop(index.take_list(vec![], now, now)),
                // These two were asked for before the previous event.
                "slowly-listed" => drop(index.take_list(vec![volume(1)], earlier, now)),
                "slow-404" => index.learn("v", Err((Class::NotFound, ())), earlier).unwrap(),
                _ => panic!("no event {event}"),
            }
        }
        index
    }

    #[test]
    fn a_404_is_believed_only_with_a_later_list_and_not_of_something_new() {
        use Doubt::*;
        for (events, expected) in [
            ("", Existence::Unknown(Unlisted)),
            ("made", Existence::Present),
            ("made unlisted", Existence::Unknown(Unlisted)),
            ("made unlisted made", Existence::Present),
            ("made 404 unlisted", Existence::Unknown(Lagging(at(10)))),
            ("made 404 unlisted unlisted 404", Existence::Unknown(Unconfirmed)),
            ("made 404 unlisted unlisted 404 unlisted", Existence::Gone),
            ("made 404 listed unlisted", Existence::Unknown(Lagging(at(10)))),
            ("listed unlisted 404", Existence::Unknown(Unconfirmed)),
            ("listed 404 unlisted", Existence::Gone),
            ("listed 404 listed", Existence::Unknown(Lagging(at(10)))),
            ("listed 404 unlisted made", Existence::Present),
            ("made 404 slowly-listed unlisted", Existence::Unknown(Lagging(at(10)))),
            ("made slowly-listed slow-404 unlisted", Existence::Unknown(Lagging(at(5)))),
            ("made slowly-listed 404 unlisted", Existence::Gone),
            ("made deleted listed", Existence::Gone),
        ] {
            assert_eq!(after(events).sighting("v", at(35)).existence, expected, "{events}");
        }
    }

    #[test]
    fn a_list_that_was_on_its_way_does_not_undo_a_newer_answer() {
        let mut index = after("listed");
        index.heard(volume(2), at(11));
        assert_eq!(index.take_list(vec![volume(1)], at(10), at(10)), [""; 0]);
        assert_eq!(index.find("data", at(0))[0].last, Some(volume(2)));
    }

    #[test]
    fn what_was_made_is_listed_for_until_it_shows_or_goes() {
        let awaits = ["", "made", "made unlisted", "made listed", "made deleted", "made 404"]
            .map(|steps| after(steps).awaits_list());
        assert_eq!(awaits, [false, true, true, false, false, false]);
    }

    #[test]
    fn only_changes_and_absences_are_news() {
        let mut index = after("listed");
        assert_eq!(index.take_list(vec![volume(1)], at(10), at(10)), [""; 0]);
        assert_eq!(index.take_list(vec![volume(2)], at(20), at(20)), ["v", "data"]);
        assert_eq!(index.take_list(vec![], at(30), at(30)), ["v", "data"]);
    }

    #[test]
    fn only_the_list_that_confirms_a_404_is_news() {
        for (events, is_news) in
            [("made 404", true), ("made 404 listed", true), ("made 404 unlisted", false), ("made unlisted", true)]
        {
            assert_eq!(!after(events).take_list(vec![], at(40), at(40)).is_empty(), is_news, "{events}");
        }
    }

    #[test]
    fn what_was_deleted_is_forgotten_or_else_shown_again() {
        let mut index = after("made deleted");
        index.take_list(vec![], at(200), at(200));
        assert!(index.entries.is_empty() && index.by_key.is_empty());

        let mut index = after("made deleted listed");
        assert_eq!(index.listed().count(), 0);
        index.take_list(vec![volume(1)], at(200), at(200));
        assert_eq!(index.listed().count(), 1);
    }
}
